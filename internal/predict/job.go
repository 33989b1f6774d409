package predict

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/imageio"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/seed"
	"github.com/stipple-ml/stipple/internal/tensor"
	"github.com/stipple-ml/stipple/internal/view"
)

// A Source is a sample that need not be in memory as a whole.
type Source interface {
	// Grid gives the sample's name, spacing and twins, and its size.
	Grid() (data.Sample, []int)
	// Crop gives a box within it.
	Crop(offset, space []int) data.Sample
}

// Whole is a sample in memory.
type Whole data.Sample

// Grid implements [Source].
func (w Whole) Grid() (data.Sample, []int) { return data.Sample(w), data.Sample(w).Space() }

// Crop implements [Source].
func (w Whole) Crop(offset, space []int) data.Sample { return crop(data.Sample(w), offset, space) }

// A Member is a model, with a sample as that model reads it.
type Member struct {
	*Predictor
	Source
}

// A Job predicts one sample, as the mean of some models. The first one's settings apply.
type Job struct {
	Members []Member
	Flip    bool // also average over mirror images
	// Draws is the passes with dropout on, for each model and view. 0 leaves dropout off.
	Draws int
	// Watch, if set, sees the outputs of each draw that can tell left from right.
	Watch func(draw int, offset []int, outputs data.Sample)
	// Inspect, if set, sees the final outputs beside that part of the sample, at any data.size. InspectWindow sees each window's.
	Inspect, InspectWindow func(s, outputs data.Sample) error
}

// A sweep goes over the sample once.
type sweep struct {
	members []Member
	view    string
	draw    int // from 1
	share   float64
}

func (j Job) sweeps() (sweeps []sweep) {
	if j.Draws == 0 && !slices.ContainsFunc(j.Members, func(m Member) bool { return len(m.Config.Data.Views) > 0 }) {
		return []sweep{{members: j.Members, share: 1}}
	}
	for i, m := range j.Members {
		shares, total := map[string]float64{}, 0.0
		for _, name := range m.Config.Data.Views {
			shares[name], total = view.Named(name).Share, total+view.Named(name).Share
		}
		if total == 0 {
			shares[""], total = 1, 1
		}
		for _, name := range slices.Sorted(maps.Keys(shares)) {
			for range max(j.Draws, 1) {
				share := shares[name] / total / float64(len(j.Members)*max(j.Draws, 1))
				sweeps = append(sweeps, sweep{j.Members[i : i+1], name, min(j.Draws, 1) * (len(sweeps) + 1), share})
			}
		}
	}
	return sweeps
}

// Space is the grid that the windows are laid over: data.size, or else the sample's own.
func (j Job) Space() []int {
	if size := j.Members[0].Config.Data.Size; size != nil {
		return size
	}
	_, space := j.Members[0].Grid()
	return space
}

// Prediction returns the task's prediction, on the sample's grid unless the task keeps data.size. Large outputs that
// can be decoded pixel by pixel are never held as a whole, unless they have to be resized or several sweeps added.
func (j Job) Prediction(ctx context.Context) (data.Sample, error) {
	grid, own := j.Members[0].Grid()
	if !slices.Equal(own, j.Space()) {
		j = j.resized(j.Space(), data.Resize)
	}
	first, space := j.Members[0], j.Space()
	if first.Options.KeepsSize {
		grid, own = first.Grid()
	}
	grid.Fields = nil
	prediction, resized := &canvas{grid, own}, !slices.Equal(own, space)
	finish := func(offset []int, piece data.Sample) error {
		if j.Inspect != nil {
			if err := j.Inspect(first.Crop(offset, piece.Space()), piece); err != nil {
				return err
			}
		}
		if resized {
			piece = data.Resize(piece, own)
		}
		return prediction.add(offset, first.Decode(piece), 1)
	}
	var outputs data.Sample
	var err error
	larger := space
	if settings := first.Config; settings.Predict.Enlarge && len(settings.Data.Views) == 0 {
		larger = enlarged(space, Tile(settings))
	}
	switch fits := slices.Equal(larger, space); {
	case fits && resized:
		outputs, err = j.outputs(ctx, nil)
	case fits:
		outputs, err = j.outputs(ctx, finish)
	case tensor.Volume(larger) > imageio.MaxPixels/16:
		err = fault.Input("%s is too thin to be enlarged to predict.tile: set predict.enlarge=false", grid.ID)
	default:
		if outputs, err = j.resized(larger, data.ResizeCubic).outputs(ctx, nil); err == nil {
			outputs = data.ResizeCubic(outputs, space)
		}
	}
	if err == nil && outputs.Fields != nil {
		err = finish(make([]int, len(space)), outputs)
	}
	return prediction.Sample, err
}

