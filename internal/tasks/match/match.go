// Package match is stereo and optical flow: where a second image shows each pixel of the first.
package match

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/network"
	"github.com/stipple-ml/stipple/internal/predict"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/model"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// A problem is what sets the two tasks apart.
type problem struct {
	name, first, second, target string
	kind                        data.Kind
	axes                        int
	best, loss, flips           string
	beta, gamma                 float64 // of the windows' weights
}

var (
	stereo = problem{"stereo", "left", "right", "disparity", data.Disparity, 1, "avgerr", "bounded2", "[y]", 15, 3}
	flow   = problem{"flow", "frame1", "frame2", "flow", data.Flow, 2, "epe", "bounded", "[x,y]", 10, 5}
)

// The tasks.
var (
	Stereo = stereo.describe(stereoLayouts, "disp", "disparities")
	Flow   = flow.describe(flowLayouts, "flows")
)

// The outputs, besides the target.
const (
	doubt   = "doubt"
	earlier = "earlier "
)

func (p problem) describe(layout dataset.Layout, aliases ...string) tasks.Kind {
	return tasks.Kind{
		Name: p.name, Target: p.target, Configure: p.configure, Demo: p.demo,
		Schema: dataset.Schema{Layouts: []dataset.Layout{layout}, Sequences: p.kind == data.Flow, Fields: []dataset.Field{
			{Name: p.first, Input: true}, {Name: p.second, Input: true}, {Name: p.target, Kind: p.kind, Aliases: aliases}, dataset.Weights, dataset.Mask,
		}},
	}
}

type setup struct {
	*config.Config
	problem
	pyramid *network.Pyramid
	croco   *network.CroCo
	losses  lossSettings
	eval    evalSettings
}

func (p problem) configure(c *config.Config) (tasks.Setup, error) {
	s := &setup{Config: c, problem: p, losses: lossSettings{Name: p.loss, Levels: 1}, eval: evalSettings{Subpixels: "mean", Weights: "sigmoid"}}
	name, err := c.ModelName("pyramid", "croco")
	if err != nil {
		return nil, err
	}
	presets := "data.normalize=unit augment.recipe=" + p.name + " augment.flip=" + p.flips + " predict.flip_axes=[y] "
	if name == "pyramid" {
		s.pyramid = &network.Pyramid{Widths: []int{24, 48, 64, 64, 64}, Hidden: 64, Reach: 6 / p.axes}
		presets += "data.crop=[128,256] train.batch=4 train.steps=4000 optim.lr=0.0015 optim.clip_norm=1 predict.tile=[768,1536] augment.misalign=0.5"
		err = c.ClaimModel(s.pyramid)
	} else {
		s.croco = &network.CroCo{Encoder: model.Transformer{Width: 768, Depth: 12, Heads: 12}, Decoder: model.Transformer{Width: 512, Depth: 8, Heads: 16}, Head: 256}
		presets += map[string]string{"stereo": "data.crop=[352,704] train.batch=6 optim.lr=3e-5", "flow": "data.crop=[320,384] train.batch=8 optim.lr=2e-5"}[p.name] +
			" train.steps=20000 optim.betas=[0.9,0.95] optim.weight_decay=0.05 predict.overlap=0.7 predict.enlarge=true"
		err = c.ClaimModel(s.croco)
	}
	if c.Preset(presets); name == "croco" {
		c.Suggest("predict.tile", c.Data.Crop)
	}
	if err := cmp.Or(err, c.ClaimLoss(&s.losses), c.ClaimEval(&s.eval)); err != nil {
		return nil, err
	}
	if s.losses.Name == "laplacian" {
		c.Suggest("eval.weights", "exponential")
	}
	if p.axes == 1 && slices.Contains(c.Predict.FlipAxes, "x") {
		return nil, c.Errorf("predict.flip_axes", "cannot have x: a mirrored stereo pair has its views the wrong way round")
	}
	if c.Augment.Recipe != p.name {
		return nil, c.Errorf("augment.recipe", "must be %s for this task", p.name)
	}
	return s, nil
}

// Plan implements [tasks.Setup]. With few real pairs, most are generated.
func (s *setup) Plan(sets *dataset.Sets) {
	const plenty, usualShift = 1000, 32
	largest := 0.0
	for _, e := range sets.Train.Entries {
		largest = max(largest, e.Largest/s.shrinking(e.Space))
	}
	if sets.Train.Entries == nil {
		s.Suggest("data.channels", 3)
	}
	if n := len(sets.Train.Entries); n < plenty && s.pyramid != nil {
		s.Suggest("data.synthetic", map[bool]float64{true: 0.75, false: 0.5}[n < plenty/20])
		if s.Train.Epochs == nil && n > 0 {
			s.Suggest("data.repeat", (100*s.Train.Batch+n-1)/n)
		}
	}
	if crop := s.Data.CropSpace(); s.Data.Synthetic > 0 {
		s.Suggest("data.largest", math.Ceil(min(max(1.2*largest, usualShift), float64(crop[len(crop)-1])/2)))
	}
}

// shrinking is how many of a sample's pixels, across, make one of the network's.
func (s *setup) shrinking(space []int) float64 {
	if s.Data.Size == nil {
		return 1
	}
	return float64(space[len(space)-1]) / float64(s.Data.Size[1])
}

// Task implements [tasks.Setup].
func (s *setup) Task() (*task.Task, error) {
	if s.Data.Dims != 2 {
		return nil, s.Errorf("data.dims", "is 3, but %s takes images", s.name)
	}
	return &task.Task{
		Inputs:     []string{s.first, s.second},
		Forward:    s.forward,
		Outputs:    map[string]data.Kind{s.target: s.kind},
		Objectives: []task.Objective{{Loss: s.terms}},
		Metrics:    []task.Metric{s.errors(), s.empties()},
		Best:       s.best,
		Preview:    s.preview,
	}, nil
}

func (s *setup) forward(scope nn.Scope, inputs task.Nodes) task.Nodes {
	var m network.Match
	hasDoubt := s.losses.Name != "l1"
	switch first, second := inputs[s.first], inputs[s.second]; {
	case s.pyramid != nil:
		m = s.pyramid.Apply(scope, first, second, s.axes)
	case hasDoubt:
		y := s.croco.Apply(scope, first, second, s.axes+1)
		m.Field, m.Doubt = graph.Slice(y, -1, 0, s.axes), graph.Slice(y, -1, s.axes, s.axes+1)
	default:
		m.Field = s.croco.Apply(scope, first, second, s.axes)
	}
	outputs := task.Nodes{s.target: m.Field}
	if hasDoubt {
		outputs[doubt] = m.Doubt
	}
	for i := 0; scope.Training() && i < len(m.Earlier); i++ {
		outputs[earlier+strconv.Itoa(i)] = m.Earlier[i]
	}
	return outputs
}

// Prediction implements [tasks.Tuner].
func (s *setup) Prediction() predict.Options { return predict.Options{Confidence: s.confidence} }

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// confidence is equal everywhere for a model that has no doubt.
func (s *setup) confidence(outputs data.Sample) []float32 {
	const beta = 3
	weights := make([]float32, ir.Size(outputs.Space()))
	for i, c := range outputs.Fields[doubt].Values {
		if weights[i] = -beta * c; s.eval.Weights == "sigmoid" {
			weights[i] = float32(-2 * s.beta * (sigmoid(float64(c)/s.gamma) - 0.5))
		}
	}
	return weights
}
