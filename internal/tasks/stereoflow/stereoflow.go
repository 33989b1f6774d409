// Package stereoflow is stereo and optical flow: where a second image shows each pixel of the first.
package stereoflow

import (
	"cmp"
	"math"
	"strconv"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/augment"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/nets"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train/predict"
	"github.com/stipple-ml/stipple/model"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// A variant is what sets the two tasks apart.
type variant struct {
	name                  string
	first, second, target string // the fields
	kind                  data.Kind
	axes                  int
	extension             string // of the target's files
	best, loss, flips     string
	crocoPreset           string
	beta, gamma           float64 // of the windows' weights
}

var (
	stereo = variant{
		name: "stereo", first: "left", second: "right", target: "disparity", kind: data.Disparity, axes: 1, extension: ".pfm",
		best: "avgerr", loss: "bounded2", flips: "[y]", beta: 15, gamma: 3,
		crocoPreset: "data.crop=[352,704] train.batch=6 optim.lr=3e-5",
	}
	flow = variant{
		name: "flow", first: "frame1", second: "frame2", target: "flow", kind: data.Flow, axes: 2, extension: ".flo",
		best: "epe", loss: "bounded", flips: "[x,y]", beta: 10, gamma: 5,
		crocoPreset: "data.crop=[320,384] train.batch=8 optim.lr=2e-5",
	}
)

// The tasks.
var (
	Stereo = stereo.describe(stereoLayouts, stereoWorkloads, "disp", "disparities")
	Flow   = flow.describe(flowLayouts, flowWorkloads, "flows")
)

// The outputs, besides the target.
const (
	uncertaintyOutput = "doubt"
	occlusionOutput   = "occlusion"
	coarsePrefix      = "earlier "
)

func (p variant) describe(layout dataset.Layout, workloads map[string]string, aliases ...string) tasks.Kind {
	return tasks.Kind{
		Name: p.name, Target: p.target, Configure: p.configure, Demo: p.demo, Workloads: workloads,
		Subfolders: []string{"uncertainty", "depth", "clouds", occlusionOutput},
		Schema: dataset.Schema{Layouts: []dataset.Layout{layout}, Sequences: p.kind == data.Flow, Fields: append([]dataset.Field{
			{Name: p.first, Input: true}, {Name: p.second, Input: true}, {Name: p.target, Kind: p.kind, Aliases: aliases},
			dataset.Weights, dataset.Mask,
		}, maskFields()...)},
	}
}

const (
	recurrent       = "recurrent"
	recurrentPreset = "data.crop=[96,192] augment.erase=0.3 predict.updates=4 predict.search=192 predict.guide=true"
)

type setup struct {
	*config.Config
	variant
	data      dataSettings
	augment   stereoAugmentSettings
	predict   stereoPredictSettings
	recurrent *nets.Recurrent
	pyramid   *nets.Pyramid
	croco     *nets.CroCo
	external  tasks.Dense
	losses    lossSettings
	eval      evalSettings
}

func (p variant) configure(c *config.Config) (tasks.Setup, error) {
	s := &setup{
		Config: c, variant: p, data: dataSettings{Scenes: "plain"}, losses: lossSettings{Name: p.loss, Levels: 1},
		augment: stereoAugmentSettings{augmentSettings{Recipe: augment.Recipe{Jitter: true}}, 2},
		predict: stereoPredictSettings{predictSettings: predictSettings{Format: "auto"}},
		eval:    evalSettings{Subpixels: "mean", Weights: "sigmoid", Beta: p.beta, Gamma: p.gamma},
	}
	name, external, err := tasks.ChooseModel(c, "pyramid", recurrent, "croco")
	if err != nil {
		return nil, err
	}
	c.SuggestAll("data.normalize=unit augment.recipe=" + p.name + " augment.flip=" + p.flips + " predict.flip_axes=[y]")
	c.Use("augment.flip")
	claims := config.Claims{Data: &s.data, Augment: &s.augment.augmentSettings, Predict: &s.predict.predictSettings, Loss: &s.losses, Eval: &s.eval}
	if p.axes == 1 {
		claims.Augment, claims.Predict = &s.augment, &s.predict
	}
	s.recurrent = &nets.Recurrent{Width: 48, Hidden: 64, Levels: 6, Reach: 6 / p.axes, Updates: 3}
	c.OfferModel(recurrent, s.recurrent)
	switch name {
	case "":
		s.external, claims.Model = external, external
		c.SuggestAll("loss.name=l1 data.crop=[128,256] train.batch=4 train.steps=4000 optim.lr=4e-4 optim.clip_norm=1 predict.tile=[768,1536]")
	case "pyramid":
		s.pyramid = &nets.Pyramid{Widths: []int{24, 48, 64, 64, 64}, Hidden: 64, Reach: 6 / p.axes}
		c.SuggestAll("data.crop=[128,256] train.batch=4 train.steps=4000 optim.lr=0.0015 optim.clip_norm=1 " +
			"predict.tile=[768,1536]")
		if p.axes == 1 {
			c.Suggest("augment.misalign", 0.5)
		}
		claims.Model = s.pyramid
	case recurrent:
		c.SuggestAll(recurrentPreset + " train.batch=4 train.steps=4000 optim.lr=0.0015 optim.clip_norm=1 predict.tile=[768,1536]")
		if p.axes == 1 {
			c.Suggest("augment.misalign", 0.5)
		}
		claims.Model = s.recurrent
	case "croco":
		s.croco = &nets.CroCo{
			Encoder: model.Transformer{Width: 768, Depth: 12, Heads: 12},
			Decoder: model.Transformer{Width: 512, Depth: 8, Heads: 16},
			Head:    256,
		}
		c.SuggestAll(p.crocoPreset + " train.steps=20000 optim.betas=[0.9,0.95] optim.weight_decay=0.05 " +
			"predict.overlap=0.7 predict.enlarge=true")
		c.Suggest("predict.tile", c.Data.Crop)
		claims.Model = s.croco
	}
	if err := c.Claim(claims); err != nil {
		return nil, err
	}
	if s.predict.Format == "sintel" && p.axes == 1 {
		return nil, c.Errorf("predict.format", "is sintel, whose server scores only flow: choose auto, png, kitti or middlebury")
	}
	if s.losses.Name == "laplacian" {
		c.Suggest("eval.weights", "exponential")
	}
	if s.eval.Weights == "exponential" {
		c.Suggest("eval.beta", 3)
	}
	return s, s.augment.Check(c, p.name)
}

// isRecurrent is asked anew each time, since the plan may choose that network.
func (s *setup) isRecurrent() bool { return s.Model.Name() == recurrent }

// Hooks implements [tasks.Setup].
func (s *setup) Hooks() tasks.Hooks {
	return tasks.Hooks{
		BeforeTraining:   s.diagnosis,
		BeforeListing:    func(schema *dataset.Schema) { schema.Generated = s.data.Synthetic == 1 },
		BeforePredicting: func(o *predict.Options) { o.Confidence, o.Conduct = s.confidence, s.guide() },
		OnCheckingKeys:   s.dependencies,
		OnViewing:        s.view,
		ReadyModel:       s.readyModel,
	}
}

func (s *setup) dependencies() []config.Dependency {
	return []config.Dependency{
		config.Needs(s.data.Synthetic > 0, "data.synthetic", "data.synthetic is 0", "data.textures", "data.largest", "data.scenes"),
		config.Needs(s.supervision() != nil, "model.name", "only the pyramid and recurrent networks have intermediate estimates", "loss.levels"),
		config.Needs(s.isRecurrent(), "model.name", "only the recurrent network has updates and a search", "predict.updates", "predict.search"),
		config.Needs(s.losses.Name != "l1", "loss.name", "a model that is trained by l1 has no uncertainty", "eval.weights", "eval.beta", "eval.gamma"),
		config.Needs(s.eval.Weights == "sigmoid", "eval.weights", "eval.weights is exponential", "eval.gamma"),
	}
}

// readyModel takes colour images, and grey ones as colour.
func (s *setup) readyModel() string {
	if c := s.Data.Channels; c != nil && *c != 3 && (*c != 1 || s.Given("data.channels")) || s.Data.Normalize != "unit" {
		return ""
	}
	return "ready:" + s.name
}

// planFineTuning is for a recurrent network that can already match.
func (s *setup) planFineTuning() {
	s.SuggestAll(recurrentPreset + " data.channels=3 optim.lr=2e-4 train.steps=800 validate.before=true") // so the result is no worse than the start
	if s.HasGPU {
		s.SuggestAll("data.crop=[192,384] train.batch=8 train.steps=8000")
	}
}

// Plan implements [tasks.Setup]. With few real pairs, most are generated.
func (s *setup) Plan(sets *dataset.Sets) {
	const plenty, usualShift = 1000, 32
	if own := "ready:" + s.name; s.isRecurrent() && (s.Model.Weights() == own || s.Train.FineTune == own) {
		s.planFineTuning()
	}
	largest := 0.0
	for _, e := range sets.Train.Entries {
		largest = max(largest, e.MaxTarget/s.downscale(e.Space))
	}
	if sets.Train.Entries == nil {
		s.Suggest("data.channels", 3)
	}
	if n := len(sets.Train.Entries); n < plenty && s.croco == nil {
		generated := 0.5
		if n < plenty/20 {
			generated = 0.75
		}
		s.Suggest("data.synthetic", generated)
		if s.Train.Epochs == nil && n > 0 {
			s.Suggest("data.repeat", (100*s.Train.Batch+n-1)/n)
		}
	}
	crop := s.Data.CropSpace()
	if s.data.Synthetic > 0 {
		s.Suggest("data.scenes", "varied")
		s.Suggest("data.largest", math.Ceil(min(max(1.2*largest, usualShift), float64(crop[len(crop)-1])/2)))
	}
}

// downscale is how many of a sample's pixels, across, make one of the network's.
func (s *setup) downscale(space []int) float64 {
	if s.Data.Size == nil {
		return 1
	}
	return float64(space[len(space)-1]) / float64(s.Data.Size[1])
}

// Task implements [tasks.Setup].
func (s *setup) Task() (*task.Task, error) {
	if err := tasks.RequireImages(s.Config); err != nil {
		return nil, err
	}
	return &task.Task{
		Inputs:     []string{s.first, s.second},
		Optional:   []string{startInput, offsetInput},
		Forward:    s.forward,
		Outputs:    map[string]data.Kind{s.target: s.kind},
		Objectives: []task.Objective{{Loss: s.terms}},
		Metrics:    []task.Metric{s.errors(), s.empties()},
		Best:       s.best,
		Preview:    s.preview,
	}, nil
}

func (s *setup) forward(scope nn.Scope, inputs task.Nodes) task.Nodes {
	return s.withOffset(s.match(scope, inputs), inputs)
}

func (s *setup) match(scope nn.Scope, inputs task.Nodes) task.Nodes {
	var m nets.Match
	hasUncertainty := s.losses.Name != "l1"
	if s.external != nil {
		return s.forwardExternal(scope, inputs, hasUncertainty)
	}
	switch first, second := inputs[s.first], inputs[s.second]; {
	case s.isRecurrent():
		network := *s.recurrent
		if !scope.Training() {
			network.Updates, network.Search = cmp.Or(s.predict.Updates, network.Updates), s.predict.Search
		}
		m = network.Apply(scope, first, second, inputs[startInput], s.axes)
	case s.pyramid != nil:
		m = s.pyramid.Apply(scope, first, second, s.axes)
	case hasUncertainty:
		y := s.croco.Apply(scope, first, second, s.axes+1)
		m.Field, m.Uncertainty = graph.Slice(y, -1, 0, s.axes), graph.Slice(y, -1, s.axes, s.axes+1)
	default:
		m.Field = s.croco.Apply(scope, first, second, s.axes)
	}
	outputs := task.Nodes{s.target: m.Field}
	if hasUncertainty {
		outputs[uncertaintyOutput] = m.Uncertainty
	}
	if scope.Training() {
		for i, estimate := range m.Intermediate {
			outputs[coarsePrefix+strconv.Itoa(i)] = estimate
		}
	}
	return outputs
}

// forwardExternal takes the target from a registered or imported network, in pixels of the input, and then any uncertainty.
func (s *setup) forwardExternal(scope nn.Scope, inputs task.Nodes, hasUncertainty bool) task.Nodes {
	channels := s.axes
	if hasUncertainty {
		channels++
	}
	return tasks.RunNetwork(s.external, scope, channels, func(y graph.Node) task.Nodes {
		outputs := task.Nodes{s.target: graph.Slice(y, -1, 0, s.axes)}
		if hasUncertainty {
			outputs[uncertaintyOutput] = graph.Slice(y, -1, s.axes, channels)
		}
		return outputs
	}, inputs[s.first], inputs[s.second])
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// confidence is equal everywhere for a model that has no uncertainty.
func (s *setup) confidence(outputs data.Sample) []float32 {
	weights := make([]float32, ir.Size(outputs.Space()))
	for i, c := range outputs.Fields[uncertaintyOutput].Values {
		if s.eval.Weights == "sigmoid" {
			weights[i] = float32(-2 * s.eval.Beta * (sigmoid(float64(c)/s.eval.Gamma) - 0.5))
		} else {
			weights[i] = -float32(s.eval.Beta) * c
		}
	}
	return weights
}
