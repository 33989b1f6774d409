package dataset

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// Usable returns the surveyed entries that have no problem, and records those of the others.
func (f *Finder) Usable(entries []*Entry) (usable []*Entry) {
	for _, e := range entries {
		if e.Problem != "" {
			f.Problems.Add(fault.Input("%s", e.Problem))
		} else {
			usable = append(usable, e)
		}
	}
	for _, caution := range cautions {
		var names []string
		for _, e := range usable {
			if caution.applies(e) {
				names = append(names, e.ID)
			}
		}
		if names != nil {
			f.Note("%s: %s", caution.text, fault.List(names))
		}
	}
	return usable
}

// Fitting returns the usable entries that agree with complete settings, and records why others do not.
func (f *Finder) Fitting(entries []*Entry, d *config.Data) (fitting []*Entry) {
	strays := map[config.Label][]string{} // files
	for _, e := range entries {
		before, stray := len(f.Problems), false
		f.Problems.Add(checkDims(d, f.File(e), e.Space))
		if e.Channels > 0 && before == len(f.Problems) {
			f.Problems.Add(checkChannels(d, f.File(e), e.Channels, len(e.Files[f.Fields[0].Name])))
		}
		if space := d.Respaced(e.Space, e.Spacing); before == len(f.Problems) && tensor.Volume(space) > imageio.MaxPixels {
			f.Problems.Add(fault.Input("%s would be %s at data.spacing, and the limit is %d pixels: "+
				"raise data.spacing, or correct the file's header",
				f.File(e), Size(space), imageio.MaxPixels))
		}
		for _, labels := range e.Labels {
			d := f.reading(labels.Predicted, d)
			values := slices.Sorted(maps.Keys(labels.Values(d)))
			at := slices.IndexFunc(values, func(v config.Label) bool {
				return d.Classes != nil && classOf(d, v) >= len(d.Classes)
			})
			if at >= 0 {
				strays[values[at]] = append(strays[values[at]], labels.File)
				stray = true
			}
		}
		if before == len(f.Problems) && !stray {
			fitting = append(fitting, e)
		}
	}
	for _, value := range slices.Sorted(maps.Keys(strays)) {
		err := outOfRange(d, strays[value][0], value)
		if others := strays[value][1:]; len(others) > 0 {
			err = fmt.Errorf("%w. It is also in %s", err, fault.List(others))
		}
		f.Problems.Add(err)
	}
	return fitting
}

func checkDims(d *config.Data, file string, space []int) error {
	kinds := map[int]string{2: "an image", 3: "a volume"}
	if len(space) != d.Dims {
		return fault.Input("%s is %s of %s, where %s is expected (data.dims is %d): convert or remove it",
			file, kinds[len(space)], Size(space), kinds[d.Dims], d.Dims)
	}
	return nil
}

// checkChannels allows grey for colour, and the reverse.
func checkChannels(d *config.Data, file string, has, files int) error {
	wanted := *d.Channels
	convertible := files <= 1 && d.Dims != 3 && (has == 1 && wanted == 3 || has == 3 && wanted == 1)
	switch {
	case has == wanted:
	case len(d.Modalities) > 1 && files == 1:
		return fault.Input("%s is alone, but a sample is a file for each of the modalities %v: end their names in those",
			file, d.Modalities)
	case !convertible:
		return fault.Input("the number of channels is %d in %s, but %d in data.channels: give all images the same channels",
			has, file, *d.Channels)
	}
	return nil
}

// cautions are what a survey may find in a sample that is still usable.
var cautions = []struct {
	applies func(*Entry) bool
	text    string
}{
	{
		func(e *Entry) bool { return e.Unoriented },
		"these do not say how they are oriented, so left and right may be swapped",
	},
	{
		func(e *Entry) bool { return e.Realigned },
		"these have files on different grids, which are aligned by their affines (data.outside says what lies beyond a label file)",
	},
	{
		func(e *Entry) bool { return e.NonFinite },
		"these have values that are not finite, which count as the lowest",
	},
	{
		func(e *Entry) bool { return e.Empty },
		"these have no known pixel in their targets, so they count in no figure",
	},
	{
		func(e *Entry) bool { return e.Unscaled },
		"these depths are taken to be metres × 256, as in KITTI (for millimetres, set data.scale=1000)",
	},
}
