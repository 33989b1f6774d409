// Package config reads, checks and writes a run's settings. The comments on their
// fields are the manual: go generate makes docs/config.md and the JSON Schema from them.
//
// Struct tags drive it all: key is the name in YAML; min, max, above and below bound
// numbers; oneof lists a string's choices; items bounds a list's length; path makes a
// relative path absolute, except for the words and prefixes that it lists; and traits
// lists each [Trait]. A nil pointer or empty list is a key not given, and plan marks one
// that the data may decide.
//
// The keys declared here are shared by all tasks. A task declares its own in structs, with which it claims a [Section].
package config

//go:generate go run ../app/configdoc ../..

// Config is every setting of a run.
type Config struct {
	// {tasks}. Each suggests its own defaults, which a run prints with its plan.
	Task string `key:"task" plan:"" traits:"stored fixed"`
	// How much time [the plan](plan.md) may spend: `quick`, `standard` or `best`. The default is `standard`, or `quick` for a config that
	// names one of the other networks.
	Preset string `key:"preset" oneof:"quick standard best" plan:"" traits:"fixed"`
	// Decides the initial weights, the split, the order, the augmentation and dropout.
	Seed int `key:"seed" traits:"fixed"`
	// `native` or `torch`; `auto` takes [torch if there is a GPU](scaling.md).
	Engine string `key:"engine" oneof:"auto native torch" traits:"overridable local"`
	// `cpu`, `cuda` or `cuda:N`.
	Device string `key:"device" traits:"overridable local"`
	// `bf16` or `fp16`: see [mixed precision](scaling.md#mixed-precision).
	Precision string `key:"precision" oneof:"fp32 bf16 fp16" traits:"overridable"`
	// For the engine. 0, or too many, means all that the process may use, by its CPU affinity and its container's CPU limit (rounded
	// up, and at least 2), divided among the ranks that share them.
	Threads int `key:"threads" min:"0" max:"4096" traits:"overridable local"`
	// `avx512`, `avx2`, `neon` or `portable`, for the native engine.
	InstructionSet string `key:"instruction_set" oneof:"auto avx512 avx2 neon portable" traits:"overridable local"`
	// The library, or a folder or environment that holds it. By default it is searched for.
	LibTorch string `key:"libtorch" path:"" traits:"overridable local"`
	// Let NVIDIA GPUs round the inputs of fp32 convolutions and linear layers to 10 bits. The plan turns it on for a run that begins on a GPU.
	TF32 bool `key:"tf32" traits:"overridable"`
	// The [parts that a Go program has registered](extending.md), by name.
	Custom map[string]*Section `key:"custom" traits:"overridable"`
	// The MPI library's file. By default it is searched for.
	LibMPI string `key:"libmpi" path:"" traits:"overridable local"`
	// Hand GPU memory to an MPI that says it is CUDA-aware. false always goes through the host.
	MPICUDA bool `key:"mpi_cuda" traits:"local"`
	// How long a rank waits for the others before it ends the job.
	MPITimeout Interval `key:"mpi_timeout" traits:"overridable local"`

	GPU        GPU        `key:"gpu" traits:"overridable local"`
	Data       Data       `key:"data"`
	Augment    Augment    `key:"augment" traits:"opt-in"`
	Model      Section    `key:"model" traits:"stored fixed fine-tune"`
	Loss       Section    `key:"loss" traits:"stored"`
	Train      Train      `key:"train"`
	Optim      Optim      `key:"optim"`
	Validate   Validate   `key:"validate"`
	Checkpoint Checkpoint `key:"checkpoint"`
	Log        Log        `key:"log"`
	Predict    Predict    `key:"predict" traits:"stored overridable"`
	Eval       Section    `key:"eval" traits:"stored overridable"`

	// Final marks the config of a model or of a resumed run, for which nothing more is planned.
	Final bool
	// HasGPU tells the plan that the run has one.
	HasGPU bool
	// Graphs are the imported networks, by the scope of their variables, as models and checkpoints store them beside their configs.
	Graphs map[string]string

	given, suggested *node
	origins          map[string]string // where each given key was set
	conflict         error
	adopted          []string // the given keys that came from another config
	used             []string // the [OptIn] keys and sections that the task acts on
}

// GPU has a switch for each thing that [makes a GPU faster](scaling.md#what-makes-it-fast). None changes a result by more than rounding.
type GPU struct {
	// Compile kernels that do chains of elementwise operations and reductions at once.
	Fusion bool `key:"fusion"`
	// Replay each step as a CUDA graph.
	Graphs bool `key:"graphs"`
	// Sum between ranks with NCCL, and not with MPI.
	NCCL bool `key:"nccl"`
	// Let cuDNN time its algorithms for each convolution in training, which PyTorch calls benchmark mode.
	Autotune bool `key:"autotune"`
	// Run [the self-check](scaling.md#the-self-check) on the first use of a GPU, and turn off what fails it.
	Check bool `key:"check"`
}

