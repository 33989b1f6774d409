// Package depth is monocular depth, learnt from true depths, from video, or from both.
package depth

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/camera"
	"github.com/stipple-ml/stipple/internal/checkpoint"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/loader"
	"github.com/stipple-ml/stipple/internal/network"
	"github.com/stipple-ml/stipple/internal/photometric"
	"github.com/stipple-ml/stipple/internal/predict"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/tensor"
	"github.com/stipple-ml/stipple/model"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// The fields and outputs.
const (
	images     = "images"
	depth      = "depth"
	previous   = "previous"
	next       = "next"
	right      = "right"
	intrinsics = "intrinsics"
	poseOf     = "pose " // and a context's name
	coarser    = "scale "
	processed  = "processed" // depth, joined with that of the mirror image
)

const poseScope = "pose"

// Kind describes the task.
var Kind = tasks.Kind{
	Name: "depth", Target: depth, Configure: configure, Demo: demo,
	Schema: dataset.Schema{
		Fields: []dataset.Field{dataset.Images, {Name: depth, Kind: data.Depth, AnySize: true, Aliases: []string{"depths"}}},
		Marker: intrinsicsFile, Layouts: []dataset.Layout{kitti, nyu, tum},
	},
}

type modelSettings struct {
	network.DepthNet
	// Poses says where the motion between frames comes from.
	Poses       string       `key:"poses" oneof:"network known"`
	PoseEncoder model.ResNet `key:"pose_encoder" oneof:"resnet18 resnet34 resnet50"`
}

type lossSettings struct {
	Supervised   photometric.Supervised   `key:"supervised"`
	Reprojection photometric.Reprojection `key:"reprojection"`
	Smoothness   photometric.Smoothness   `key:"smoothness"`
}

type setup struct {
	*config.Config
	model modelSettings
	loss  lossSettings
	eval  evalSettings

	decided bool // which losses the data is for
	clips   clips
}

func configure(c *config.Config) (tasks.Setup, error) {
	s := &setup{
		Config: c,
		model:  modelSettings{network.DepthNet{Encoder: "resnet18", MinDepth: 0.1, MaxDepth: 100}, "network", "resnet18"},
		loss: lossSettings{
			photometric.Supervised{Weighting: photometric.Weighting{Weight: 1, Decay: 0.5}, Name: "silog"},
			photometric.Reprojection{Weighting: photometric.Weighting{Decay: 1}, SSIM: 0.85, Automask: true},
			photometric.Smoothness{Weighting: photometric.Weighting{Weight: 1e-4, Decay: 0.5}},
		},
		eval: evalSettings{Crop: "none", Resize: "resize", PostProcess: true},
	}
	if _, err := c.ModelName("resnet"); err != nil {
		return nil, err
	}
	c.Preset("data.normalize=unit augment.recipe=depth train.batch=4 optim.name=adam optim.lr=2e-4 predict.tile=[16384]")
	if err := cmp.Or(c.ClaimModel(&s.model), c.ClaimLoss(&s.loss), c.ClaimEval(&s.eval)); err != nil {
		return nil, err
	}
	switch k := c.Data.Intrinsics; {
	case s.model.MinDepth >= s.model.MaxDepth:
		return nil, c.Errorf("model.min_depth", "must be below model.max_depth")
	case s.eval.MaxDepth > 0 && s.eval.MinDepth >= s.eval.MaxDepth:
		return nil, c.Errorf("eval.min_depth", "must be below eval.max_depth")
	case c.Augment.Recipe != "depth":
		return nil, c.Errorf("augment.recipe", "must be depth for this task")
	case len(k) == 3:
		return nil, c.Errorf("data.intrinsics", "must be [f], [fx, fy] or [fx, fy, cx, cy], in pixels of the files")
	case len(k) > 0 && slices.Min(k[:min(len(k), 2)]) < camera.LeastFocal:
		return nil, c.Errorf("data.intrinsics", "has a focal length too short to be in pixels: multiply fx and cx by the files' width, and fy and cy by their height")
	}
	return s, nil
}

// Refine implements [tasks.Refiner]. Which fields a sample needs depends on the losses, which depend on the data.
func (s *setup) Refine(schema *dataset.Schema) {
	truth := schema.Fields[1]
	truth.Optional = true
	schema.Fields = []dataset.Field{
		dataset.Images, truth, dataset.Mask,
		{Name: previous, Input: true, Optional: true, Neighbour: true}, {Name: next, Input: true, Optional: true, Neighbour: true},
	}
	if s.Data.Baseline > 0 {
		schema.Fields = append(schema.Fields, dataset.Field{Name: right, Optional: true})
	}
	schema.Bare, schema.KeepsMask, schema.Finish = true, true, s.finish
}

