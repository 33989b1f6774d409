package read

import (
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// CheckDims refuses an image among volumes, and the reverse.
func CheckDims(d *config.Data, file string, space []int) error {
	kinds := map[int]string{2: "an image", 3: "a volume"}
	if len(space) != d.Dims {
		fix := "convert or remove it"
		if d.Dims == 2 {
			fix += ". If its slices are channels, list those to use in data.pick_channels, counting from 0"
		}
		return fault.Input("%s is %s of %s, where %s is expected (data.dims is %d): %s",
			file, kinds[len(space)], dataset.FormatSize(space), kinds[d.Dims], d.Dims, fix)
	}
	return nil
}

// CheckResampling refuses a grid that data.spacing or data.size would enlarge or shrink beyond reason, as when a header has
// the wrong unit. Prediction resamples one window at a time, so a size over the limit on an image is no fault in itself.
func CheckResampling(d *config.Data, file string, space []int, spacing []float64, notes *dataset.Notes) error {
	const odd, absurd = 8, 64
	if tensor.Volume(d.Size) > max(imageio.MaxPixels/16, absurd*tensor.Volume(space)) {
		return fault.Input("%s would be enlarged from %s to %s: train with a smaller data.size",
			file, dataset.FormatSize(space), dataset.FormatSize(d.Size))
	}
	if spacing == nil || d.Size != nil {
		return nil
	}
	factor := 1.0
	for axis, wanted := range config.Sides(d.Spacing, len(space)) {
		factor = max(factor, spacing[axis]/wanted, wanted/spacing[axis])
	}
	resampled := d.Resampled(space, spacing)
	if factor > absurd || tensor.Volume(resampled) > max(imageio.MaxPixels, absurd*tensor.Volume(space)) {
		return fault.Input("%s has a spacing of %.4g mm, so its size of %v would be %v at data.spacing=%v: "+
			"correct the file's header, or train with another data.spacing", file, spacing, space, resampled, d.Spacing)
	}
	if factor > odd {
		notes.Add(noteRespaced)
	}
	return nil
}