// Augment lists the random changes to training samples.
type Augment struct {
	Task Section `key:"*"`
	// The fraction of crops that are centred on a foreground class, each class equally often.
	Foreground float64 `key:"foreground" min:"0" max:"1" plan:""`
	// Centre the other crops on a pixel that is not ignored. It is planned where most pixels are, as with scribbles.
	Labelled bool `key:"labelled" plan:""`
	// Axes to mirror at random: `x`, `y`, `z`. Use `[]` when left and right are classes that are not `data.twins`.
	Flip []string `key:"flip" oneof:"x y z" empty:""`
	// Swap height and width at random. With both flips, that gives all 90° rotations.
	Transpose bool `key:"transpose"`
	// Multiply or divide by up to 1 + this. Set this and the next two to 0, with `data.normalize: unit`, when absolute intensity
	// carries meaning.
	Contrast float64 `key:"contrast" min:"0" max:"100"`
	// Add up to ± this many standard deviations (one is 0.25 unless normalising by `zscore`).
	Brightness float64 `key:"brightness" min:"0" max:"100"`
	// Add a linear bias field along each axis, of up to ± this many standard deviations at the crop's edge.
	Shading float64 `key:"shading" min:"0" max:"100"`
	// The probability of each change below.
	Chance float64 `key:"chance" min:"0" max:"1"`
	// Up to ± this many degrees, in each plane whose spacings are within a factor of 3.
	Rotate float64 `key:"rotate" min:"0" max:"180"`
	// Enlarge or shrink by up to 1 + this; slant by up to ± this slope.
	Scale float64 `key:"scale" min:"0" max:"10"`
	Shear float64 `key:"shear" min:"0" max:"1"`
	// Elastic deformation, by up to this many pixels.
	Elastic float64 `key:"elastic" min:"0" max:"1000"`
	// Gamma correction: raise to a power of up to 1 + this, or its inverse.
	Gamma float64 `key:"gamma" min:"0" max:"10"`
	// For RGB: multiply by up to 1 ± this; add up to ± this many turns.
	Saturation float64 `key:"saturation" min:"0" max:"1"`
	Hue        float64 `key:"hue" min:"0" max:"0.5"`
	// For H&E, normalised by `unit`: multiply each stain by up to 1 ± this.
	Stain float64 `key:"stain" min:"0" max:"1"`
	// Gaussian blur with a sigma of up to this many pixels; Gaussian noise of up to this many standard deviations.
	Blur  float64 `key:"blur" min:"0" max:"32"`
	Noise float64 `key:"noise" min:"0" max:"100"`
}

// Train sets the length of a run and the make-up of an update.
type Train struct {
	// The length. Overriding one removes the other.
	Steps  *int `key:"steps" min:"1" max:"1e9" plan:""`
	Epochs *int `key:"epochs" min:"1" max:"1e9"`
	// Training time over all restarts. Alone it is the length, and schedules follow it; otherwise the first limit ends the run.
	MaxTime Interval `key:"max_time"`
	// Samples per update.
	Batch int `key:"batch" min:"1" max:"65536"`
	// [Gradient accumulation](training.md#accumulation): the micro-batches that the batch is split into, to save memory.
	Accumulate int `key:"accumulate" min:"1" max:"65536" plan:""`
	// Activation checkpointing: keep few activations, and recompute the rest in the backward pass. Less memory for more time.
	Recompute bool `key:"recompute"`
	// Synchronised batch norm: take its statistics over all ranks.
	SyncBN bool `key:"sync_bn"`
	// A cap on an epoch. Each epoch draws anew.
	SamplesPerEpoch int `key:"samples_per_epoch" min:"0"`
	// Leave out an epoch's short last batch.
	DropLast bool `key:"drop_last"`
	// `stop` or `skip`: see [NaN and infinity](training.md#nan-and-infinity).
	NonFinite string `key:"non_finite" oneof:"stop skip"`
	// The decay of an exponential moving average of weights and buffers, such as 0.999. 0 is off.
	EMA float64 `key:"ema" min:"0" below:"1"`
	// Limit the decay to (1 + t) / (10 + t) after t updates.
	EMAWarmup bool `key:"ema_warmup"`
	// A model or safetensors file to [start from](training.md#fine-tuning).
	FineTune string `key:"fine_tune" path:"hf: ready:"`
}

