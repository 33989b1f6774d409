package run

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/train/predict"
)

var weightPrefixes = map[string]string{"last": "", "ema": checkpoint.EMA, "best": checkpoint.Best}

var whereWeightsAre = map[string]string{
	"": "name a model", "last": "name a run folder or a checkpoint",
	"ema":  "only the checkpoints of a run with train.ema, such as 0.999, have them",
	"best": "only a run that has been validated has them",
}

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
	case !runfolder.IsRun(path) && !exists(filepath.Join(path, runfolder.Model)):
		return nil, "", fault.Input("%s is not a run folder, and has no %s: name a run, or a model's file", path, runfolder.Model)
	case which == "" || which == "best":
		if _, err := os.Stat(filepath.Join(path, runfolder.Model)); err != nil {
			return nil, "", fault.Input("%s has no %s: name a run folder that has been validated once, or use %[1]s@last",
				path, runfolder.Model)
		}
		file, err = checkpoint.Read(filepath.Join(path, runfolder.Model))
	default:
		file, err = runfolder.Newest(path, func(_ string, err error) { say("%v; trying an older one", err) })
		if file == nil && err == nil {
			err = fault.Input("%s has no usable checkpoint", path)
		}
	}
	if file == nil {
		return nil, "", err
	}
	if which == "best" && file.State == "" {
		which = ""
	}
	weights = file.Tensors.WithPrefix(weightPrefixes[which])
	if len(weights) == 0 && err == nil {
		err = fault.Input("%s has no %s weights: %s", path, which, whereWeightsAre[which])
	}
	return weights, file.Config, err
}

// A model is loaded into its engine, which its user closes.
type model struct {
	*recipe
	*predict.Predictor
}

// readModel gives a model's weights, and its config with overrides.
func readModel(spec string, overrides []string, say func(string, ...any)) (*recipe, checkpoint.Tensors, error) {
	if launched() {
		return nil, nil, errLaunched
	}
	weights, yaml, err := readWeights(spec, say)
	if err != nil {
		return nil, nil, err
	}
	// A checkpoint lists parts that only its training needs.
	saved, err := newRecipe(config.Parse(spec, yaml, "custom=null"))
	if err != nil {
		return nil, nil, err
	}
	r, err := newRecipe(config.Parse(spec, saved.YAML(belongsInModel), overrides...))
	if err != nil {
		return nil, nil, err
	}
	for _, setting := range overrides {
		if key, _, _ := strings.Cut(setting, "="); !appliesToModels(key) {
			return nil, nil, fault.Input("%s applies only to training: "+
				"a model takes predict.*, eval.*, the engine's keys, data.root, data.modalities and %s",
				key, strings.Join(labelKeys, ", "))
		}
	}
	r.Settled = true
	return r, weights, nil
}

// loadEnsemble loads models that are separated by commas into one engine.
func loadEnsemble(specs string, overrides []string, say func(string, ...any)) (models []*model, err error) {
	names := strings.Split(specs, ",")
	if path, _ := splitSpec(specs); exists(path) {
		names = []string{specs}
	}
	if slices.Contains(names, "") {
		return nil, fault.Input("%q has an empty name: put commas only between models", specs)
	}
	all := checkpoint.Tensors{}
	for i, spec := range names {
		m, weights, err := loadModel(spec, overrides, say)
		if err != nil {
			return nil, err
		}
		models = append(models, m)
		if !m.agrees(models[0].recipe) {
			return nil, fault.Input("%s and %s cannot be an ensemble: "+
				"they must have the same task, classes, modalities, data.dims, data.size and predict.values", names[0], spec)
		}
		m.Prefix = strconv.Itoa(i) + "/"
		for name, value := range weights {
			all[m.Prefix+name] = value
		}
	}
	e, err := openAlone(models[0].recipe.Config)
	if err != nil {
		return nil, err
	}
	for _, note := range append([]string{"engine: " + e.String()}, e.Notes...) {
		say("%s", note)
	}
	for name, value := range all {
		if err := e.Set(name, value); err != nil {
			e.Close()
			return nil, err
		}
	}
	for _, m := range models {
		m.Engine = e
	}
	return models, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (r *recipe) agrees(other *recipe) bool {
	a, b := &r.Data, &other.Data
	return r.kind.Name == other.kind.Name && a.Dims == b.Dims && slices.Equal(a.Classes, b.Classes) &&
		slices.Equal(a.Modalities, b.Modalities) &&
		slices.Equal(r.Predict.Values, other.Predict.Values) && slices.Equal(a.Size, b.Size)
}

// loadModel gives a model that has no engine yet.
func loadModel(spec string, overrides []string, say func(string, ...any)) (*model, checkpoint.Tensors, error) {
	r, weights, err := readModel(spec, overrides, say)
	if err != nil {
		return nil, nil, err
	}
	t, err := r.task()
	if err != nil {
		return nil, nil, err
	}
	b, outputs, err := r.trace(t, true)
	if err != nil {
		return nil, nil, err
	}
	if match := weights.Match(b.Variables); !match.Complete() {
		return nil, nil, fault.Input("the weights in %s do not fit its own config: %s", spec, match)
	}
	if r.Predict.Samples > 0 && !slices.ContainsFunc(nodes(outputs), func(n *ir.Node) bool { return n.Op == ir.Random }) {
		return nil, nil, r.Errorf("predict.samples", "needs a model that was trained with model.dropout above 0")
	}
	return &model{r, &predict.Predictor{Task: t, Options: r.prediction(), Config: r.Config}}, weights, nil
}
