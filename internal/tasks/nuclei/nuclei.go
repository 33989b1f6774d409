// Package nuclei finds each nucleus and its type, by the method of HoVer-Net and CellViT.
package nuclei

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/instances"
	"github.com/stipple-ml/stipple/internal/loader"
	"github.com/stipple-ml/stipple/internal/network"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/tensor"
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
	Name: "nuclei", Target: ids, Extras: []string{types}, Configure: configure, Demo: demo,
	Schema: dataset.Schema{
		Fields:  []dataset.Field{dataset.Images, {Name: ids, Kind: data.Instances}, {Name: types, Kind: data.Labels, Optional: true}, dataset.Mask},
		Layouts: []dataset.Layout{panNuke, scienceBowl}, Slides: true,
	},
}

type setup struct {
	*config.Config
	network tasks.Dense
	cellViT *network.CellViT
	loss    lossSettings
	eval    evalSettings
}

func configure(c *config.Config) (tasks.Setup, error) {
	s := &setup{Config: c, loss: lossSettings{Nucleus: 1, MSE: 2.5, MSGE: 8, Types: 1, Tissue: 0.1}}
	name, err := c.ModelName(append([]string{"unet", "resnet_unet", "cellvit"}, tasks.Models.Names()...)...)
	if err != nil {
		return nil, err
	}
	c.Preset("augment.flip=[x,y] augment.transpose=true augment.scale=0.25 augment.blur=1 augment.noise=0.1 predict.tile=[1024]")
	switch name {
	case "unet":
		s.network = &model.UNet{Widths: []int{16, 32, 64, 128}}
	case "resnet_unet":
		s.network = &model.ResNetUNet{Encoder: "resnet18", Widths: []int{128, 64, 48, 32, 16}}
		c.Preset("data.normalize=unit optim.lr=0.001")
	case "cellvit":
		s.cellViT = &network.CellViT{Width: 64, Encoder: model.ViT{Family: "vit256", Transformer: model.Transformer{Width: 384, Depth: 12, Heads: 6}, DropPath: 0.1}}
		c.Preset("data.normalize=unit data.crop=[256] predict.tile=[256] train.batch=16 optim.lr=3e-4 optim.betas=[0.85,0.95] optim.weight_decay=1e-4")
	default:
		s.network = tasks.Models.New(name)
	}
	if s.cellViT != nil {
		err = c.ClaimModel(s.cellViT)
	} else {
		err = c.ClaimModel(s.network)
	}
	if s.cellViT != nil && c.Model.Pretrained != "" {
		c.Suggest("optim.groups", []config.Group{{Params: []string{"encoder"}, Optimiser: config.Optimiser{Freeze: &config.Freeze{Until: &config.Interval{Amount: 20, Unit: config.Percent}}}}})
	}
	return s, cmp.Or(err, c.ClaimLoss(&s.loss), c.ClaimEval(&s.eval))
}

// Refine implements [tasks.Refiner].
func (s *setup) Refine(schema *dataset.Schema) {
	schema.Finish = func(_ *dataset.Finder, entries []*dataset.Entry, _ map[string]bool) {
		var names []string
		for _, e := range entries {
			if e.Tissue != "" && !slices.Contains(names, e.Tissue) {
				names = append(names, e.Tissue)
			}
		}
		if slices.Sort(names); len(names) > 1 && s.Data.Tissues == nil && !s.Settled {
			s.Suggest("data.tissues", names)
		}
		for _, e := range entries {
			if s.Data.Tissues != nil {
				e.Set(tissue, data.Values, []int{1}, float64(slices.Index(s.Data.Tissues, e.Tissue)))
			}
		}
		if entries[0].Classes != nil && !s.Settled {
			s.Suggest("data.classes", entries[0].Classes)
		}
	}
}

