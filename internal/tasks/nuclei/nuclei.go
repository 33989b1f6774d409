// Package nuclei finds each nucleus and its type, by the method of HoVer-Net and CellViT.
package nuclei

import (
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/loader"
	"github.com/stipple-ml/stipple/internal/nets"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train/predict"
	"github.com/stipple-ml/stipple/model"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// The fields and outputs.
const (
	images  = "images"
	ids     = "instances"
	types   = "types"
	tissue  = "tissue"
	nucleus = "nucleus"
	hv      = "hv"
)

// Kind describes the task.
var Kind = tasks.Kind{
	Name: "nuclei", Target: ids, Extras: []string{types}, Subfolders: []string{types}, Objects: &cellKind,
	Recognise: recognise, Configure: configure, Demo: demo, Workloads: workloads,
	Schema: dataset.Schema{
		Fields: []dataset.Field{
			dataset.Images,
			{Name: ids, Kind: data.Instances, Fallbacks: append(slices.Clone(dataset.LabelFolders), dataset.Mask.Name)},
			{Name: types, Kind: data.Labels, Optional: true}, dataset.Mask,
		},
		Layouts: []dataset.Layout{panNuke, scienceBowl}, Slides: true, Stacks: true, Annotations: true,
	},
}

// dataSettings are the task's own keys in the section data.
type dataSettings struct {
	// For [nuclei](nuclei.md).
	Tissues       []string `key:"tissues" plan:"" traits:"stored fixed inferred"`
	Balance       float64  `key:"balance" min:"0" max:"1" plan:"" traits:"training"`
	Magnification string   `key:"magnification" oneof:"40x 20x" plan:"" traits:"stored overridable fine-tune"`
	// For nuclei: the [diameter](nuclei.md#the-size-of-nuclei) in pixels of the median one that the network saw in training; and the least
	// and greatest among its images.
	Diameter      float64   `key:"diameter" min:"0" max:"1e4" plan:"" traits:"stored overridable inferred"`
	DiameterRange []float64 `key:"diameter_range" min:"0" items:"2 2" plan:"" traits:"stored overridable inferred"`
	// For nuclei: resize each training image so that its median nucleus has this diameter. 0 leaves them as they are.
	Rescale float64 `key:"rescale" min:"0" max:"1000" traits:"stored fixed fine-tune"`
}

// predictSettings are its own keys in the section predict.
type predictSettings struct {
	// For [nuclei](nuclei.md#results).
	Region    int    `key:"region" min:"128" max:"16384"`
	Watershed string `key:"watershed" oneof:"fixed published"`
	// The probability above which a pixel is in a nucleus.
	Threshold float64 `key:"threshold" above:"0" below:"1"`
	// The [diameter](nuclei.md#the-size-of-nuclei) of the images' median nucleus, in their pixels. 0 goes by calibration, or estimates it.
	Diameter float64 `key:"diameter" min:"0" max:"1e4"`
	// false takes every image at the size that it has.
	Rescale bool `key:"rescale"`
	// Drop the cells of fewer or more pixels than this, or voxels in a stack. 0 is no limit.
	MinSize int `key:"min_size" min:"0"`
	MaxSize int `key:"max_size" min:"0"`
	// Drop the cells that touch the image's edge.
	DropEdge bool `key:"drop_edge"`
	// In a [stack](nuclei.md#stacks-and-time-series), the share of the smaller of two cells in adjacent slices that the other must cover to be one with it.
	Join float64 `key:"join" min:"0" max:"1"`
	// The contrast below which a region of a slide is skipped. 0 skips none.
	Blank float64 `key:"blank" min:"0"`
	// Also write [COCO JSON](annotations.md#writing-coco).
	COCO bool `key:"coco"`
}

type setup struct {
	*config.Config
	data    dataSettings
	augment augmentSettings
	predict predictSettings
	cellViT *nets.CellViT
	loss    lossSettings
	eval    evalSettings
}

func configure(c *config.Config) (tasks.Setup, error) {
	name, network, err := tasks.ChooseModel(c, "unet", "resnet_unet", "cellvit", tasks.EncoderDecoder)
	if err != nil {
		return nil, err
	}
	s := &setup{
		Config: c, data: dataSettings{Magnification: "40x"},
		loss:    lossSettings{Nucleus: 1, MSE: 2.5, MSGE: 8, Types: 1, Tissue: 0.1},
		predict: predictSettings{Region: 1024, Watershed: "fixed", Blank: 0.06, Threshold: 0.5, Rescale: true, Join: 0.5},
	}
	c.Use("augment", "predict.measure", "predict.ring", "predict.rois")
	c.SuggestAll("augment.flip=[x,y] augment.transpose=true augment.scale=0.25 augment.blur=1 augment.noise=0.1 predict.tile=[1024]")
	pretrained := tasks.NewEncoderDecoder()
	c.OfferModel(tasks.EncoderDecoder, pretrained)
	switch name {
	case tasks.EncoderDecoder:
		network = pretrained
	case "unet":
		network = &model.UNet{Widths: []int{16, 32, 64, 128}}
	case "resnet_unet":
		network = &model.ResNetUNet{Encoder: "resnet18", Widths: []int{128, 64, 48, 32, 16}}
		c.SuggestAll("data.normalize=unit optim.lr=0.001")
	case "cellvit":
		s.cellViT = presetCellViT(c)
	}
	claims := config.Claims{Data: &s.data, Augment: &s.augment, Model: network, Loss: &s.loss, Predict: &s.predict, Eval: &s.eval}
	if s.cellViT != nil {
		claims.Model = s.cellViT
	}
	return s, c.Claim(claims)
}

// Hooks implements [tasks.Setup].
func (s *setup) Hooks() tasks.Hooks {
	return tasks.Hooks{
		BeforeListing:  func(schema *dataset.Schema) { schema.AfterListing = s.addTissues },
		BeforeTraining: s.diagnosis, OnCheckingKeys: s.dependencies, OnBenchSample: addBenchTissue, OnViewing: s.view,
		PlannedWeights:   func([]*dataset.Entry) string { return "" },
		BeforePredicting: func(o *predict.Options) { o.Conduct = s.conduct },
		OnFineTune:       func() map[string][]string { return map[string][]string{"data.tissues": s.data.Tissues} },
	}
}

func (s *setup) dependencies() []config.Dependency {
	return []config.Dependency{
		config.Needs(s.cellViT != nil, "model.name", "only cellvit predicts the tissue", "loss.tissue"),
		config.Needs(s.data.Tissues != nil, "", "the samples have no tissues", "loss.tissue"),
		config.Needs(s.Data.Classes != nil, "", "the samples have no types", "loss.types"),
		config.Needs(s.predict.Rescale, "predict.rescale", "predict.rescale is false", "predict.diameter"),
		config.Needs(s.Data.Size == nil, "data.size", "data.size takes its place", "predict.diameter", "predict.rescale", "data.rescale"),
		config.Needs(s.data.Diameter > 0 || !s.Final, "data.diameter",
			"the model does not record the diameter of the nuclei that it was trained on: give that as data.diameter", "predict.diameter"),
		{
			Keys: []string{"predict.max_size", "predict.min_size"}, Met: s.predict.MaxSize == 0 || s.predict.MinSize <= s.predict.MaxSize,
			On: "task", Problem: "leaves no cell, since predict.max_size is below predict.min_size",
		},
	}
}

// presetCellViT suggests the published recipe, in which a pretrained encoder starts frozen.
func presetCellViT(c *config.Config) *nets.CellViT {
	c.SuggestAll("data.normalize=unit data.crop=[256] predict.tile=[256] train.batch=16")
	c.SuggestAll("optim.lr=3e-4 optim.betas=[0.85,0.95] optim.weight_decay=1e-4")
	if c.Model.Weights() != "" {
		freeze := &config.Freeze{Until: &config.Interval{Amount: 20, Unit: config.Percent}}
		c.Suggest("optim.groups", []config.Group{{Params: []string{"encoder"}, Optimiser: config.Optimiser{Freeze: freeze}}})
	}
	size := model.Transformer{Width: 384, Depth: 12, Heads: 6}
	return &nets.CellViT{Width: 64, Encoder: model.ViT{Family: "vit256", Transformer: size, DropPath: 0.1}}
}

// Task implements [tasks.Setup].
func (s *setup) Task() (*task.Task, error) {
	if err := tasks.RequireImages(s.Config); err != nil {
		return nil, err
	}
	return &task.Task{
		Inputs: []string{images}, Forward: s.forward,
		Outputs: map[string]data.Kind{nucleus: data.Scores, hv: data.Directions, types: data.Scores, tissue: data.Values},
		Decode:  s.decode, Prepare: s.prepare,
		Objectives: []task.Objective{{Loss: s.loss.terms}},
		Metrics:    []task.Metric{s.panopticQuality()}, Best: "bpq", Preview: s.preview,
	}, nil
}

func (s *setup) forward(scope nn.Scope, inputs task.Nodes) task.Nodes {
	n := len(s.Data.Classes)
	head := func(y graph.Node) task.Nodes {
		outputs := task.Nodes{nucleus: graph.Slice(y, -1, 0, 2), hv: graph.Slice(y, -1, 2, 4)}
		if n > 0 {
			outputs[types] = graph.Slice(y, -1, 4, 4+n)
		}
		return outputs
	}
	if s.cellViT == nil {
		return tasks.RunNetwork(tasks.Network(s.Config), scope, 4+n, head, inputs[images])
	}
	y, tissues := s.cellViT.Apply(scope, inputs[images], n, len(s.data.Tissues))
	outputs := head(y)
	if tissues.Present() {
		outputs[tissue] = tissues
	}
	return outputs
}

// Augmentation implements [tasks.Setup]. It also weighs the samples.
func (s *setup) Augmentation(sets *dataset.Sets) (loader.Transform, error) {
	if !slices.ContainsFunc(sets.Train.Entries, func(e *dataset.Entry) bool { return e.Instances > 0 }) {
		return nil, fault.Input("no file of instances, such as that for %s, has any nucleus: there is nothing to learn",
			sets.File(sets.Train.Entries[0]))
	}
	if s.data.Balance > 0 {
		for i, weight := range samplingWeights(s.data.Balance, &s.Data, sets.Train.Entries) {
			sets.Weights[i] *= weight
		}
	}
	return s.transform(sets.Train.Entries), nil
}
