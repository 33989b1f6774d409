package predict

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/seed"
	"github.com/stipple-ml/stipple/internal/dataset/slicing"
)

// A sweep goes over the sample once.
type sweep struct {
	members []Member
	view    string
	draw    int // from 1
	share   float64
}

func (j Job) sweeps() (sweeps []sweep) {
	if j.MCSamples == 0 && !slices.ContainsFunc(j.Members, func(m Member) bool { return len(m.Config.Data.Views) > 0 }) {
		return []sweep{{members: j.Members, share: 1}}
	}
	for i, m := range j.Members {
		shares, total := map[string]float64{}, 0.0
		for _, name := range m.Config.Data.Views {
			shares[name], total = slicing.Named(name).Weight, total+slicing.Named(name).Weight
		}
		if total == 0 {
			shares[""], total = 1, 1
		}
		for _, name := range slices.Sorted(maps.Keys(shares)) {
			for range max(j.MCSamples, 1) {
				share := shares[name] / total / float64(len(j.Members)*max(j.MCSamples, 1))
				next := sweep{members: j.Members[i : i+1], view: name, share: share}
				if j.MCSamples > 0 {
					next.draw = len(sweeps) + 1
				}
				sweeps = append(sweeps, next)
			}
		}
	}
	return sweeps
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
