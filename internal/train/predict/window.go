package predict

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset/slicing"
)

// Tile is the largest window that a network is given, at data.spacing.
func Tile(c *config.Config) []int {
	switch dims := c.Data.NetworkDims(); {
	case c.Predict.Tile != nil:
		return config.Sides(c.Predict.Tile, dims)
	case dims == 3:
		return []int{128, 128, 128}
	}
	return []int{512, 512}
}

// tiler lays windows over the sample's own grid. A view's window is a batch of slices.
func (p *Predictor) tiler(space []int, spacing []float64, viewName string) *tiler {
	const batchPixels = 1 << 17
	tile := Tile(p.Config)
	overlap := slices.Repeat([]float64{p.Config.Predict.Overlap}, len(space))
	v := slicing.Named(viewName)
	respaced := p.respaced(space, spacing, viewName)
	if viewName != "" {
		plane := min(tile[0], respaced[v.Axes[1]]) * min(tile[1], respaced[v.Axes[2]])
		tile = v.Box(max(batchPixels/plane, 1), tile)
		overlap[v.Axes[0]] = 0
	}
	window := make([]int, len(space))
	for axis, side := range space {
		window[axis] = min((tile[axis]*side+respaced[axis]-1)/respaced[axis], side)
		if !p.Config.Predict.Enlarge {
			window[axis] = shrinkToFit(side, window[axis], overlap[axis])
		}
	}
	t := newTiler(space, window, overlap)
	if p.Options.Confidence != nil {
		t.logWeights = p.Options.Confidence
	}
	return t
}

// enlarged is the smallest size in the same proportions that holds a window.
func enlarged(space, window []int) []int {
	factor, larger := 1.0, make([]int, len(space))
	for axis, side := range space {
		factor = max(factor, float64(window[axis])/float64(side))
	}
	for axis, side := range space {
		larger[axis] = int(math.RoundToEven(float64(side) * factor))
	}
	return larger
}

// respaced is the size at which the network sees a box. Slices stay as far apart as they are.
func (p *Predictor) respaced(space []int, spacing []float64, viewName string) []int {
	respaced := p.Config.Data.Resampled(space, spacing)
	across := slicing.Named(viewName).Axes[0]
	if viewName != "" {
		respaced[across] = space[across]
	}
	return respaced
}

// window gives the outputs for a box, on the box's grid. Keys, if any, turn Monte Carlo dropout on.
func (p *Predictor) window(s data.Sample, viewName string, keys *rand.Rand) (outputs data.Sample, err error) {
	space, v := s.Space(), slicing.Named(viewName)
	inputs := data.Resize(s, p.respaced(space, s.Spacing, viewName))
	if viewName != "" {
		inputs = v.Slices(inputs)
	}
	outputs, err = p.forward(inputs, viewName, keys)
	if err != nil {
		return outputs, err
	}
	if viewName != "" {
		outputs = v.Volume(outputs)
		if v.MergesMirrored(p.Config.Data.Views) {
			slicing.MergeMirrored(outputs, s.Twins)
		}
	}
	s.Fields = data.Resize(outputs, space).Fields
	return s, nil
}
