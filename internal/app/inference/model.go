package inference

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/internal/app/platform"
	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/find"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/train/predict"
)

// A Model is a recipe with the predictor that runs it. Whoever gives it an engine closes that.
type Model struct {
	*recipe.Recipe
	*predict.Predictor
	digest string // of its weights
}

// finder looks for the model's own modalities, and never guesses others.
func (m *Model) finder(schema dataset.Schema) *find.Finder {
	f := find.New(schema).Reading(&m.Data)
	f.Modalities = append([]string{}, m.Data.Modalities...)
	f.Slices = m.Data.Dims == 2
	return f
}

// readModel gives a model's weights, and its config with overrides.
func readModel(ctx context.Context, spec string, overrides []string, logf func(string, ...any)) (*recipe.Recipe, checkpoint.Tensors, error) {
	weights, file, err := recipe.ReadWeights(ctx, spec, logf)
	if err != nil {
		return nil, nil, err
	}
	// A checkpoint lists parts that only its training needs.
	saved, err := recipe.New(config.Parse(spec, file.Config, "custom=null"))
	if err != nil {
		return nil, nil, err
	}
	r, err := recipe.New(config.Parse(spec, saved.ModelYAML(), overrides...))
	if err != nil {
		return nil, nil, err
	}
	if err := r.CheckOverrides(); err != nil {
		return nil, nil, err
	}
	for _, setting := range overrides {
		if key, _, _ := strings.Cut(setting, "="); !r.Is(key, config.Overridable) {
			dataKeys := slices.DeleteFunc(r.Keys(), func(key string) bool {
				return !config.Within(key, "data") || !r.Is(key, config.Overridable)
			})
			return nil, nil, fault.Input("%s applies only to training: a model takes predict.*, eval.*, the engine's keys, %s",
				key, strings.Join(dataKeys, ", "))
		}
	}
	r.Final, r.Graphs = true, file.Graphs
	return r, weights, nil
}

// LoadEnsemble loads the models of a [recipe.ReadEnsemble] into one engine.
func LoadEnsemble(ctx context.Context, specs string, overrides []string, logf func(string, ...any)) ([]*Model, error) {
	e, err := recipe.ReadEnsemble(specs)
	if err := cmp.Or(platform.RequireSingleProcess(), err); err != nil {
		return nil, err
	}
	models, _, err := loadMembers(ctx, e, overrides, logf)
	return models, err
}

// loadMembers also joins any other ranks.
func loadMembers(ctx context.Context, ensemble recipe.Ensemble, overrides []string, logf func(string, ...any)) (models []*Model, _ *platform.Platform, err error) {
	names := ensemble.Members
	if ensemble.Settings != nil {
		logf("its cross-validation has set %s", strings.Join(ensemble.Settings, " "))
		overrides = slices.Concat(ensemble.Settings, overrides)
	}
	all := checkpoint.Tensors{}
	for i, spec := range names {
		m, weights, err := loadModel(ctx, spec, overrides, logf)
		if err != nil {
			return nil, nil, err
		}
		models = append(models, m)
		if !compatible(m.Recipe, models[0].Recipe) {
			return nil, nil, fault.Input("%s and %s cannot be an ensemble: "+
				"they must have the same task, classes, regions, modalities, data.dims, data.size and predict.values", names[0], spec)
		}
		m.digest = digestOf(weights)
		m.Prefix = strconv.Itoa(i) + "/"
		for name, value := range weights {
			all[m.Prefix+name] = value
		}
	}
	e, err := platform.OpenShared(models[0].Recipe.Config)
	if err != nil {
		return nil, nil, err
	}
	for _, note := range append([]string{"engine: " + e.String()}, e.Notes...) {
		if e.World.IsRankZero() {
			logf("%s", note)
		}
	}
	for name, value := range all {
		if err := e.Set(name, value); err != nil {
			return nil, nil, e.Exit(err)
		}
	}
	for _, m := range models {
		m.Engine = e
	}
	return models, e, nil
}

func digestOf(weights checkpoint.Tensors) string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		_ = binary.Write(hash, binary.LittleEndian, weights[name].Values) // a hash cannot fail
	}
	return string(hash.Sum(nil))
}

// fingerprint differs between any models that might predict differently.
func fingerprint(models []*Model) string {
	hash := sha256.New()
	for _, m := range models {
		fmt.Fprint(hash, m.digest, m.Precision, m.ModelYAML())
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// compatible reports whether two models can be averaged.
func compatible(r, other *recipe.Recipe) bool {
	a, b := &r.Data, &other.Data
	return r.Kind.Name == other.Kind.Name && a.Dims == b.Dims && slices.Equal(a.Classes, b.Classes) &&
		slices.Equal(a.Modalities, b.Modalities) && reflect.DeepEqual(a.OrderedRegions(), b.OrderedRegions()) &&
		slices.Equal(r.Predict.Values, other.Predict.Values) && slices.Equal(a.Size, b.Size)
}

// LoadModel gives a model that has no engine yet.
func LoadModel(ctx context.Context, spec string, overrides []string, logf func(string, ...any)) (*Model, checkpoint.Tensors, error) {
	if err := platform.RequireSingleProcess(); err != nil {
		return nil, nil, err
	}
	return loadModel(ctx, spec, overrides, logf)
}

func loadModel(ctx context.Context, spec string, overrides []string, logf func(string, ...any)) (*Model, checkpoint.Tensors, error) {
	r, weights, err := readModel(ctx, spec, overrides, logf)
	if err != nil {
		return nil, nil, err
	}
	t, err := r.BuildTask()
	if err != nil {
		return nil, nil, err
	}
	b, outputs, err := r.Trace(t, true)
	if err != nil {
		return nil, nil, err
	}
	if match := weights.Match(b.Variables); !match.Complete() {
		return nil, nil, fault.Input("the weights in %s do not fit its own config: %s", spec, match)
	}
	if r.Predict.Samples > 0 && !slices.ContainsFunc(recipe.Nodes(outputs), func(n *ir.Node) bool { return n.Op == ir.Random }) {
		return nil, nil, r.Errorf("predict.samples", "needs a model that was trained with model.dropout above 0")
	}
	return &Model{Recipe: r, Predictor: &predict.Predictor{Task: t, Options: r.PredictOptions(), Config: r.Config}}, weights, nil
}
