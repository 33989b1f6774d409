package read

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// sampleStats gathers the statistics of one sample, field by field.
type sampleStats struct{ dataset.Stats }

// Describe decodes every file of an entry, and gives what a survey needs to know of it.
func Describe(s dataset.Schema, e *dataset.Entry, d *config.Data) (dataset.Stats, error) {
	var f sampleStats
	hash := sha256.New()
	o, err := open(s, e, d, hash, &f.Notes)
	if err != nil {
		return f.Stats, err
	}
	f.Digest, f.Space, f.Spacing = hex.EncodeToString(hash.Sum(nil)[:8]), o.grid.space, o.grid.Spacing()
	var labels []int32
	for _, field := range slices.Backward(s.Fields) {
		switch files := o.files[field.Name]; {
		case files == nil || field.Raw:
			continue
		case field.Kind == data.Image:
			f.addImage(files, labels)
		case field.Kind == data.Labels:
			labels, err = f.addLabels(files[0], field.Predicted)
		case field.Kind == data.Instances:
			err = f.addInstances(files)
		case field.Kind == data.Weights:
			_, err = files[0].weights()
		default:
			err = f.addContinuous(files[0], field, e, d)
		}
		if err != nil {
			return f.Stats, err
		}
	}
	return f.Stats, nil
}

func (f *sampleStats) addImage(s imageFiles, labels []int32) {
	const probes = 1 << 18
	f.Channels, f.Grey = s.channels(), len(s) == 1 && s.channels() == 3
	stats, n := make([]channelStats, f.Channels), f.Channels
	var foreground []float64
	for first, slab := range s.slabs(n) {
		addToStats(slab, stats)
		for i := 0; f.Grey && i < len(slab.Values); i += n {
			f.Grey = slab.Values[i] == slab.Values[i+1] && slab.Values[i+1] == slab.Values[i+2]
		}
		if f.Spacing != nil && labels != nil {
			for i := 0; i*n < len(slab.Values); i += len(labels)/probes | 1 {
				if v := slab.Values[i*n]; labels[first+i] > 0 && tensor.Finite(v) {
					foreground = append(foreground, float64(v))
				}
			}
		}
	}
	f.Range = [2]float64{stats[0].low, stats[0].high}
	s.noteNonFinite(stats)
	slices.Sort(foreground)
	if foreground != nil {
		f.Foreground = []float64{foreground[len(foreground)/200], foreground[len(foreground)-1-len(foreground)/200]}
	}
}

func (f *sampleStats) addLabels(l fieldFile, predicted bool) ([]int32, error) {
	const mostValues = 4 * config.MaxClasses
	labels, err := l.labels(false)
	stats := dataset.LabelStats{File: l.path, Predicted: predicted, Pixels: map[config.Label]int{}}
	for begin, end := 0, 0; begin < len(labels); begin = end {
		for end < len(labels) && labels[end] == labels[begin] {
			end++
		}
		stats.Pixels[config.Label(labels[begin])] += end - begin
		if len(stats.Pixels) > mostValues {
			return nil, fault.Input("%s has over %d different values, so it looks like a picture: "+
				"labels have one value for each class", l.path, mostValues)
		}
	}
	if palette := l.Palette(); palette != nil {
		stats.Colours = map[config.Label]config.Label{}
		for index := range stats.Pixels {
			rgb := palette[min(max(int(index), 0), len(palette)-1)]
			gain := float32(255 / l.White())
			stats.Colours[index] = config.Colour(uint8(rgb[0]*gain+0.5), uint8(rgb[1]*gain+0.5), uint8(rgb[2]*gain+0.5))
		}
	}
	f.Labels = append(f.Labels, stats)
	return labels, err
}