func (j Job) resized(size []int, resize func(data.Sample, []int) data.Sample) Job {
	j.Members = slices.Clone(j.Members)
	for i, m := range j.Members {
		_, space := m.Grid()
		j.Members[i].Source = Whole(resize(m.Crop(make([]int, len(space)), space), size))
	}
	return j
}

// outputs gives those of the whole sample, or no fields if they have gone to early in pieces.
func (j Job) outputs(ctx context.Context, early Emit) (data.Sample, error) {
	const mostHeld = 1 << 26 // values
	first, sweeps := j.Members[0], j.sweeps()
	grid, space := first.Grid()
	grid.Fields = nil
	outputs := &canvas{grid, space}
	for _, s := range sweeps {
		err := j.sweep(ctx, s, func(offset []int, piece data.Sample) error {
			if j.Watch != nil && s.draw > 0 && (grid.Twins == nil || !view.Named(s.view).Sideless(s.members[0].Config.Data.Views)) {
				j.Watch(s.draw, offset, piece)
			}
			values := 0
			for _, f := range piece.Fields {
				values += len(f.Values) / ir.Size(piece.Space()) * ir.Size(space)
			}
			if early != nil && len(sweeps) == 1 && first.Task.Pointwise && values > mostHeld {
				return early(offset, piece)
			}
			return outputs.add(offset, piece, float32(s.share))
		})
		if err != nil {
			return grid, err
		}
	}
	return outputs.Sample, nil
}

func (j Job) sweep(ctx context.Context, s sweep, emit Emit) error {
	grid, space := s.members[0].Grid()
	t := s.members[0].tiler(space, grid.Spacing, s.view)
	mirrors := [][]int{nil}
	for fromEnd, name := range []string{"x", "y", "z"} {
		if j.Flip && slices.Contains(j.Members[0].Config.Predict.FlipAxes, name) {
			for _, axes := range mirrors {
				mirrors = append(mirrors, append(slices.Clip(axes), len(space)-1-fromEnd))
			}
		}
	}
	merge := s.members[0].Options.Merge
	if merge != nil {
		mirrors = [][]int{nil, {len(space) - 1}}
	}
	return t.run(ctx, func(offset, window []int) (data.Sample, error) {
		var average mean
		var part, plain data.Sample
		for _, m := range slices.Backward(s.members) {
			part = m.Crop(offset, window)
			for _, axes := range mirrors {
				var keys *rand.Rand
				if s.draw > 0 {
					keys = seed.Rand(s.draw, "draw", slices.Concat(offset, axes)...)
				}
				switch outputs, err := m.window(flip(m.inputs(part), axes), s.view, keys); {
				case err != nil:
					return outputs, err
				case merge == nil:
					average.add(flip(outputs, axes))
				case axes == nil:
					plain = outputs
				default:
					average.add(merge(plain, flip(outputs, axes)))
				}
			}
		}
		if j.InspectWindow == nil {
			return average.Sample, nil
		}
		return average.Sample, j.InspectWindow(part, average.Sample)
	}, emit)
}

func flip(s data.Sample, axes []int) data.Sample {
	for _, axis := range axes {
		s = data.Flip(s, axis)
	}
	return s
}
