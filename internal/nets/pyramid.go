package nets

import (
	"slices"
	"strconv"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/nets/blocks"
	"github.com/stipple-ml/stipple/nn"
)

// Pyramid is a compact network for stereo and flow, which learns on a CPU. Like PWC-Net (Sun et
// al., 2018) it goes from coarse to fine, and at each level builds a cost volume around the
// estimate so far. The correction is a soft argmax over those offsets, so even an untrained
// network matches. All levels but the finest share one decoder, so what is learnt on small
// shifts carries over to large ones.
type Pyramid struct {
	// Widths is the encoder's channels at 1/2 of the input's size, then at 1/4, and so on.
	Widths []int `key:"widths" min:"4" max:"1024" items:"2 7"`
	// Hidden is the shared decoder's channels. The finest level has half as many.
	Hidden int `key:"hidden" min:"4" max:"1024"`
	// Reach is the pixels searched to each side at a level. So the network finds shifts of up to Reach × 2^levels.
	Reach int `key:"reach" min:"1" max:"16"`
}

// A Match says how one image maps onto another.
type Match struct {
	// Field is disparity of [batch, H, W, 1] or flow of [batch, H, W, 2].
	Field graph.Node
	// Uncertainty is [batch, H, W, 1], and grows with the expected error.
	Uncertainty graph.Node
	// Intermediate has the earlier estimates, for deep supervision, in their own pixels.
	// They cover the input as padded to a multiple of 2^levels.
	Intermediate []graph.Node
}

// Apply takes two images of [batch, H, W, channels], with values from 0 to 1, and 1 axis for stereo or 2 for flow.
func (p Pyramid) Apply(s nn.Scope, first, second graph.Node, axes int) Match {
	const usualGrey, gain = 0.45, 4
	n := first.Dim(0)
	both := graph.Scale(graph.Shift(graph.Concat(0, first, second), -usualGrey), gain)
	features := p.encode(s.In("encoder"), graph.PadToMultiple(both, 1<<len(p.Widths)))
	var shift, hidden graph.Node
	var estimates []graph.Node
	for level, x := range slices.Backward(features) {
		d := matcher{Scope: s.In("decoder"), width: p.Hidden, blocks: 2, reach: p.Reach, axes: axes}
		if level == 0 {
			d = matcher{Scope: s.In("finest"), width: p.Hidden / 2, blocks: 1, reach: max(p.Reach/2, 1), axes: axes}
		}
		own := blocks.Item(s, "levels", level)
		keys := l2Normalise(conv1(own.In("keys"), x, min(x.Dim(-1), 32)))
		context := conv1(own.In("context"), graph.Slice(x, 0, 0, n), d.width)
		if hidden.Present() {
			context = graph.Add(context, graph.Upsample(conv1(d.In("carry"), hidden, d.width), 2, graph.Linear))
		} else {
			shift = graph.Scale(graph.StopGradient(graph.Slice(context, -1, 0, axes)), 0)
		}
		a, b := graph.Slice(keys, 0, 0, n), graph.Slice(keys, 0, n, 2*n)
		shift, hidden = d.refine(a, b, context, graph.StopGradient(shift))
		if level == 1 { // the shared decoder's last level refines twice
			estimates = append(estimates, shift)
			shift, hidden = d.refine(a, b, graph.Add(context, graph.Scale(hidden, 0.5)), graph.StopGradient(shift))
		}
		shift = d.convexUpsample(shift, hidden)
		estimates = append(estimates, shift)
	}
	if axes == 1 {
		for i, estimate := range estimates {
			estimates[i] = graph.Neg(estimate) // disparity points left
		}
	}
	last := len(estimates) - 1
	uncertainty := graph.Upsample(conv1(s.In("doubt"), hidden, 1), 2, graph.Linear) // the name that models store
	return Match{
		Field:        graph.CropLike(estimates[last], first),
		Uncertainty:  graph.CropLike(graph.Scale(uncertainty, 4), first),
		Intermediate: estimates[:last],
	}
}

func (p Pyramid) encode(s nn.Scope, x graph.Node) (features []graph.Node) {
	for level, width := range p.Widths {
		here := s.In(strconv.Itoa(level))
		// An even window keeps each pixel centred on the four below it.
		halve := nn.Conv{Out: width, Size: 2, Stride: 2, NoBias: true}
		if level == 0 {
			halve.Size, halve.Pad = 4, 1
		}
		x = graph.ReLU(nn.BatchNorm{}.Apply(here.In("norm1"), halve.Apply(here.In("conv1"), x)))
		branch := blocks.ConvNorm{Out: width, Size: 3, Stride: 1}.Apply(here.In("conv2"), here.In("norm2"), x)
		x = graph.Add(x, graph.ReLU(branch))
		features = append(features, x)
	}
	return features
}

// l2Normalise gives each pixel's channels a length of 1.
func l2Normalise(x graph.Node) graph.Node {
	return graph.Div(x, graph.Sqrt(graph.Shift(graph.Sum(graph.Mul(x, x), -1), 1e-4)))
}

