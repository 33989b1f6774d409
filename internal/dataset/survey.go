package dataset

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// Facts are what [Schema.Survey] learns about a sample.
type Facts struct {
	Problem string // why it cannot be used; the rest is then unset
	Digest  string // of its files' content
	Space   []int
	Spacing []float64

	Channels   int
	Grey       bool       // it has three channels that are equal
	Range      [2]float64 // of its first channel
	Foreground []float64  // the range of nearly all of that channel under classes from 1, in a scan

	Labels []LabelFacts
	// Objects counts instances. Whole are those that the image's edge does not cut.
	Objects, Whole, WholePixels int
	// Largest is the greatest disparity, depth or length of flow. Empty says that none is known.
	Largest float64
	Empty   bool
	// Divisor is what the stored disparities or depths were divided by. ByDataScale says that data.scale applied to some file.
	Divisor     float64
	ByDataScale bool

	Unoriented, Realigned, NonFinite, Unscaled bool
}

// LabelFacts describe one file of labels.
type LabelFacts struct {
	File      string
	Predicted bool
	Pixels    map[config.Label]int
	Colours   map[config.Label]config.Label // of the indices that occur, if it has a palette
}

// Survey decodes every file, so that a bad one stops a run now and not hours in.
// Workers share the files out, and all learn the facts.
func (s Schema) Survey(ctx context.Context, w cluster.World, entries []*Entry, d *config.Data) error {
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), 16))
	own := make([]Facts, (len(entries)-w.Rank+w.Size()-1)/w.Size())
	for i := range own {
		group.Go(func() error {
			if ctx.Err() == nil {
				if err := s.survey(entries[w.Rank+i*w.Size()], d, &own[i]); err != nil {
					own[i] = Facts{Problem: err.Error()}
				}
			}
			return context.Cause(ctx)
		})
	}
	if err := w.SyncError(group.Wait()); err != nil {
		return err
	}
	all := cluster.AllGather(w, own)
	for i, e := range entries {
		e.Facts = all[i%w.Size()][i/w.Size()]
	}
	return nil
}

func (s Schema) survey(e *Entry, d *config.Data, f *Facts) error {
	hash := sha256.New()
	o, err := s.open(e, d, hash)
	if err != nil {
		return err
	}
	f.Digest, f.Space, f.Spacing = hex.EncodeToString(hash.Sum(nil)[:8]), o.grid.space, o.grid.Spacing()
	f.Unoriented = o.grid.Affine != nil && !o.grid.Oriented && len(f.Space) == 3
	var labels []int32
	for _, field := range slices.Backward(s.Fields) {
		switch layers := o.layers[field.Name]; {
		case layers == nil || field.Raw:
			continue
		case field.Kind == data.Image:
			f.addImage(layers, labels)
		case field.Kind == data.Labels:
			labels, err = f.addLabels(layers[0], field.Predicted)
		case field.Kind == data.Instances:
			err = f.addInstances(layers)
		case field.Kind == data.Weights:
			_, err = layers[0].weights()
		default:
			err = f.addMeasures(layers[0], field, e, d)
		}
		if err != nil {
			return err
		}
		f.Realigned = f.Realigned || slices.ContainsFunc(o.layers[field.Name], func(l layer) bool { return l.locate != nil })
	}
	return nil
}

func (f *Facts) addImage(s stack, labels []int32) {
	const probes = 1 << 18
	f.Channels, f.Grey = s.channels(), len(s) == 1 && s.channels() == 3
	measured, n := make([]levels, f.Channels), f.Channels
	var foreground []float64
	for first, slab := range s.slabs(n) {
		measure(slab, measured)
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
	f.Range = [2]float64{measured[0].low, measured[0].high}
	f.NonFinite = f.NonFinite || slices.ContainsFunc(measured, func(l levels) bool { return int(l.n) < ir.Size(f.Space) })
	slices.Sort(foreground)
	if foreground != nil {
		f.Foreground = []float64{foreground[len(foreground)/200], foreground[len(foreground)-1-len(foreground)/200]}
	}
}

func (f *Facts) addLabels(l layer, predicted bool) ([]int32, error) {
	const mostValues = 4 * config.MaxClasses
	labels, err := l.labels(false)
	facts := LabelFacts{File: l.path, Predicted: predicted, Pixels: map[config.Label]int{}}
	for begin, end := 0, 0; begin < len(labels); begin = end {
		for end < len(labels) && labels[end] == labels[begin] {
			end++
		}
		facts.Pixels[config.Label(labels[begin])] += end - begin
		if len(facts.Pixels) > mostValues {
			return nil, fault.Input("%s has over %d different values, so it looks like a picture: "+
				"labels have one value for each class", l.path, mostValues)
		}
	}
	if palette := l.Palette(); palette != nil {
		facts.Colours = map[config.Label]config.Label{}
		for index := range facts.Pixels {
			rgb := palette[min(max(int(index), 0), len(palette)-1)]
			gain := float32(255 / l.White())
			facts.Colours[index] = config.Colour(uint8(rgb[0]*gain+0.5), uint8(rgb[1]*gain+0.5), uint8(rgb[2]*gain+0.5))
		}
	}
	f.Labels = append(f.Labels, facts)
	return labels, err
}

// Values gives the pixels of each value in the file, as some settings read it.
func (f LabelFacts) Values(d *config.Data) map[config.Label]int {
	if f.Colours == nil || d.Palette != "colour" {
		return f.Pixels
	}
	pixels := map[config.Label]int{}
	for index, n := range f.Pixels {
		pixels[f.Colours[index]] += n
	}
	return pixels
}

// reading gives the settings for a file of labels.
func (s Schema) reading(predicted bool, d *config.Data) *config.Data {
	if !predicted || !s.ByIndex {
		return d
	}
	return &config.Data{Classes: d.Classes, Unlisted: "keep", Outside: d.Outside}
}

// DetectIndices sets ByIndex if predictions have class numbers where the truth has other values.
func (s *Schema) DetectIndices(entries []*Entry, d *config.Data) {
	foreign, small := false, true
	for _, e := range entries {
		for _, file := range e.Labels {
			for value := range file.Pixels {
				small = small && (!file.Predicted || int(value) < len(d.Classes))
				foreign = foreign || file.Predicted && value > 0 && file.Colours == nil && len(d.Remap) > 0 &&
					d.Unlisted != "keep" && d.Remap[value] == 0
			}
		}
	}
	s.ByIndex = foreign && small
}