// decide learns from video where that is asked for, or where there is no depth, and else from depth.
func (s *setup) decide(entries []*dataset.Entry) {
	if s.decided || s.Settled {
		return
	}
	s.decided = true
	s.Suggest("loss.supervised.weight", map[bool]float64{true: 1}[slices.ContainsFunc(entries, hasDepth)])
	s.Suggest("loss.reprojection.weight", map[bool]float64{true: 1}[s.loss.Supervised.Weight == 0])
}

func hasDepth(e *dataset.Entry) bool { return e.Files[depth] != nil }

func (s *setup) fromVideo() bool { return s.loss.Reprojection.Weight > 0 }

// contexts names the frames that are warped onto the target.
func (s *setup) contexts() (names []string) {
	if s.fromVideo() && s.Data.Baseline > 0 {
		return []string{right}
	} else if s.fromVideo() {
		return []string{previous, next}
	}
	return nil
}

func (s *setup) learnsPoses() bool {
	return s.fromVideo() && s.Data.Baseline == 0 && s.model.Poses == "network"
}

// Plan implements [tasks.Setup]. Images shrink to about the area of KITTI's usual 192×640, or half that for few.
func (s *setup) Plan(sets *dataset.Sets) {
	const few, stride = 500, 32
	space, area := dataset.MedianSpace(&s.Data, sets.Entries()), 192.0*640
	if len(sets.Train.Entries) < few {
		area = 192 * 256
	}
	shrink, size := min(math.Sqrt(area/tensor.Volume(space)), 1), []int{}
	for _, side := range space[len(space)-2:] {
		size = append(size, max(int(math.Round(float64(side)*shrink/stride)), 2)*stride)
	}
	s.Suggest("data.size", size)
	s.Suggest("data.crop", s.Data.Size)
	s.Suggest("train.steps", max(20*len(sets.Train.Entries)/s.Train.Batch, 1500))
	s.planMetric(sets)
}

// planMetric finds something to pick the best weights by, if validation has no depths. Where
// no frames can be compared either, the loss is smoothness alone, which favours a flat picture.
func (s *setup) planMetric(sets *dataset.Sets) {
	if len(sets.Val) == 0 || slices.ContainsFunc(sets.Entries()[len(sets.Train.Entries):], hasDepth) {
		return
	}
	s.Suggest("validate.metric", "loss")
	for _, set := range sets.Val {
		if len(set.Entries) > 0 && !slices.ContainsFunc(set.Entries, func(e *dataset.Entry) bool { return e.Untrainable == "" }) {
			s.Suggest("validate.metric", "last")
			sets.Note("the samples in %s cannot pick the best weights, since %s", set.Name, set.Entries[0].Untrainable)
		}
	}
}

// Import implements [tasks.Importer]. A pose network is part of a model that learns from video.
func (s *setup) Import(tensors checkpoint.Tensors, warn tasks.Warn) {
	if len(tensors.Under(poseScope+".")) > 0 {
		if s.Suggest("loss.reprojection.weight", 1); !s.learnsPoses() {
			warn("the pose network is left out: it needs loss.reprojection.weight above 0, model.poses=network and no data.baseline")
		}
	}
	if s.Data.Size == nil {
		warn("data.size is not set, so images will not be resized: depths are only right at the size of training, such as data.size=[192,640]")
	}
}

// Task implements [tasks.Setup].
func (s *setup) Task() (*task.Task, error) {
	switch {
	case s.Data.Dims != 2:
		return nil, s.Errorf("data.dims", "is 3, but depth takes images")
	case !s.fromVideo() && s.loss.Supervised.Weight == 0:
		return nil, s.Errorf("loss", "needs a weight above 0 for supervised or reprojection")
	case len(s.Data.Size) > 0 && slices.Min(s.Data.Size) <= 32:
		return nil, s.Errorf("data.size", "must be over 32 on each side")
	}
	t := &task.Task{
		Inputs: []string{images}, Forward: s.forward,
		Outputs:    map[string]data.Kind{depth: data.Depth, poseOf + previous: data.Pose, poseOf + next: data.Pose},
		Objectives: []task.Objective{{Loss: s.terms}},
		Metrics:    s.metrics(), Best: "abs_rel", Preview: preview,
	}
	if s.learnsPoses() {
		t.Optional = s.contexts()
	}
	if s.learnsPoses() && s.loss.Supervised.Weight == 0 {
		t.Best = "abs_rel_gt" // video alone does not give the scale
	}
	return t, nil
}

// Prediction implements [tasks.Tuner].
func (s *setup) Prediction() predict.Options {
	options := predict.Options{KeepsSize: true}
	if s.eval.PostProcess || s.Predict.Flip || s.Validate.Flip {
		options.Merge = postProcess
	}
	return options
}

