package read

import (
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
)

// CheckDims refuses an image among volumes, and the reverse.
func CheckDims(d *config.Data, file string, space []int) error {
	kinds := map[int]string{2: "an image", 3: "a volume"}
	if len(space) != d.Dims {
		return fault.Input("%s is %s of %s, where %s is expected (data.dims is %d): convert or remove it",
			file, kinds[len(space)], dataset.FormatSize(space), kinds[d.Dims], d.Dims)
	}
	return nil
}

// CheckChannels allows grey for colour, and the reverse.
func CheckChannels(d *config.Data, file string, has, files int) error {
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