// Plan implements [tasks.Setup].
func (s *setup) Plan(sets *dataset.Sets) {
	const side, smallArea = 128, 250 // the pixels of a nucleus that is 18 across
	entries, objects, pixels := sets.Train.Entries, 0, 0
	for _, e := range entries {
		objects, pixels = objects+e.Objects, pixels+e.ObjectPixels
	}
	if pixels < smallArea*objects {
		s.Suggest("data.magnification", "20x")
	}
	if *s.Data.Channels == 3 {
		s.Preset("data.normalize=unit augment.stain=0.25 augment.saturation=0.1 augment.hue=0.03 augment.contrast=0.25 augment.brightness=0.3 augment.shading=0.1")
	}
	space := dataset.MedianSpace(&s.Data, entries)
	if s.cellViT == nil && len(space) == 2 {
		s.Suggest("data.crop", []int{min(space[0], side), min(space[1], side)})
	}
	if s.Data.Classes != nil || s.Data.Tissues != nil {
		s.Suggest("data.balance", 0.85)
	}
	steps := 40 * tensor.Volume(space) * float64(len(entries)) / tensor.Volume(s.Data.CropSpace()) / float64(s.Train.Batch)
	s.Suggest("train.steps", int(min(max(math.Round(steps/100), 15), 400))*100)
}

// Task implements [tasks.Setup].
func (s *setup) Task() (*task.Task, error) {
	if s.Data.Dims != 2 {
		return nil, s.Errorf("data.dims", "is 3, but nuclei takes images")
	}
	return &task.Task{
		Inputs: []string{images}, Forward: s.forward,
		Outputs: map[string]data.Kind{nucleus: data.Scores, hv: data.Directions, types: data.Scores, tissue: data.Values},
		Decode:  s.decode, Prepare: s.prepare,
		Objectives: []task.Objective{{Loss: s.loss.terms}},
		Metrics:    []task.Metric{s.quality()}, Best: "bpq", Preview: preview,
	}, nil
}

func (s *setup) forward(scope nn.Scope, inputs task.Nodes) task.Nodes {
	var y, tissues graph.Node
	n := len(s.Data.Classes)
	if s.cellViT != nil {
		y, tissues = s.cellViT.Apply(scope, inputs[images], n, len(s.Data.Tissues))
	} else {
		y = s.network.Apply(scope, inputs[images], 4+n)
	}
	outputs := task.Nodes{nucleus: graph.Slice(y, -1, 0, 2), hv: graph.Slice(y, -1, 2, 4)}
	if n > 0 {
		outputs[types] = graph.Slice(y, -1, 4, 4+n)
	}
	if tissues.Present() {
		outputs[tissue] = tissues
	}
	return outputs
}

func whole(f data.Field) []int32 {
	if f.Values == nil {
		return nil
	}
	values := make([]int32, len(f.Values))
	for i, v := range f.Values {
		values[i] = int32(max(v, 0))
	}
	return values
}

func instanceMap(s data.Sample) instances.Map {
	return instances.Map{Width: s.Fields[ids].Shape[1], IDs: whole(s.Fields[ids]), Types: whole(s.Fields[types])}
}

// prepare makes the targets. Types are 0 outside nuclei, and ignored within those that have none.
func (s *setup) prepare(sample data.Sample) data.Sample {
	truth, given := sample.Fields[ids], sample.Fields[types].Values
	inside, typed := data.Field{Kind: data.Labels, Shape: truth.Shape}, data.Field{Kind: data.Labels, Shape: truth.Shape}
	for i, id := range truth.Values {
		kind := min(id, 0)
		if id > 0 {
			if kind = data.Ignore; given != nil && given[i] > 0 {
				kind = given[i]
			}
		}
		inside.Values, typed.Values = append(inside.Values, min(id, 1)), append(typed.Values, kind)
	}
	distances := data.Field{Kind: data.Directions, Shape: append(truth.Space(), 2), Values: instanceMap(sample).HV()}
	sample.Fields = maps.Clone(sample.Fields)
	if sample.Fields[nucleus], sample.Fields[hv] = inside, distances; s.Data.Classes != nil {
		sample.Fields[types] = typed
	}
	return sample
}

