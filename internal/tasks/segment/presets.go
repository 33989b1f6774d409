package segment

import (
	"math"
	"math/bits"
	"slices"

	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/survey"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/nets/encoders"
	"github.com/stipple-ml/stipple/internal/tasks"
)

// The functions here lay the presets over the quick plan, and return the fewest updates to make.

// objectsPerCrop is how many of the widest objects a crop should span.
const objectsPerCrop = 3

func (s *setup) plannedWeights(entries []*dataset.Entry) string {
	if tasks.InColour(s.Config, entries) {
		return tasks.DINOv2Small
	}
	return ""
}

func (s *setup) planOnEncoder(encoder encoders.Encoder, entries []*dataset.Entry, space, pixels []int) int {
	tasks.PlanFineTuning(s.Config, encoder)
	if s.Data.NetworkDims() == 3 {
		return tasks.ByPreset(s.Config, 600, 600, 3000)
	}
	side, batch := 224, 4
	if s.HasGPU {
		side, batch = min(max(int(objectsPerCrop*survey.ObjectWidth(&s.Data, entries)), side), 518), 8
	}
	if s.Data.Dims == 2 {
		s.Suggest("data.crop", tasks.FitPatches([]int{min(space[0], side), min(space[1], side)}, encoder))
	}
	s.Suggest("train.batch", batch)
	s.SuggestAll("augment.foreground=0.5 augment.chance=0.6 augment.scale=0.4 augment.gamma=0.4")
	if *s.Data.Channels == 3 {
		s.SuggestAll("augment.saturation=0.3 augment.contrast=0.3 augment.brightness=0.4 augment.shading=0.2")
	}
	if len(pixels) > 2 && !s.loss.Balance {
		s.Suggest("loss.class_weights", rootFrequency(pixels))
	}
	return tasks.ByPreset(s.Config, 200, 800, 4000)
}

// rootFrequency weighs each class by the inverse root of its share, within bounds, so that the mean weight of a pixel is about 1.
func rootFrequency(pixels []int) []float64 {
	const most = 5
	total, roots := 0.0, 0.0
	for _, n := range pixels {
		total, roots = total+float64(n), roots+math.Sqrt(float64(n))
	}
	weights := make([]float64, len(pixels))
	for class, n := range pixels {
		weights[class] = math.Round(100*min(max(total, 1)/(roots*math.Sqrt(float64(n))), most)) / 100
	}
	return weights
}

func (s *setup) planFromScratch(entries []*dataset.Entry, space []int) int {
	d := &s.Data
	if len(d.Views) == 0 {
		s.widenCrop(space, objectsPerCrop*survey.ObjectWidth(d, entries))
	}
	if s.is("unet") && !s.ChoosesNetwork() {
		s.Suggest("model.widths", nil)
		s.Suggest("model.name", dynUNet)
	}
	if s.is(dynUNet) && s.Model.Weights() == "" && s.Train.FineTune == "" {
		s.planLevels()
	}
	if d.Dims == 3 && len(s.Augment.Flip) == 0 && !survey.Sided(d, entries) {
		s.Suggest("augment.flip", []string{"x"})
	}
	s.SuggestAll("augment.rotate=15 augment.scale=0.15 augment.gamma=0.3")
	if d.NetworkDims() == 3 { // few cases, in batches of two, overfit and give noisy weights
		s.SuggestAll("augment.chance=0.6 augment.elastic=3 augment.noise=0.15 augment.blur=0.8")
		s.Suggest("train.ema", tasks.ByPreset(s.Config, 0, 0.995, 0.998))
	}
	// As many pixels as the time allows, at the usual cost of one.
	budget := tasks.ByPreset(s.Config, 0, 2.5e8, 6e8)
	if s.HasGPU {
		budget *= 30
	}
	return min(max(int(budget/tensor.Volume(d.CropSpace())/float64(s.Train.Batch))/100*100, 600), tasks.ByPreset(s.Config, 0, 3000, 12000))
}

// widenCrop grows the quick plan's crop until it spans some pixels along x, and as many millimetres along the other
// axes, or reaches the sample's size or the budget.
func (s *setup) widenCrop(space []int, span float64) {
	const step = 16
	crop, spacing := s.Data.CropSpace(), s.spacing()
	budget := map[int]int{2: tasks.ByPreset(s.Config, 0, 256*256, 384*384), 3: tasks.ByPreset(s.Config, 0, 96*96*96, 128*128*128)}[len(crop)]
	if s.HasGPU {
		budget = map[int]int{2: 512 * 512, 3: 160 * 160 * 160}[len(crop)]
	}
	for len(crop) == len(space) {
		shortest := -1
		for axis, side := range crop {
			length := float64(side) * spacing[axis]
			fits := side+step <= space[axis] && ir.Size(crop)/side*(side+step) <= budget && length < span*spacing[len(crop)-1]
			if fits && (shortest < 0 || length < float64(crop[shortest])*spacing[shortest]) {
				shortest = axis
			}
		}
		if shortest < 0 {
			break
		}
		crop[shortest] += step
	}
	s.Suggest("data.crop", crop)
	if len(crop) == 2 && !s.HasGPU && ir.Size(crop) > 2*imageSide*imageSide {
		s.Suggest("train.batch", 4)
	}
	if len(crop) == 3 && slices.Max(crop) > 128 {
		s.Suggest("predict.tile", crop)
	}
}

// spacing has one for each of the network's axes, which is 1 where it is unknown.
func (s *setup) spacing() []float64 {
	if d := &s.Data; len(d.Spacing) == d.NetworkDims() {
		return d.Spacing
	}
	return slices.Repeat([]float64{1}, s.Data.NetworkDims())
}

// planLevels halves each axis until it is short, as nnU-Net does, but only once the finer axes have caught up with its spacing.
func (s *setup) planLevels() {
	crop, spacing := s.Data.CropSpace(), s.spacing()
	if len(crop) != len(spacing) {
		return // the config's check reports it
	}
	shortest := map[int]int{2: 16, 3: 8}[len(crop)]
	if s.Preset == "best" {
		shortest /= 2
	}
	var anisotropy, halvings []int
	levels := 2
	for axis, side := range crop {
		anisotropy = append(anisotropy, bits.Len(uint(min(spacing[axis]/slices.Min(spacing), 32)))-1)
		halvings = append(halvings, min(max(bits.Len(uint(side/shortest))-1, 1), 6))
		levels = max(levels, min(1+anisotropy[axis]+halvings[axis], 7))
	}
	first, most := 16, 128
	if s.Preset == "best" || s.HasGPU {
		first, most = 32, 256
		s.Suggest("model.residual", 1)
	}
	var widths []int
	for level := range levels {
		widths = append(widths, min(first<<level, most))
	}
	s.Suggest("model.widths", widths)
	s.Suggest("model.halvings", halvings)
	if slices.Max(anisotropy) > 0 {
		s.Suggest("model.anisotropy", anisotropy)
	}
}