// A matcher is the decoder of one or more levels.
type matcher struct {
	nn.Scope
	width, blocks, reach, axes int
}

func (m matcher) conv(name string, out, size int, x graph.Node) graph.Node {
	return nn.Conv{Out: out, Size: size, Pad: size / 2}.Apply(m.In(name), x)
}

// refine corrects shifts of [batch, h, w, axes] from a to b. It also gives its last features.
func (m matcher) refine(a, b, context, shift graph.Node) (better, hidden graph.Node) {
	r := graph.Reach{Left: -m.reach, Right: m.reach, Up: -m.reach * (m.axes - 1), Down: m.reach * (m.axes - 1)}
	var offsets []float32
	for dy := r.Up; dy <= r.Down; dy++ {
		for dx := r.Left; dx <= r.Right; dx++ {
			offsets = append(offsets, []float32{float32(dx), float32(dy)}[:m.axes]...)
		}
	}
	costVolume := graph.Correlate(a, b, shift, r)
	// The decoder sees how shifts differ nearby, and never their size.
	localContrast := graph.Sub(graph.AvgPoolInside(shift, 3, graph.Window{Pad: 1}), shift)
	localContrast = graph.Div(localContrast, graph.Shift(graph.Abs(localContrast), 0.5))
	evidence := graph.Concat(-1, graph.Scale(costVolume, 3), graph.Scale(localContrast, 3))
	hidden = graph.ReLU(graph.Add(context, m.conv("mix", m.width, 1, evidence)))
	for i := range m.blocks {
		name := "block" + strconv.Itoa(i)
		hidden = graph.Add(hidden, m.conv(name+"b", m.width, 3, graph.ReLU(m.conv(name+"a", m.width, 3, hidden))))
	}
	hidden = graph.ReLU(nn.LayerNorm{}.Apply(m.In("norm"), hidden))
	inverseTemperature := graph.Scale(m.Param("sharpness", nn.Constant(1), 1), 10)
	probabilities := graph.Softmax(graph.MulAdd(costVolume, inverseTemperature, graph.Scale(m.conv("choose", costVolume.Dim(-1), 1, hidden), 3)))
	step := graph.MatMul(graph.Reshape(probabilities, 1, -1, costVolume.Dim(-1)), a.Const(offsets, 1, costVolume.Dim(-1), m.axes))
	better = graph.Add(shift, graph.Reshape(step, shift.Shape()...))
	// An occluded pixel, which has no match in the other image, can take over a neighbour's.
	return convexCombination(better, 2, m.conv("borrow", 9, 1, hidden), 3), hidden
}

// convexUpsample is the convex upsampling of RAFT (Teed and Deng, 2020), by 2, which keeps edges sharp.
func (m matcher) convexUpsample(shift, hidden graph.Node) graph.Node {
	n, h, w := shift.Dim(0), shift.Dim(1), shift.Dim(2)
	var corners []graph.Node
	for i := range 4 {
		corners = append(corners, convexCombination(shift, 1, m.conv("corner"+strconv.Itoa(i), 9, 1, hidden), 1))
	}
	rows := graph.Permute(graph.Reshape(graph.Concat(-1, corners[0], corners[1:]...), n, h, w, 2, 2*m.axes), 0, 1, 3, 2, 4)
	return graph.Scale(graph.Reshape(rows, n, 2*h, 2*w, m.axes), 2)
}

// convexCombination averages each pixel's 3×3 neighbours at a dilation, by the softmax of logits of [batch, h, w, 9].
// The centre's logit has a bias, and the edges are replicated.
func convexCombination(x graph.Node, dilation int, logits graph.Node, centreBias float32) graph.Node {
	h, w, padded := x.Dim(1), x.Dim(2), x
	for axis := 1; axis <= 2; axis++ {
		n := padded.Dim(axis)
		before := slices.Repeat([]graph.Node{graph.Slice(padded, axis, 0, 1)}, dilation)
		after := slices.Repeat([]graph.Node{graph.Slice(padded, axis, n-1, n)}, dilation)
		padded = graph.Concat(axis, before[0], slices.Concat(before[1:], []graph.Node{padded}, after)...)
	}
	weights := graph.Softmax(graph.MulAdd(logits, x.Scalar(3), x.Const([]float32{0, 0, 0, 0, centreBias, 0, 0, 0, 0}, 9)))
	var channels []graph.Node
	for c := range x.Dim(-1) {
		var neighbours []graph.Node
		for i := range 9 {
			top, left := i/3*dilation, i%3*dilation
			rows := graph.Slice(graph.Slice(padded, -1, c, c+1), 1, top, top+h)
			neighbours = append(neighbours, graph.Slice(rows, 2, left, left+w))
		}
		channels = append(channels, graph.Sum(graph.Mul(weights, graph.Concat(-1, neighbours[0], neighbours[1:]...)), -1))
	}
	return graph.Concat(-1, channels[0], channels[1:]...)
}