// Validate says when to validate, and what to conclude.
type Validate struct {
	// An interval. The last step is always validated.
	Every Interval `key:"every"`
	// An interval before which `every` does not apply.
	Start Interval `key:"start"`
	// Also validate at step 0.
	Before bool `key:"before"`
	// Also score the mean with the mirrored image, as `dice_flip` and so on.
	Flip bool `key:"flip"`
	// The metric that picks the [best weights](training.md#validation), or `last`. The default is the task's own.
	Metric string `key:"metric"`
	// The set to monitor: by default the only one, or `average`. `train` is allowed.
	Set string `key:"set"`
	// `max` or `min`.
	Mode string `key:"mode" oneof:"auto max min"`
	// Early stopping: stop after this many validations without improvement. 0 is off.
	Patience int `key:"patience" min:"0"`
	// What patience counts as an improvement.
	MinDelta float64 `key:"min_delta" min:"0"`
}

// Checkpoint says when to save.
type Checkpoint struct {
	// An interval. There is also one at each new best, at the end, and on a signal or error.
	Every Interval `key:"every"`
	// The newest to keep, besides the best.
	Keep int `key:"keep" min:"1"`
}

// Log says what to record.
type Log struct {
	// An interval. There is also a row at each validation and at the end of each epoch.
	Every Interval `key:"every"`
	// Updates in `loss_smooth`.
	Window int `key:"window" min:"1" max:"1e4"`
	// Samples in each preview.
	Previews int `key:"previews" min:"0" max:"64"`
	// Write event files.
	TensorBoard bool `key:"tensorboard"`
	// `epoch` puts thousandths of an epoch on TensorBoard's x-axis.
	Axis string `key:"axis" oneof:"step epoch"`

	MLflow MLflow `key:"mlflow"`
}

// Predict says how whole samples go through the model. Validation uses its tiles too.
type Predict struct {
	// Larger samples are done in [sliding windows](predicting.md#large-samples) of up to this size, in validation too. The default is 512, or
	// 128 in 3D.
	Tile []int `key:"tile" min:"1" max:"16384" items:"1 3"`
	// Make every window exactly that size, and enlarge smaller images to it.
	Enlarge bool `key:"enlarge"`
	// The least fraction that neighbouring windows have in common.
	Overlap float64 `key:"overlap" min:"0" max:"0.99"`
	// Test-time augmentation: average with the mirror images.
	Flip bool `key:"flip"`
	// The axes for that, and for `validate.flip`; all their combinations are used.
	FlipAxes []string `key:"flip_axes" oneof:"x y z" items:"1 3"`
	// Monte Carlo dropout: the number of passes.
	Samples int     `key:"samples" min:"0" max:"1000"`
	Task    Section `key:"*"`
	// The value to write for each class, where labels were remapped.
	Values []Label `key:"values" plan:"" traits:"stored overridable inferred opt-in"`
	// Each class's colour in a `.seg.nrrd` or DICOM SEG result, as the labels had it. 0 stands for the previews' colour.
	Colours []Label `key:"colours" empty:"" plan:"" traits:"stored overridable inferred opt-in"`
	// Write a table and outlines of the [cells or regions](measurements.md).
	Measure bool `key:"measure" traits:"stored overridable opt-in"`
	// Also measure a [ring](measurements.md#rings) of this many pixels around each nucleus.
	Ring float64 `key:"ring" min:"0" max:"100" traits:"stored overridable opt-in"`
	// Also write the outlines as ImageJ's `RoiSet.zip`.
	ROIs bool `key:"rois" traits:"stored overridable opt-in"`
	// Write pictures for people.
	Previews bool `key:"previews"`
}

// defaultSteps applies when no length is given.
const defaultSteps = 600

func defaults() *Config {
	return &Config{
		Task: "segment", Engine: "auto", Device: "auto", Precision: "fp32",
		InstructionSet: "auto", MPICUDA: true, MPITimeout: Interval{1800, Seconds},
		GPU: GPU{Fusion: true, Graphs: true, NCCL: true, Autotune: true, Check: true},
		Data: Data{
			Repeat: 1, ValFraction: 0.2, Unlisted: "keep", Palette: "index", Align: "auto", Outside: "ignore", Unannotated: "background",
			Dims: 2, Normalize: "zscore", CacheMB: DefaultCacheMB, Prefetch: 2,
		},
		Augment: Augment{
			Flip: []string{"x"}, Contrast: 0.5, Brightness: 1, Shading: 0.5,
			Chance: 0.3,
		},
		Train:      Train{Batch: 8, Accumulate: 1, NonFinite: "stop", EMAWarmup: true},
		Validate:   Validate{Every: Interval{10, Percent}, Mode: "auto"},
		Checkpoint: Checkpoint{Every: Interval{300, Seconds}, Keep: 3},
		Log:        Log{Every: Interval{20, Updates}, Window: 50, Previews: 4, TensorBoard: true, Axis: "step"},
		Predict: Predict{
			Overlap: 0.25, FlipAxes: []string{"x"}, Measure: true, Previews: true,
		},
		origins: map[string]string{},
	}
}