func (s *setup) forward(scope nn.Scope, inputs task.Nodes) task.Nodes {
	depths := s.model.Apply(scope.In("depth"), inputs[images])
	outputs := task.Nodes{depth: depths[0]}
	for i := 1; scope.Training() && i < len(depths); i++ {
		outputs[coarser+strconv.Itoa(i)] = depths[i]
	}
	motion := func(earlier, later string) graph.Node {
		return photometric.Pose(network.PoseNet{Encoder: s.model.PoseEncoder}.Apply(scope.In(poseScope), inputs[earlier], inputs[later]))
	}
	if inputs[previous].Present() {
		outputs[poseOf+previous] = photometric.Inverse(motion(previous, images))
	}
	if inputs[next].Present() {
		outputs[poseOf+next] = motion(images, next)
	}
	return outputs
}

func (s *setup) terms(p task.Pass) (terms []task.Term) {
	depths, mask := []graph.Node{p.Outputs[depth]}, p.Batch[dataset.Mask.Name]
	for p.Outputs[coarser+strconv.Itoa(len(depths))].Present() {
		depths = append(depths, p.Outputs[coarser+strconv.Itoa(len(depths))])
	}
	if mask.Present() {
		mask = graph.Less(mask.Scalar(0), mask)
	}
	clean := func(name string) graph.Node { return either(p.Batch[name+loader.Clean], p.Batch[name]) }
	if truth := p.Batch[depth]; truth.Present() && s.loss.Supervised.Weight > 0 {
		terms = append(terms, s.loss.Supervised.Term(depths, truth, mask))
	}
	frames := photometric.Frames{Target: clean(images), Intrinsics: p.Batch[intrinsics], Mask: mask}
	for _, name := range s.contexts() {
		if pose := either(p.Outputs[poseOf+name], p.Batch[poseOf+name]); pose.Present() && clean(name).Present() && frames.Intrinsics.Present() {
			frames.Contexts, frames.Poses = append(frames.Contexts, clean(name)), append(frames.Poses, pose)
		}
	}
	if frames.Contexts != nil {
		term, _ := s.loss.Reprojection.Term(p.Scope.In("automask"), depths, frames)
		terms = append(terms, term)
	}
	return append(terms, s.loss.Smoothness.Term(depths, clean(images)))
}

func either(first, second graph.Node) graph.Node {
	if first.Present() {
		return first
	}
	return second
}

// Augmentation implements [tasks.Setup]. It gives every sample the fields that the losses use, and no others.
func (s *setup) Augmentation(sets *dataset.Sets) (loader.Transform, error) {
	if err := s.checkMotion(sets); err != nil {
		return nil, err
	}
	frames := append([]string{images}, s.contexts()...)
	fillers, augment := map[string]data.Field{}, loader.Augmentation(s.Config, frames)
	if s.loss.Supervised.Weight > 0 {
		fillers[depth] = data.Field{Kind: data.Depth, Values: []float32{data.Depth.Unknown()}}
	}
	if slices.ContainsFunc(sets.Train.Entries, func(e *dataset.Entry) bool { return e.Files[dataset.Mask.Name] != nil }) {
		fillers[dataset.Mask.Name] = data.Field{Kind: data.Weights, Values: []float32{1}}
	}
	return func(sample data.Sample, r *rand.Rand) data.Sample {
		fields, space := map[string]data.Field{}, sample.Space()
		for name, f := range sample.Fields {
			if slices.Contains(frames, name) || s.fromVideo() && !f.Kind.OnGrid() || fillers[name].Values != nil {
				fields[name] = f
			}
		}
		for name, f := range fillers {
			if _, has := fields[name]; !has {
				fields[name] = data.Field{Kind: f.Kind, Shape: append(space, 1), Values: slices.Repeat(f.Values, ir.Size(space))}
			}
		}
		sample.Fields = fields
		return augment(sample, r)
	}, nil
}

// checkMotion refuses a video in which nothing changes, which the automask would leave out entirely.
func (s *setup) checkMotion(sets *dataset.Sets) error {
	const probes, still = 8, 0.004
	entries := sets.Train.Entries
	for i := 0; s.fromVideo() && i < probes; i++ {
		c, err := sets.Open(entries[i*len(entries)/probes], &s.Data)
		if err != nil {
			return err
		}
		frames, change := data.Resize(c.Sample(), []int{48, 64}).Fields, 0.0
		for k, v := range frames[images].Values {
			change += math.Abs(float64(v-frames[s.contexts()[0]].Values[k])) / float64(len(frames[images].Values))
		}
		if change > still {
			return nil
		}
		if i == probes-1 {
			return fault.Input("neighbouring frames, such as those at %s, hardly differ: depth needs a camera that moves, or a higher data.stride", c.Origin.Path)
		}
	}
	return nil
}
