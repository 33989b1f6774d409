// Package config reads, checks and writes a run's settings. docs/config.md
// describes every key.
//
// Struct tags drive it all: key is the name in YAML; min, max, above and below bound
// numbers; oneof lists a string's choices; items bounds a list's length; and path
// makes a relative path absolute, except for the words and prefixes that it lists. A nil
// pointer or empty list is a key not given.
package config

// Config is every setting of a run.
type Config struct {
	Task           string   `key:"task"`
	Seed           int      `key:"seed"`
	Engine         string   `key:"engine" oneof:"auto native torch"`
	Device         string   `key:"device"`
	Precision      string   `key:"precision" oneof:"fp32 bf16 fp16"`
	Threads        int      `key:"threads" min:"0" max:"4096"`
	InstructionSet string   `key:"instruction_set" oneof:"auto avx512 avx2 neon portable"`
	LibTorch       string   `key:"libtorch" path:""`
	TF32           bool     `key:"tf32"`
	LibMPI         string   `key:"libmpi" path:""`
	MPICUDA        bool     `key:"mpi_cuda"`
	MPITimeout     Interval `key:"mpi_timeout"`

	Data       Data                `key:"data"`
	Augment    Augment             `key:"augment"`
	Model      Section             `key:"model"`
	Loss       Section             `key:"loss"`
	Train      Train               `key:"train"`
	Optim      Optim               `key:"optim"`
	Validate   Validate            `key:"validate"`
	Checkpoint Checkpoint          `key:"checkpoint"`
	Log        Log                 `key:"log"`
	Predict    Predict             `key:"predict"`
	Custom     map[string]*Section `key:"custom"`
	Eval       Section             `key:"eval"`

	// Settled marks the config of a model or of a resumed run, for which nothing more is planned.
	Settled bool

	given, suggested *node
	origins          map[string]string // where each given key was set
	conflict         error
}

// Augment lists the random changes to training samples.
type Augment struct {
	Recipe string `key:"recipe" oneof:"standard stereo flow depth"`

	Foreground float64  `key:"foreground" min:"0" max:"1"`
	Flip       []string `key:"flip" oneof:"x y z" empty:""`
	Transpose  bool     `key:"transpose"`
	Contrast   float64  `key:"contrast" min:"0" max:"100"`
	Brightness float64  `key:"brightness" min:"0" max:"100"`
	Shading    float64  `key:"shading" min:"0" max:"100"`

	Chance     float64 `key:"chance" min:"0" max:"1"` // of each of the rest
	Rotate     float64 `key:"rotate" min:"0" max:"180"`
	Scale      float64 `key:"scale" min:"0" max:"10"`
	Shear      float64 `key:"shear" min:"0" max:"1"`
	Elastic    float64 `key:"elastic" min:"0" max:"1000"`
	Gamma      float64 `key:"gamma" min:"0" max:"10"`
	Saturation float64 `key:"saturation" min:"0" max:"1"`
	Hue        float64 `key:"hue" min:"0" max:"0.5"`
	Blur       float64 `key:"blur" min:"0" max:"32"`
	Stain      float64 `key:"stain" min:"0" max:"1"`

	Misalign float64 `key:"misalign" min:"0" max:"100"`
	Noise    float64 `key:"noise" min:"0" max:"100"`
}

// Train sets the length of a run and the make-up of an update.
type Train struct {
	Steps           *int     `key:"steps" min:"1" max:"1e9"`
	Epochs          *int     `key:"epochs" min:"1" max:"1e9"`
	MaxTime         Interval `key:"max_time"`
	Batch           int      `key:"batch" min:"1" max:"65536"`
	Accumulate      int      `key:"accumulate" min:"1" max:"65536"`
	SyncBN          bool     `key:"sync_bn"`
	SamplesPerEpoch int      `key:"samples_per_epoch" min:"0"`
	DropLast        bool     `key:"drop_last"`
	NonFinite       string   `key:"non_finite" oneof:"stop skip"`
	EMA             float64  `key:"ema" min:"0" below:"1"`
	EMAWarmup       bool     `key:"ema_warmup"`
	FineTune        string   `key:"fine_tune" path:""`
}

// Validate says when to validate, and what to conclude.
type Validate struct {
	Every    Interval `key:"every"`
	Start    Interval `key:"start"`
	Before   bool     `key:"before"`
	Flip     bool     `key:"flip"`
	Set      string   `key:"set"`
	Metric   string   `key:"metric"`
	Mode     string   `key:"mode" oneof:"auto max min"`
	Patience int      `key:"patience" min:"0"`
	MinDelta float64  `key:"min_delta" min:"0"`
}

// Checkpoint says when to save.
type Checkpoint struct {
	Every Interval `key:"every"`
	Keep  int      `key:"keep" min:"1"`
}

// Log says what to record.
type Log struct {
	Every       Interval `key:"every"`
	Window      int      `key:"window" min:"1" max:"1e4"`
	Previews    int      `key:"previews" min:"0" max:"64"`
	TensorBoard bool     `key:"tensorboard"`
	Axis        string   `key:"axis" oneof:"step epoch"`
	MLflow      MLflow   `key:"mlflow"`
}

// Predict says how whole samples go through the model. Validation uses its tiles too.
type Predict struct {
	Tile          []int    `key:"tile" min:"1" max:"16384" items:"1 3"`
	Overlap       float64  `key:"overlap" min:"0" max:"0.99"`
	Flip          bool     `key:"flip"`
	Enlarge       bool     `key:"enlarge"`
	Calibration   string   `key:"calibration" path:""`
	Region        int      `key:"region" min:"128" max:"16384"`
	Watershed     string   `key:"watershed" oneof:"fixed published"`
	FlipAxes      []string `key:"flip_axes" oneof:"x y z" items:"1 3"`
	Samples       int      `key:"samples" min:"0" max:"1000"`
	Hypotheses    int      `key:"hypotheses" min:"0" max:"32"`
	Probabilities bool     `key:"probabilities"`
	Previews      bool     `key:"previews"`
	Values        []Label  `key:"values"`
}

// defaultSteps applies when no length is given.
const defaultSteps = 600

func defaults() *Config {
	return &Config{
		Task: "segment", Engine: "auto", Device: "auto", Precision: "fp32", InstructionSet: "auto", MPICUDA: true, MPITimeout: Interval{1800, Seconds},
		Data: Data{
			Repeat: 1, ValFraction: 0.2, Unlisted: "keep", Palette: "index", Align: "auto", Outside: "ignore",
			Stride: 1, Magnification: "40x", Dims: 2, Normalize: "zscore", CacheMB: 2048, Prefetch: 2,
		},
		Augment:    Augment{Recipe: "standard", Flip: []string{"x"}, Contrast: 0.5, Brightness: 1, Shading: 0.5, Chance: 0.3, Misalign: 2},
		Train:      Train{Batch: 8, Accumulate: 1, NonFinite: "stop", EMAWarmup: true},
		Validate:   Validate{Every: Interval{10, Percent}, Mode: "auto"},
		Checkpoint: Checkpoint{Every: Interval{300, Seconds}, Keep: 3},
		Log:        Log{Every: Interval{20, Updates}, Window: 50, Previews: 4, TensorBoard: true, Axis: "step"},
		Predict:    Predict{Overlap: 0.25, Region: 1024, Watershed: "fixed", FlipAxes: []string{"x"}, Previews: true},
		origins:    map[string]string{},
	}
}
