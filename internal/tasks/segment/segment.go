// Package segment is semantic segmentation: one class for each pixel.
package segment

import (
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/augment"
	"github.com/stipple-ml/stipple/internal/dataset/find"
	"github.com/stipple-ml/stipple/internal/dataset/loader"
	"github.com/stipple-ml/stipple/internal/nets"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/model"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// The fields and outputs.
const (
	images  = "images"
	labels  = "labels"
	scores  = "scores"
	entropy = "entropy"
)

// Kind describes the task.
var Kind = tasks.Kind{
	Name: "segment",
	Schema: dataset.Schema{Fields: []dataset.Field{
		dataset.Images, {Name: labels, Kind: data.Labels, Aliases: dataset.LabelFolders, Fallbacks: []string{dataset.Mask.Name}}, dataset.Weights, dataset.Mask,
	}, Annotations: true, Layouts: []dataset.Layout{totalSegmentator}},
	Target:     labels,
	Configure:  configure,
	Demo:       demo,
	Subfolders: []string{probabilities, entropy},
	Objects:    &regionKind,
	Workloads:  workloads,
}

// totalSegmentator is the layout of its CT and MRI data sets, which have a mask for each structure.
var totalSegmentator = find.Rules(
	find.Rule{First: "*/ct.nii.gz", ID: "{1}", Files: map[string]string{labels: "{1}/segmentations"}},
	find.Rule{First: "*/mri.nii.gz", ID: "{1}", Files: map[string]string{labels: "{1}/segmentations"}},
)

type setup struct {
	*config.Config
	loss    lossSettings
	predict predictSettings
	eval    evalSettings
}

const dynUNet = "dynunet"

func configure(c *config.Config) (tasks.Setup, error) {
	s := &setup{Config: c, loss: lossSettings{CE: 1, Dice: 1, DiceOver: "batch"}, predict: predictSettings{Format: "auto", Average: "probabilities"}, eval: evalSettings{Tolerance: 1}}
	name, network, err := tasks.ChooseModel(c, "unet", "resnet_unet", "quicknat", tasks.EncoderDecoder, dynUNet)
	if err != nil {
		return nil, err
	}
	planned := map[string]tasks.Dense{
		tasks.EncoderDecoder: tasks.NewEncoderDecoder(), dynUNet: &nets.DynUNet{Widths: []int{16, 32, 64, 128}, Norm: "batch"},
	}
	for name, network := range planned {
		c.OfferModel(name, network)
	}
	switch name {
	case tasks.EncoderDecoder, dynUNet:
		network = planned[name]
	case "unet":
		network = &model.UNet{Widths: []int{16, 32, 64, 128}}
	case "resnet_unet":
		network = &model.ResNetUNet{Encoder: "resnet18", Widths: []int{128, 64, 32, 16}}
		c.Suggest("data.normalize", "unit")
		c.Suggest("optim.lr", 1e-3)
	case "quicknat":
		network = &nets.QuickNAT{Filters: 64, Kernel: 5, SE: "scse", Dropout: 0.2}
		c.Suggest("data.normalize", "minmax")
		c.Suggest("optim.lr", 1e-3)
	}
	c.Use("augment", "data.regions", "predict.measure", "predict.rois")
	if err := c.Claim(config.Claims{Model: network, Loss: &s.loss, Predict: &s.predict, Eval: &s.eval}); err != nil {
		return nil, err
	}
	if s.loss.CE == 0 && s.loss.Dice == 0 {
		return nil, c.Errorf("loss", "needs a weight above 0 for ce or dice")
	}
	if q, ok := network.(*nets.QuickNAT); ok && q.Kernel%2 == 0 {
		return nil, c.Errorf("model.kernel", "must be odd, not %d", q.Kernel)
	}
	return s, nil
}

// is reports whether the network is a built-in one of some name, which a registered one may have too.
func (s *setup) is(name string) bool {
	return s.Model.Name() == name && !slices.Contains(tasks.Models.Names(), name)
}

// Hooks implements [tasks.Setup].
func (s *setup) Hooks() tasks.Hooks {
	return tasks.Hooks{
		BeforeTraining: s.diagnosis, OnCheckingKeys: s.dependencies, PlannedWeights: s.plannedWeights,
		BeforeListing: s.beforeListing, BeforePredicting: s.beforePredicting, OnCrossValidation: s.tuner, OnViewing: view,
	}
}

func (s *setup) dependencies() []config.Dependency {
	return []config.Dependency{
		config.Needs(s.loss.Dice > 0, "loss.dice", "loss.dice is 0", "loss.dice_over"),
		config.Needs(s.loss.CE > 0, "loss.ce", "it weighs the cross-entropy, and loss.ce is 0", "loss.balance", "loss.class_weights", "loss.edge"),
	}
}

// Task implements [tasks.Setup].
func (s *setup) Task() (*task.Task, error) {
	classes := s.Data.Classes
	switch weights := s.loss.ClassWeights; {
	case classes == nil:
		return nil, s.Errorf("data.classes", "is not set: give their number or names, or a data.class_table")
	case weights != nil && len(weights) != len(classes):
		return nil, s.Errorf("loss.class_weights", "has %d values, but there are %d classes", len(weights), len(classes))
	case (s.is("quicknat") || s.is("resnet_unet") || s.is(tasks.EncoderDecoder)) && s.Data.NetworkDims() == 3:
		return nil, s.Errorf("model.name", "is %s, which takes slices of volumes: set data.views, such as [axial]", s.Model.Name())
	}
	by := schemeOf(&s.Data)
	if err := by.check(s.Config); err != nil {
		return nil, err
	}
	if _, err := s.rules(); err != nil {
		return nil, err
	}
	channels, kind := by.channels()
	return &task.Task{
		Inputs: []string{images},
		Forward: func(scope nn.Scope, inputs task.Nodes) task.Nodes {
			if m := tasks.ImportedOf(s.Config); m != nil && m.Channels() == 1 && channels == 2 && kind == data.Scores {
				return tasks.RunNetwork(tasks.Network(s.Config), scope, 1, binaryHead, inputs[images])
			}
			return tasks.RunNetwork(tasks.Network(s.Config), scope, channels, func(y graph.Node) task.Nodes { return task.Nodes{scores: y} }, inputs[images])
		},
		Outputs:    map[string]data.Kind{scores: kind},
		Decode:     s.decode,
		Pointwise:  true,
		Objectives: []task.Objective{{Loss: func(p task.Pass) []task.Term { return s.loss.terms(p, by, s.Data.NetworkDims()) }}},
		Metrics:    []task.Metric{diceAndIoU(by)},
		Best:       "dice",
		Preview:    s.preview,
	}, nil
}

// binaryHead takes one logit, as for a sigmoid, which is a softmax against 0.
func binaryHead(y graph.Node) task.Nodes {
	return task.Nodes{scores: graph.Concat(-1, graph.Broadcast(y.Scalar(0), y.Shape()...), y)}
}

// Augmentation implements [tasks.Setup].
func (s *setup) Augmentation(*dataset.Sets) (loader.Transform, error) {
	return augment.Standard(s.Config, []string{images}), nil
}
