package imported

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/format/pt2"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/nn"
)

// An Output is a tensor that the network returns.
type Output struct {
	Name string     // its path within dicts, tuples and lists: "", "0", "logits" or "flows.3"
	Node graph.Node // channels-last
}

// Apply runs the network on inputs of [batch, space..., channels]. It declares the network's variables in s,
// under PyTorch's names, and takes the graph of the mode that s is in.
//
// Inputs get zeros at the end of each spatial axis to satisfy the guards, and outputs are cropped back in proportion.
// A graph with a fixed batch runs as often as needed, and its last pass is filled up with repeated samples.
//
// An output with one axis fewer than the first input, such as a depth map of [batch, H, W], gets one channel. One with an
// axis more, such as DynUNet's stack of estimates, is taken for a list along its second axis.
func (n *Network) Apply(s nn.Scope, inputs ...graph.Node) []Output {
	place := trace.Unwrap(s)
	defer func() { place.Graph.Layer = place.Path }()
	place.Graph.Layer = place.Path
	given := n.checkInputs(place, inputs)
	shapes, ok := n.rules.fit(given)
	if !ok {
		place.Graph.Fail("the network takes no input of size %v or larger, as it was exported at %v: "+
			"use a smaller crop or tile, or export it with stipple.save and a free size", given[0][2:], n.rules.example[0][2:])
	}
	for i, rule := range n.rules.spatial() {
		// An export needs a formula for the padding, which it finds only for multiples.
		if size := given[0][i+2]; place.Graph.Verbatim && !rule.Fixed() && shapes[0][i+2] != rule.round(size) {
			place.Graph.Fail("the network takes no side of %d, but %v", size, rule)
		}
	}

	batch, pass := given[0][0], shapes[0][0]
	var outputs []Output
	for first := 0; first < batch; first += pass {
		rows := make([]int, pass)
		for i := range rows {
			rows[i] = (first + i) % batch
		}
		it := n.newInterpreter(s, inputs[0], rows)
		var arrays []*array
		for i, x := range inputs {
			a := it.wrap(x, channelsLast(x.Rank())).take(0, rows)
			for axis := 2; axis < a.rank(); axis++ {
				a = a.pad(axis, 0, shapes[i][axis]-a.shape[axis])
			}
			arrays = append(arrays, a)
		}
		names, results := it.standardOutputs(it.run(arrays), len(given[0]))
		for i, a := range results {
			if pass != batch {
				if a.rank() == 0 || a.shape[0] != pass {
					it.fail("output %q has no batch axis, so the batch must be %d, as it was at export", names[i], pass)
				}
				a = a.slice(0, 0, min(pass, batch-first))
			}
			for axis := 2; axis < a.rank() && a.rank() == len(given[0]); axis++ {
				a = a.slice(axis, 0, ceilDiv(a.shape[axis]*given[0][axis], shapes[0][axis]))
			}
			if y := a.in(channelsLast(a.rank())); first == 0 {
				outputs = append(outputs, Output{names[i], y})
			} else {
				outputs[i].Node = graph.Concat(0, outputs[i].Node, y)
			}
		}
	}
	return outputs
}

// checkInputs returns the inputs' shapes in PyTorch's order.
func (n *Network) checkInputs(place trace.Place, inputs []graph.Node) (shapes [][]int) {
	if n.Unsupported() != nil {
		place.Graph.Fail("%v", n.Check())
	}
	wanted := n.programs()[0].Inputs
	if len(inputs) != len(wanted) {
		place.Graph.Fail("the network takes %d inputs, but is given %d", len(wanted), len(inputs))
	}
	for i, x := range inputs {
		name, example := wanted[i].Name, wanted[i].Example
		switch {
		case x.Rank() != len(example):
			place.Graph.Fail("the network's input %s has %d spatial axes, but the data have %d", name, len(example)-2, x.Rank()-2)
		case x.Dim(-1) != example[1]:
			place.Graph.Fail("the network's input %s has %d channels, but the data have %d", name, example[1], x.Dim(-1))
		case x.Dim(0) != inputs[0].Dim(0):
			place.Graph.Fail("the network's inputs have batches of %d and %d", inputs[0].Dim(0), x.Dim(0))
		}
		shapes = append(shapes, permuted(x.Shape(), inverse(channelsLast(x.Rank()))))
	}
	return shapes
}

// program returns the graph for a mode, or the only one.
func (n *Network) program(training bool) *pt2.Program {
	if training {
		return cmp.Or(n.Train, n.Eval)
	}
	return cmp.Or(n.Eval, n.Train)
}

// standardOutputs names the results, and gives images the rank of the input.
func (it *interpreter) standardOutputs(results []*array, rank int) (names []string, arrays []*array) {
	for i, a := range results {
		name := it.program.Outputs[i].Path
		switch {
		case a.size() == 0:
		case a.rank() == rank+1 && a.shape[1] <= maxEstimates:
			for j := range a.shape[1] {
				names, arrays = append(names, strings.TrimPrefix(name+"."+strconv.Itoa(j), ".")), append(arrays, a.slice(1, j, j+1).squeeze(1))
			}
		case a.rank() == rank-1 && rank > 3:
			names, arrays = append(names, name), append(arrays, a.reshape(slices.Insert(slices.Clone(a.shape), 1, 1)...))
		default:
			names, arrays = append(names, name), append(arrays, a)
		}
	}
	return names, arrays
}

const maxEstimates = 64

func ceilDiv(a, b int) int { return (a + b - 1) / b }
