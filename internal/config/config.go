// Package config reads, checks and writes a run's settings. docs/config.md
// describes every key.
//
// Struct tags drive it all: key is the name in YAML; min, max, above and below bound
// numbers; oneof lists a string's choices; items bounds a list's length; and path
// makes a relative path absolute. A nil pointer or empty list is a key not given.
package config

import "slices"

// Config is every setting of a run.
type Config struct {
	Task           string   `key:"task"`
	Seed           int      `key:"seed"`
	Engine         string   `key:"engine" oneof:"auto native torch"`
	Device         string   `key:"device"`
	Precision      string   `key:"precision" oneof:"fp32 bf16 fp16"`
	Threads        int      `key:"threads" min:"0" max:"4096"`
	InstructionSet string   `key:"instruction_set" oneof:"auto avx512 avx2 portable"`
	LibTorch       string   `key:"libtorch" path:""`
	TF32           bool     `key:"tf32"`
	LibMPI         string   `key:"libmpi" path:""`
	MPICUDA        bool     `key:"mpi_cuda"`
	MPITimeout     Interval `key:"mpi_timeout"`

	Data       Data       `key:"data"`
	Augment    Augment    `key:"augment"`
	Model      Section    `key:"model"`
	Loss       Section    `key:"loss"`
	Train      Train      `key:"train"`
	Optim      Optim      `key:"optim"`
	Validate   Validate   `key:"validate"`
	Checkpoint Checkpoint `key:"checkpoint"`
	Log        Log        `key:"log"`
	Predict    Predict    `key:"predict"`

	origins map[string]string // where each given key was set
}

// Data says where samples are and how to read them.
type Data struct {
	Root          string            `key:"root" path:""`
	Repeat        int               `key:"repeat" min:"1" max:"1e6"`
	Mix           []Source          `key:"mix"`
	SampleWeights string            `key:"sample_weights" path:""`
	Val           map[string]string `key:"val" path:""`
	ValFraction   float64           `key:"val_fraction" min:"0" below:"1"`

	Classes   Classes     `key:"classes"`
	Ignore    *int        `key:"ignore" min:"0"`
	Remap     map[int]int `key:"remap" min:"0"`
	Channels  *int        `key:"channels" min:"1" max:"4096"`
	Normalize string      `key:"normalize" oneof:"zscore unit"`
	Crop      []int       `key:"crop" min:"1" max:"16384" items:"1 3"`

	CacheMB  int `key:"cache_mb" min:"0" max:"1e9"`
	Prefetch int `key:"prefetch" min:"1" max:"256"`
}

// Inherit takes the settings that the data decides from an earlier plan, unless they are given.
func (d *Data) Inherit(plan Data) {
	if d.Classes == nil {
		d.Classes = plan.Classes
	}
	if d.Remap == nil {
		d.Remap = plan.Remap
	}
	if d.Channels == nil {
		d.Channels = plan.Channels
	}
	if d.Crop == nil || len(d.Crop) == 1 && slices.Equal(plan.Crop, slices.Repeat(d.Crop, len(plan.Crop))) {
		d.Crop = plan.Crop
	}
}

// A Source is further training data.
type Source struct {
	Root   string   `key:"root" path:""`
	Repeat *int     `key:"repeat" min:"1" max:"1e6"`
	Weight *float64 `key:"weight" min:"0" max:"1e12"`
}

// Augment lists the random changes to training samples.
type Augment struct {
	Flip       []string `key:"flip" oneof:"x y" empty:""`
	Transpose  bool     `key:"transpose"`
	Contrast   float64  `key:"contrast" min:"0" max:"100"`
	Brightness float64  `key:"brightness" min:"0" max:"100"`
	Shading    float64  `key:"shading" min:"0" max:"100"`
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
}

// Predict says how whole samples go through the model. Validation uses its tiles too.
type Predict struct {
	Tile     int     `key:"tile" min:"16" max:"16384"`
	Overlap  float64 `key:"overlap" min:"0" max:"0.75"`
	Flip     bool    `key:"flip"`
	Previews bool    `key:"previews"`
	Values   []int   `key:"values" min:"0" max:"65535"`
}

// defaultSteps applies when no length is given.
const defaultSteps = 600

func defaults() *Config {
	return &Config{
		Task: "segment", Engine: "auto", Device: "auto", Precision: "fp32", InstructionSet: "auto", MPICUDA: true, MPITimeout: Interval{1800, Seconds},
		Data:       Data{Repeat: 1, ValFraction: 0.2, Normalize: "zscore", CacheMB: 2048, Prefetch: 2},
		Augment:    Augment{Flip: []string{"x"}, Contrast: 0.5, Brightness: 1, Shading: 0.5},
		Train:      Train{Batch: 8, Accumulate: 1, NonFinite: "stop", EMAWarmup: true},
		Validate:   Validate{Every: Interval{10, Percent}, Mode: "auto"},
		Checkpoint: Checkpoint{Every: Interval{300, Seconds}, Keep: 3},
		Log:        Log{Every: Interval{20, Updates}, Window: 50, Previews: 4, TensorBoard: true, Axis: "step"},
		Predict:    Predict{Tile: 1024, Overlap: 0.25, Previews: true},
		origins:    map[string]string{},
	}
}
