package nuclei

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/survey"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/tasks"
)

// addTissues gives each entry the class of its tissue, and suggests the names of the tissues and of the types.
func (s *setup) addTissues(_ *dataset.Listing, entries []*dataset.Entry, _ map[string]bool) {
	var names []string
	for _, e := range entries {
		if e.Columns[tissue] != "" && !slices.Contains(names, e.Columns[tissue]) {
			names = append(names, e.Columns[tissue])
		}
	}
	slices.Sort(names)
	if len(names) > 1 && s.data.Tissues == nil && !s.Final {
		s.Suggest("data.tissues", names)
	}
	for _, e := range entries {
		if s.data.Tissues != nil {
			e.SetConstant(tissue, data.Values, []int{1}, float64(slices.Index(s.data.Tissues, e.Columns[tissue])))
		}
	}
	if entries[0].Classes != nil && !s.Final {
		s.Suggest("data.classes", entries[0].Classes)
	}
}

// Plan implements [tasks.Setup].
func (s *setup) Plan(sets *dataset.Sets) {
	const (
		side      = 128
		smallArea = 250 // the pixels of a nucleus that is 18 across
		passes    = 40  // over all training pixels
	)
	entries, objects, pixels := sets.Train.Entries, 0, 0
	for _, e := range entries {
		objects, pixels = objects+e.Interior, pixels+e.InteriorPixels
	}
	s.planDiameter(entries)
	if rescale := s.data.Rescale; rescale > 0 {
		objects, pixels = 1, int(math.Pi/4*rescale*rescale)
	}
	if pixels < smallArea*objects {
		s.Suggest("data.magnification", "20x")
	}
	if mean := pixels / max(objects, 1); s.Adopted("data.magnification") && objects > 0 &&
		(s.data.Magnification == "40x" && mean < smallArea/2 || s.data.Magnification == "20x" && mean > 2*smallArea) {
		sets.Note("data.magnification=%s is the source model's, but these nuclei have a mean area of %d pixels: "+
			"set it if the images have another magnification", s.data.Magnification, mean)
	}
	s.planIntensities(entries)
	space := survey.MedianSpace(&s.Data, entries)
	if s.cellViT == nil && len(space) == 2 {
		s.Suggest("data.crop", []int{min(space[0], side), min(space[1], side)})
	}
	if s.Data.Classes != nil || s.data.Tissues != nil {
		s.Suggest("data.balance", 0.85)
	}
	if s.Preset != "quick" {
		s.planPreset(space)
	}
	if encoder := tasks.EncoderOf(s.Config); encoder != nil {
		tasks.PlanFineTuning(s.Config, encoder)
	}
	steps := passes * tensor.Volume(space) * float64(len(entries)) / tensor.Volume(s.Data.CropSpace()) / float64(s.Train.Batch)
	tasks.SuggestSteps(s.Config, steps, tasks.ByPreset(s.Config, 1500, 4000, 10000), 40000)
}

// planDiameter records the size of the nuclei, to which other images can then be resized.
func (s *setup) planDiameter(entries []*dataset.Entry) {
	var diameters []float64
	for _, e := range entries {
		if e.Diameter > 0 {
			diameters = append(diameters, survey.Rounded(s.diameterSeen(e)))
		}
	}
	slices.Sort(diameters)
	if n := len(diameters); s.data.Rescale > 0 {
		s.Suggest("data.diameter", s.data.Rescale)
	} else if odd := n / 50; n > 0 {
		s.Suggest("data.diameter", diameters[n/2])
		s.Suggest("data.diameter_range", []float64{diameters[odd], diameters[n-1-odd]})
	}
}

// planIntensities leaves stained tissue as it is, since its colours mean something. Beyond the quick preset, other images get what makes a model
// hold on any camera: percentiles, empty fields and hot pixels.
func (s *setup) planIntensities(entries []*dataset.Entry) {
	if *s.Data.Channels == 3 && isStained(entries) && s.Data.Normalize != "percentile" {
		s.SuggestAll("data.normalize=unit augment.stain=0.25")
	} else if s.Data.Normalize == "zscore" && s.Model.Weights() == "" && s.Preset != "quick" {
		s.Suggest("data.normalize", "percentile")
	}
	if *s.Data.Channels == 3 && isStained(entries) {
		s.SuggestAll("augment.saturation=0.1 augment.hue=0.03")
	}
	if s.Data.Normalize == "percentile" {
		s.SuggestAll("augment.empty=0.03 augment.hot_pixels=0.15 augment.brightness=0.4 augment.shading=0.2")
	} else if *s.Data.Channels == 3 {
		s.SuggestAll("augment.contrast=0.25 augment.brightness=0.3 augment.shading=0.1")
	}
}

// isStained reports whether most samples are pictures in colour.
func isStained(entries []*dataset.Entry) bool {
	coloured := 0
	for _, e := range entries {
		if len(e.Images) > 0 && e.Images[0].TrueColour && !e.Images[0].Grey {
			coloured++
		}
	}
	return 2*coloured > len(entries)
}

// planPreset is laid over the quick plan. Pretrained encoders are left out: on stained tissue, they were no better in the same time.
func (s *setup) planPreset(space []int) {
	const smallCrop = 96      // more updates are worth more than context
	s.Suggest("loss.msge", 1) // at the published weight it is most of the loss, and the types are slow to be learnt
	if s.Preset == "best" {
		s.SuggestAll("augment.rotate=45 augment.shear=0.15 predict.flip=true predict.flip_axes=[x,y]")
	}
	if s.Model.Name() != "unet" || s.Model.Weights() != "" || s.Train.FineTune != "" {
		return
	}
	if s.HasGPU {
		s.SuggestAll("model.widths=[64,128,256,512] train.batch=16")
		return
	}
	s.Suggest("model.widths", tasks.ByPreset(s.Config, nil, []int{24, 48, 96, 128}, []int{32, 64, 128, 192}))
	if len(space) == 2 {
		s.Suggest("data.crop", []int{min(space[0], smallCrop), min(space[1], smallCrop)})
	}
}

// samplingWeights favours samples of rare tissues, and those with rare types, as CellViT does.
func samplingWeights(gamma float64, d *config.Data, entries []*dataset.Entry) []float64 {
	n := float64(len(entries))
	_, having := survey.ClassPixels(d, entries)
	ofTissue, total := map[string]float64{}, 0.0
	for _, e := range entries {
		ofTissue[e.Columns[tissue]]++
	}
	for class := 1; class < len(having); class++ {
		total += float64(having[class])
	}
	byTissue := make([]float64, len(entries))
	byType := make([]float64, len(entries))
	least := math.Inf(1)
	for i, e := range entries {
		byTissue[i] = n / (gamma*ofTissue[e.Columns[tissue]] + (1-gamma)*n)
		byType[i] = (1 - gamma) * float64(min(e.Instances, 1))
		_, has := survey.ClassPixels(d, entries[i:i+1])
		for class := 1; class < len(has); class++ {
			if has[class] > 0 {
				byType[i] += gamma * total / (gamma*float64(having[class]) + (1-gamma)*total)
			}
		}
		if byType[i] > 0 {
			least = min(least, byType[i])
		}
	}
	weights := make([]float64, len(entries))
	mostTissue := slices.Max(byTissue)
	mostType := slices.Max(byType)
	for i := range weights {
		weights[i] = byTissue[i] / mostTissue
		if mostType > 0 {
			weights[i] += max(byType[i], least) / mostType
		}
	}
	return weights
}
