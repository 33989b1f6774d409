package nets

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/nn"
)

// Recurrent is a network for stereo and flow after RAFT (Teed and Deng, 2020): a gated recurrent unit looks up correlations around
// the estimate, and corrects it, again and again. As in CREStereo (Li et al., 2022) it works through an image pyramid from coarse to
// fine, with the same weights at each level. It never sees the size of a shift, so what it learns on small crops holds for large ones.
type Recurrent struct {
	// Width is the encoder's channels.
	Width int `key:"width" min:"4" max:"1024"`
	// Hidden is the channels of the recurrent state.
	Hidden int `key:"hidden" min:"4" max:"1024"`
	// Levels is the images in the pyramid. Each has features at half its size.
	Levels int `key:"levels" min:"1" max:"8"`
	// Reach is the radius of a lookup, in pixels of the features. So one update moves up to Reach × 2^Levels pixels.
	Reach int `key:"reach" min:"1" max:"16"`
	// Updates is those at each level in training. The finest level, which costs most, has half as many.
	Updates int `key:"updates" min:"1" max:"32"`
	// Search is how far [propose] looks, in pixels of the input. 0 leaves it out.
	Search int
}

func (r Recurrent) updatesAt(level int) int {
	if level == 0 {
		return max(r.Updates/2, 1)
	}
	return r.Updates
}

// Supervision describes [Match.Intermediate]. As in RAFT's sequence loss, weights decay towards the earlier estimates.
func (r Recurrent) Supervision() (estimates []Estimate) {
	const decayPerLevel = 0.7
	for level := r.Levels - 1; level >= 0; level-- {
		n := r.updatesAt(level)
		weight := math.Pow(decayPerLevel, float64(level)) / float64(n)
		estimates = append(estimates, slices.Repeat([]Estimate{{2 << level, weight}}, n)...)
		if level > 0 {
			estimates = append(estimates, Estimate{1 << level, weight})
		}
	}
	return estimates
}

// Apply takes two images of [batch, H, W, channels], with values from 0 to 1, and 1 axis for stereo or 2 for flow.
// If start is present, it is a first guess at the result.
func (r Recurrent) Apply(s nn.Scope, first, second, start graph.Node, axes int) Match {
	n, update := first.Dim(0), s.In("update")
	var shift, hidden graph.Node
	var estimates []graph.Node
	for level, images := range slices.Backward(r.pyramid(centredPair(first, second))) {
		features := r.encode(s.In("encoder"), images)
		keys := l2Normalise(conv1(s.In("keys"), features, min(r.Width, 32)))
		a, b := graph.Slice(keys, 0, 0, n), graph.Slice(keys, 0, n, 2*n)
		context := conv1(s.In("context"), graph.Slice(features, 0, 0, n), r.Hidden)
		if hidden.Present() {
			shift, hidden = graph.CropLike(shift, a), graph.CropLike(graph.Upsample(hidden, 2, graph.Linear), a)
		} else {
			hidden = graph.Scale(graph.StopGradient(context), 0)
			shift = graph.Slice(hidden, -1, 0, axes)
			if start.Present() {
				shift = graph.Scale(halve(r.pyramid(negateDisparity(start))[level]), 1/float64(int(2)<<level))
			}
		}
		for i := range r.updatesAt(level) {
			if radius := r.Search >> (level + 1); radius > 0 && level == min(searchLevel, r.Levels-1) && i == min(1, r.updatesAt(level)-1) {
				shift = propose(a, b, shift, radius)
			}
			shift, hidden = r.update(update, a, b, context, graph.StopGradient(shift), hidden)
			estimates = append(estimates, shift)
		}
		shift = convexUpsample(s.In("upsample"), shift, hidden)
		estimates = append(estimates, shift)
	}
	return newMatch(estimates, graph.Upsample(conv1(s.In("uncertainty"), hidden, 1), 2, graph.Linear), first)
}

const searchLevel = 2