// decode gives instances, the probability of a nucleus, and each pixel's likeliest type from 1.
func (s *setup) decode(outputs data.Sample) data.Sample {
	shape := append(outputs.Space(), 1)
	likely := data.Field{Shape: shape}
	for pair := range slices.Chunk(outputs.Fields[nucleus].Values, 2) {
		likely.Values = append(likely.Values, pair[1])
	}
	splitter := map[string]instances.Splitter{"40x": instances.At40x, "20x": instances.At20x}[s.Data.Magnification]
	if s.Predict.Watershed == "published" {
		splitter.Slopes, splitter.KeepUnmarked = [2]float32{}, false
	}
	found := data.Field{Kind: data.Instances, Shape: shape}
	for _, id := range splitter.Split(likely.Values, outputs.Fields[hv].Values, shape[1]) {
		found.Values = append(found.Values, float32(id))
	}
	fields := map[string]data.Field{ids: found, nucleus: likely}
	if f, ok := outputs.Fields[types]; ok {
		kinds := data.Field{Kind: data.Labels, Shape: shape}
		for pixel := range slices.Chunk(f.Values, f.Channels()) {
			kinds.Values = append(kinds.Values, float32(1+slices.Index(pixel[1:], slices.Max(pixel[1:]))))
		}
		fields[types] = kinds
	}
	if f, ok := outputs.Fields[tissue]; ok {
		fields[tissue] = data.Field{Kind: data.Values, Shape: []int{1}, Values: []float32{float32(slices.Index(f.Values, slices.Max(f.Values)))}}
	}
	outputs.Fields = fields
	return outputs
}

// Augmentation implements [tasks.Setup]. It also weighs the samples.
func (s *setup) Augmentation(sets *dataset.Sets) (loader.Transform, error) {
	if !slices.ContainsFunc(sets.Train.Entries, func(e *dataset.Entry) bool { return e.Objects > 0 }) {
		return nil, fault.Input("no file of instances, such as that for %s, has any nucleus: there is nothing to learn", sets.File(sets.Train.Entries[0]))
	}
	if s.Data.Balance > 0 {
		for i, weight := range balance(&s.Data, sets.Train.Entries) {
			sets.Weights[i] *= weight
		}
	}
	return loader.Augmentation(s.Config, []string{images}), nil
}

// balance favours samples of rare tissues, and those with rare types, as CellViT does.
func balance(d *config.Data, entries []*dataset.Entry) []float64 {
	gamma, n := d.Balance, float64(len(entries))
	_, having := dataset.ClassPixels(d, entries)
	ofTissue, total := map[string]float64{}, 0.0
	for _, e := range entries {
		ofTissue[e.Tissue]++
	}
	for class := 1; class < len(having); class++ {
		total += float64(having[class])
	}
	byTissue, byType, least := make([]float64, len(entries)), make([]float64, len(entries)), math.Inf(1)
	for i, e := range entries {
		byTissue[i], byType[i] = n/(gamma*ofTissue[e.Tissue]+(1-gamma)*n), (1-gamma)*float64(min(e.Objects, 1))
		_, has := dataset.ClassPixels(d, entries[i:i+1])
		for class := 1; class < len(has); class++ {
			if has[class] > 0 {
				byType[i] += gamma * total / (gamma*float64(having[class]) + (1-gamma)*total)
			}
		}
		if byType[i] > 0 {
			least = min(least, byType[i])
		}
	}
	weights, mostTissue, mostType := make([]float64, len(entries)), slices.Max(byTissue), slices.Max(byType)
	for i := range weights {
		if weights[i] = byTissue[i] / mostTissue; mostType > 0 {
			weights[i] += max(byType[i], least) / mostType
		}
	}
	return weights
}
