package run

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/checkpoint"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/pass"
	"github.com/stipple-ml/stipple/internal/predict"
	"github.com/stipple-ml/stipple/internal/runfolder"
	"github.com/stipple-ml/stipple/internal/tensor"
)

func within(key string, sections ...string) bool {
	return slices.ContainsFunc(sections, func(s string) bool { return key == s || strings.HasPrefix(key, s+".") })
}

// belongsInModel selects what prediction needs. There is no path, time or thread
// count among it, so equal runs give equal files.
func belongsInModel(key string) bool {
	return within(key, "task", "model", "loss", "predict", "data.classes", "data.ignore", "data.remap", "data.channels", "data.normalize", "data.crop")
}

// appliesToModels selects what may be overridden when a model is used.
func appliesToModels(key string) bool {
	return within(key, "engine", "device", "precision", "threads", "instruction_set", "libtorch", "tf32", "predict", "data.ignore", "data.remap")
}

var weightPrefixes = map[string]string{"last": "", "ema": checkpoint.EMA, "best": checkpoint.Best}

func splitSpec(spec string) (path, which string) {
	if at := strings.LastIndex(spec, "@"); at > 0 {
		if _, known := weightPrefixes[spec[at+1:]]; known {
			return spec[:at], spec[at+1:]
		}
	}
	return spec, ""
}

// readWeights resolves a run folder, a checkpoint or a model, each with an optional @last, @ema or @best.
func readWeights(spec string, say func(string, ...any)) (weights checkpoint.Tensors, yaml string, err error) {
	path, which := splitSpec(spec)
	info, err := os.Stat(path)
	if err != nil {
		return nil, "", fault.Unreadable(path, err)
	}
	var file *checkpoint.File
	switch {
	case !info.IsDir():
		file, err = checkpoint.Read(path)
	case which == "" || which == "best":
		if _, err := os.Stat(filepath.Join(path, runfolder.Model)); err != nil {
			return nil, "", fault.Input("%s has no %s: name a run folder that has been validated once, or use %[1]s@last", path, runfolder.Model)
		}
		file, err = checkpoint.Read(filepath.Join(path, runfolder.Model))
	default:
		if file, err = runfolder.Newest(path, func(_ string, err error) { say("%v; trying an older one", err) }); file == nil && err == nil {
			err = fault.Input("%s has no usable checkpoint", path)
		}
	}
	if file == nil {
		return nil, "", err
	}
	if which == "best" && file.State == "" {
		which = ""
	}
	if weights = file.Tensors.Under(weightPrefixes[which]); len(weights) == 0 && err == nil {
		err = fault.Input("%s has no %s weights", path, which)
	}
	return weights, file.Config, err
}

// A model is loaded into its engine, which its user closes.
type model struct {
	*recipe
	*predict.Predictor
}

func loadModel(spec string, overrides []string, say func(string, ...any)) (*model, error) {
	if launched() {
		return nil, fault.Input("%w", errLaunched)
	}
	weights, yaml, err := readWeights(spec, say)
	if err != nil {
		return nil, err
	}
	saved, err := newRecipe(config.Parse(spec, yaml))
	if err != nil {
		return nil, err
	}
	r, err := newRecipe(config.Parse(spec, saved.YAML(belongsInModel), overrides...))
	if err != nil {
		return nil, err
	}
	for _, setting := range overrides {
		if key, _, _ := strings.Cut(setting, "="); !appliesToModels(key) {
			return nil, fault.Input("%s applies only to training: a model takes predict.*, data.ignore, data.remap and the engine's keys", key)
		}
	}
	if r.Data.Channels == nil || r.Data.Crop == nil {
		return nil, fault.Input("%s does not say what input it takes", spec)
	}

	t := r.build()
	b, example := &pass.Builder{Task: t}, pass.Feed{}
	for _, field := range r.kind.Fields {
		if field.Kind == data.Image {
			example[field.Name] = tensor.Tensor{Shape: slices.Concat([]int{1}, r.Data.Crop, []int{*r.Data.Channels})}
		}
	}
	if err := ir.Catch(func() { b.Forward(example) }); err != nil {
		return nil, err
	}
	if match := weights.Match(b.Variables); !match.Complete() {
		return nil, fault.Input("the weights in %s do not fit its own config: %s", spec, match)
	}
	e, err := openAlone(r.Config)
	if err != nil {
		return nil, err
	}
	for _, note := range append([]string{"engine: " + e.String()}, e.Notes...) {
		say("%s", note)
	}
	for name, value := range weights {
		if err := e.Set(name, value); err != nil {
			e.Close()
			return nil, err
		}
	}
	return &model{r, &predict.Predictor{Engine: e, Task: t, Settings: r.Predict, Precision: r.Precision}}, nil
}