// propose is for what coarse-to-fine matching loses: an object that moves further than its own size. It searches all of b within a radius,
// or half that vertically, for each patch of a, and replaces a shift of [batch, h, w, axes] where it finds a good and clearly better match.
func propose(a, b, shift graph.Node, radius int) graph.Node {
	const patch, good, clearly = 5, 0.74, 0.1
	axes, overPatches := shift.Dim(-1), func(costs graph.Node) graph.Node {
		return graph.AvgPoolInside(costs, patch, graph.Window{Pad: patch / 2})
	}
	up, width := radius/2*(axes-1), float64(2*radius+1)
	costs := overPatches(graph.Correlate(a, b, graph.Node{}, graph.Reach{Left: -radius, Right: radius, Up: -up, Down: up}))
	index := graph.ArgMax(costs)
	row := graph.Floor(graph.Scale(graph.Shift(index, 0.5), 1/width))
	found := graph.Concat(-1, graph.Shift(graph.Sub(index, graph.Scale(row, width)), -float64(radius)), graph.Shift(row, -float64(up)))
	present := graph.ReduceMax(overPatches(window{1, axes}.correlate(a, b, graph.Floor(graph.Shift(shift, 0.5)))), -1)
	better := graph.Less(graph.Max(graph.Shift(present, clearly), a.Scalar(good)), graph.ReduceMax(costs, -1))
	return graph.Where(better, graph.Slice(found, -1, 0, axes), shift)
}

func halve(x graph.Node) graph.Node { return graph.AvgPool(x, 2, graph.Window{Stride: 2}) }

// pyramid halves [batch, H, W, channels] repeatedly. Each level's last rows and columns are replicated, up to a multiple of 4.
func (r Recurrent) pyramid(x graph.Node) (levels []graph.Node) {
	for range r.Levels {
		like := graph.PadToMultiple(x, 4)
		for axis := 1; axis <= 2; axis++ {
			edge := graph.Slice(x, axis, x.Dim(axis)-1, x.Dim(axis))
			x = graph.Concat(axis, x, edge, edge, edge)
		}
		x = graph.CropLike(x, like)
		levels = append(levels, x)
		x = halve(x)
	}
	return levels
}

func (r Recurrent) encode(s nn.Scope, images graph.Node) graph.Node {
	stem := nn.Conv{Out: r.Width, Size: 4, Stride: 2, Pad: 1} // an even window keeps each pixel centred on the four below it
	return twoScaleBlock(s, graph.ReLU(nn.LayerNorm{}.Apply(s.In("stem_norm"), stem.Apply(s.In("stem"), images))))
}

// twoScaleBlock has two residual branches. The first works at half the size, which widens the receptive field at little cost.
func twoScaleBlock(s nn.Scope, x graph.Node) graph.Node {
	width := x.Dim(-1)
	branch := func(s nn.Scope, x graph.Node, inner int) graph.Node {
		x = graph.ReLU(nn.Conv{Out: inner, Size: 3, Pad: 1}.Apply(s.In("conv1"), x))
		return nn.Conv{Out: width, Size: 3, Pad: 1}.Apply(s.In("conv2"), x)
	}
	x = graph.Add(x, graph.Upsample(branch(s.In("coarse"), halve(x), 2*width), 2, graph.Linear))
	x = graph.Add(x, branch(s.In("fine"), x, width))
	return graph.ReLU(nn.LayerNorm{}.Apply(s.In("norm"), x))
}

// update corrects shifts of [batch, h, w, axes] from a to b, and gives the next state.
func (r Recurrent) update(s nn.Scope, a, b, context, shift, hidden graph.Node) (better, next graph.Node) {
	axes := shift.Dim(-1)
	search := window{r.Reach, axes}
	costVolume := search.correlate(a, b, shift)
	var differences []graph.Node
	for axis, around := range neighbours(shift, 1) {
		d := graph.Sub(around, graph.Slice(shift, -1, axis, axis+1))
		differences = append(differences, graph.Div(d, graph.Shift(graph.Abs(d), 0.5)))
	}
	evidence := graph.Scale(graph.Concat(-1, costVolume, differences...), 3)
	x := graph.Add(graph.Add(context, conv1(s.In("evidence"), evidence, r.Hidden)), conv1(s.In("state"), hidden, r.Hidden))
	candidate := twoScaleBlock(s, graph.ReLU(x))
	gate := graph.Sigmoid(graph.Shift(conv1(s.In("gate"), candidate, r.Hidden), 1)) // starts mostly open
	next = graph.MulAdd(gate, graph.Sub(candidate, hidden), hidden)

	// An occluded pixel has no match. It can extrapolate, or take over a neighbour's shift.
	step := graph.Add(search.softArgmax(s, costVolume, next), graph.Scale(conv1(s.In("step"), next, axes), 0.25))
	return convexCombination(neighbours(graph.Add(shift, step), 2), conv1(s.In("borrow"), next, 9), 3), next
}
