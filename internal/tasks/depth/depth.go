// Package depth is monocular depth, learnt from true depths, from video, or from both.
package depth

import (
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/augment"
	"github.com/stipple-ml/stipple/internal/dataset/camera"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/nets"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/tasks/depth/photometric"
	"github.com/stipple-ml/stipple/internal/train/predict"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// The fields and outputs.
const (
	images        = "images"
	depth         = "depth"
	previous      = "previous"
	next          = "next"
	right         = "right"
	intrinsics    = "intrinsics"
	poseOf        = "pose " // and a context's name
	scalePrefix   = "scale "
	postProcessed = "processed" // depth, joined with that of the mirror image
)

// Kind describes the task.
var Kind = tasks.Kind{
	Name: "depth", Target: depth, Configure: configure, Demo: demo, Workloads: workloads,
	Subfolders: []string{"clouds", "paths"}, Unlabelled: "task=depth (as the frames of a video)",
	Schema: dataset.Schema{
		Fields: []dataset.Field{dataset.Images, {Name: depth, Kind: data.Depth, AnySize: true, Aliases: []string{"depths"}}},
		Marker: intrinsicsFile, Layouts: []dataset.Layout{kitti, nyu, tum},
	},
}

// dataSettings are the task's own keys in the section data.
type dataSettings struct {
	// [Cameras and neighbouring frames](depth.md#video).
	Intrinsics []float64 `key:"intrinsics" items:"1 6" traits:"overridable"`
	Stride     int       `key:"stride" min:"1" max:"1000" traits:"training"`
	Baseline   float64   `key:"baseline" min:"0" traits:"stored"`
}

type modelSettings struct {
	nets.DepthNet
	poseSettings
}

type setup struct {
	*config.Config
	data    dataSettings
	augment augmentSettings
	model   modelSettings
	loss    lossSettings
	eval    evalSettings

	lossesChosen bool // which losses the data is for
	clips        clips

	pose *tasks.Export // in place of the built-in pose network
}

func configure(c *config.Config) (tasks.Setup, error) {
	s := &setup{
		Config: c, data: dataSettings{Stride: 1}, augment: augmentSettings{augment.Recipe{Jitter: true}, 0.5},
		model: modelSettings{nets.DepthNet{Encoder: "resnet18", MinDepth: 0.1, MaxDepth: 100}, poseSettings{Poses: "network", PoseEncoder: "resnet18", Intrinsics: "known"}},
		loss: lossSettings{
			photometric.Supervised{Weighting: photometric.Weighting{Weight: 1, Decay: 0.5}, Name: "silog"},
			photometric.Reprojection{Weighting: photometric.Weighting{Decay: 1}, SSIM: 0.85, Automask: true},
			photometric.Smoothness{Weighting: photometric.Weighting{Weight: 1e-4, Decay: 0.5}},
		},
		eval: evalSettings{Crop: "none", Resize: "resize", PostProcess: true},
	}
	name, external, err := tasks.ChooseModel(c, "resnet", tasks.EncoderDecoder)
	if err != nil {
		return nil, err
	}
	settings := s.modelSection(name, external)
	c.SuggestAll("data.normalize=unit augment.recipe=depth train.batch=4 optim.name=adam optim.lr=2e-4 predict.tile=[16384]")
	c.Use("augment.flip", "augment.scale")
	if c.Given("model.pose_file") {
		c.Suggest("model.poses", importedPoses)
	}
	if err := c.Claim(config.Claims{Data: &s.data, Augment: &s.augment, Model: settings, Loss: &s.loss, Eval: &s.eval}); err != nil {
		return nil, err
	}
	_, m := s.network()
	if m.Poses == importedPoses {
		s.pose = &tasks.Export{Key: "model.pose_file", File: m.PoseFile, Scope: poseScope}
	}
	switch k := s.data.Intrinsics; {
	case m.MinDepth >= m.MaxDepth:
		return nil, c.Errorf("model.min_depth", "must be below model.max_depth")
	case s.eval.MaxDepth > 0 && s.eval.MinDepth >= s.eval.MaxDepth:
		return nil, c.Errorf("eval.min_depth", "must be below eval.max_depth")
	case len(k) == 3 || len(k) == 5 || len(k) == 6 && (min(k[4], k[5]) < 1 || max(k[4], k[5]) > 1<<20):
		return nil, c.Errorf("data.intrinsics", "must be [f], [fx, fy] or [fx, fy, cx, cy], in pixels of the files; "+
			"or [fx, fy, cx, cy, width, height], in pixels of images of that size")
	case len(k) > 0 && slices.Min(k[:min(len(k), 2)]) < camera.MinFocalLength:
		return nil, c.Errorf("data.intrinsics", "has a focal length too short to be in pixels: "+
			"multiply fx and cx by the files' width, and fy and cy by their height")
	}
	return s, s.augment.Check(c, "depth")
}

// Hooks implements [tasks.Setup].
func (s *setup) Hooks() tasks.Hooks {
	hooks := tasks.Hooks{
		BeforeListing: s.addFields, BeforeScoring: s.checkProtocol, BeforePredicting: s.adjustTiler, BeforeReturning: s.finalDepth,
		BeforeTraining: s.diagnosis, OnCheckingKeys: s.dependencies, OnImport: s.adoptPoseNetwork, OnBenchSample: addBenchCamera,
		PlannedWeights: s.plannedWeights, OnViewing: s.view,
	}
	if s.pose != nil {
		hooks.Exports = []*tasks.Export{s.pose}
	}
	return hooks
}

func (s *setup) dependencies() []config.Dependency {
	const video = "loss.reprojection.weight"
	return []config.Dependency{
		config.Needs(false, "task", "depth is only ever mirrored along x", "predict.flip_axes"),
		config.Needs(s.fromVideo(), video, video+" is 0", "loss.reprojection", "data.stride", "data.baseline", "model.intrinsics", "model.poses", "model.pose_encoder", "model.pose_file"),
		config.Needs(len(s.Augment.Flip) > 0, "augment.flip", "augment.flip is empty", "augment.flip_chance"),
		config.Needs(s.data.Baseline == 0, "data.baseline", "data.baseline pairs each image with its other view", "data.stride", "model.poses", "model.pose_encoder", "model.pose_file"),
		config.Needs(s.poses().Poses == "network", "model.poses", "model.poses is "+s.poses().Poses, "model.pose_encoder"),
		config.Needs(s.poses().Poses == importedPoses, "model.poses", "model.poses is "+s.poses().Poses, "model.pose_file"),
		config.Needs(s.loss.Supervised.Weight > 0, "loss.supervised.weight", "loss.supervised.weight is 0", "loss.supervised"),
		config.Needs(s.loss.Smoothness.Weight > 0, "loss.smoothness.weight", "loss.smoothness.weight is 0", "loss.smoothness"),
	}
}

// addFields makes all but the image optional. Which fields a sample needs depends on the losses, which depend on the data.
func (s *setup) addFields(schema *dataset.Schema) {
	truth := schema.Fields[1]
	truth.Optional = true
	schema.Fields = []dataset.Field{
		dataset.Images, truth, dataset.Mask,
		{Name: previous, Input: true, Optional: true, Neighbour: true},
		{Name: next, Input: true, Optional: true, Neighbour: true},
	}
	if s.data.Baseline > 0 {
		schema.Fields = append(schema.Fields, dataset.Field{Name: right, Optional: true})
	}
	schema.TakesPlainImages = true
	schema.KeepsMask = true
	schema.AfterListing = s.completeEntries
	schema.AfterSurvey = s.checkFrameSize
}

func (s *setup) fromVideo() bool { return s.loss.Reprojection.Weight > 0 }

// contexts names the frames that are warped onto the target.
func (s *setup) contexts() []string {
	switch {
	case !s.fromVideo():
		return nil
	case s.data.Baseline > 0:
		return []string{right}
	}
	return []string{previous, next}
}

func (s *setup) learnsPoses() bool {
	return s.fromVideo() && s.data.Baseline == 0 && s.poses().Poses != "known"
}

// adoptPoseNetwork keeps an imported pose network, which is part of a model that learns from video.
func (s *setup) adoptPoseNetwork(tensors checkpoint.Tensors, warn tasks.Warn) {
	if len(tensors.WithPrefix(poseScope+".")) > 0 {
		s.Suggest("loss.reprojection.weight", 1)
		if !s.learnsPoses() {
			warn("the pose network is left out: " +
				"it needs loss.reprojection.weight above 0, model.poses=network and no data.baseline")
		}
	}
	if s.Data.Size == nil {
		warn("data.size is not set, so images will not be resized: " +
			"depths are only right at the size of training, such as data.size=[192,640]")
	}
}

// Task implements [tasks.Setup].
func (s *setup) Task() (*task.Task, error) {
	if err := tasks.RequireImages(s.Config); err != nil {
		return nil, err
	}
	switch {
	case !s.fromVideo() && s.loss.Supervised.Weight == 0:
		return nil, s.Errorf("loss", "needs a weight above 0 for supervised or reprojection")
	case len(s.Data.Size) > 0 && slices.Min(s.Data.Size) <= 32:
		return nil, s.Errorf("data.size", "must be over 32 on each side")
	}
	if err := s.checkPoseNetwork(); err != nil {
		return nil, err
	}
	t := &task.Task{
		Inputs: []string{images}, Forward: s.forward,
		Outputs:    map[string]data.Kind{correctionOutput: data.Values, depth: data.Depth, poseOf + previous: data.Pose, poseOf + next: data.Pose},
		Objectives: []task.Objective{{Loss: s.terms}},
		Metrics:    s.metrics(), Best: "abs_rel", Preview: drawPreview,
	}
	if s.learnsPoses() {
		t.Optional = s.contexts()
	}
	switch supervised := s.loss.Supervised; {
	case supervised.Weight > 0 && supervised.Name == "ssi":
		t.Best = "abs_rel_ssi"
	case supervised.Weight > 0 && supervised.Name == "si", supervised.Weight == 0 && s.learnsPoses():
		t.Best = "abs_rel_gt" // the model does not learn the scale
	}
	return t, nil
}

func (s *setup) adjustTiler(options *predict.Options) {
	options.KeepsSize = true
	if s.eval.PostProcess || s.Predict.Flip || s.Validate.Flip {
		options.Merge = postProcess
	}
}

func (s *setup) forward(scope nn.Scope, inputs task.Nodes) task.Nodes {
	outputs := s.depths(scope, inputs[images])
	if s.learnsCamera() {
		outputs[correctionOutput] = cameraCorrection(scope, inputs[images].Dim(0))
	}
	motion := func(earlier, later string) graph.Node {
		return photometric.Pose(s.motion(scope.In(poseScope), inputs[earlier], inputs[later]))
	}
	if inputs[previous].Present() {
		outputs[poseOf+previous] = photometric.Inverse(motion(previous, images))
	}
	if inputs[next].Present() {
		outputs[poseOf+next] = motion(images, next)
	}
	return outputs
}

// postProcess averages inverse depths. Near each side it takes the prediction that does not have its disocclusions there.
func postProcess(plain, mirrored data.Sample) data.Sample {
	f := plain.Fields[depth]
	joined := data.Field{Kind: f.Kind, Shape: f.Shape, Values: make([]float32, len(f.Values))}
	width := f.Shape[1]
	ramp := func(x int) float32 { return 1 - min(max(20*(float32(x)/float32(max(width-1, 1))-0.05), 0), 1) }
	for i, z := range f.Values {
		p := 1 / z
		q := 1 / mirrored.Fields[depth].Values[i]
		left := ramp(i % width)
		right := ramp(width - 1 - i%width)
		joined.Values[i] = 1 / (left*q + right*p + (1-left-right)*(p+q)/2)
	}
	plain.Fields[postProcessed] = joined
	return plain
}
