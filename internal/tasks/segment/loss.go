package segment

import (
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/task"
)

// lossSettings weighs the two terms, and the pixels within cross-entropy.
type lossSettings struct {
	CE           float64   `key:"ce" min:"0"`
	Dice         float64   `key:"dice" min:"0"`
	Balance      bool      `key:"balance"`
	ClassWeights []float64 `key:"class_weights" min:"0"`
	Edge         float64   `key:"edge" min:"0"`
}

// terms takes logits of [batch, space..., classes] and labels of [batch, space..., 1], of which the
// network saw the last dims axes. Both terms count valid pixels. Dice pools them, and averages over all classes.
func (s *lossSettings) terms(p task.Pass, dims int) (terms []task.Term) {
	classes := p.Outputs[scores].Dim(-1)
	truth := graph.Reshape(p.Batch[labels], -1, 1)
	valid := graph.Less(truth.Scalar(-0.5), truth)
	oneHot := graph.OneHot(truth, classes)
	count := graph.Sum(valid)
	logP := graph.LogSoftmax(graph.Reshape(p.Outputs[scores], -1, classes))
	if s.CE > 0 {
		likelihood := graph.Sum(graph.Mul(logP, s.weigh(p, oneHot, dims)))
		terms = append(terms, task.Term{Name: "ce", Sum: graph.Scale(likelihood, -s.CE), Count: count})
	}
	if s.Dice > 0 {
		const smoothing = 1e-4
		probability := graph.Mul(graph.Exp(logP), valid)
		intersection := graph.Sum(graph.Mul(probability, oneHot), 0)
		sizes := graph.Sum(graph.Add(probability, oneHot), 0)
		sums := graph.AllReduce(graph.Concat(0, intersection, sizes))
		intersection, sizes = graph.Slice(sums, 0, 0, 1), graph.Slice(sums, 0, 1, 2)
		dice := graph.Mean(graph.Div(graph.Scale(intersection, 2), graph.Shift(sizes, smoothing)))
		loss := graph.Mul(graph.Sub(dice.Scalar(1), dice), graph.Scale(count, s.Dice))
		terms = append(terms, task.Term{Name: "dice", Sum: loss, Count: count})
	}
	return terms
}

// weigh multiplies one-hot [pixels, classes] by (class weight + edge weight) × the user's weight.
func (s *lossSettings) weigh(p task.Pass, oneHot graph.Node, dims int) graph.Node {
	weighted := oneHot
	if s.ClassWeights != nil {
		var weights []float32
		for _, w := range s.ClassWeights {
			weights = append(weights, float32(w))
		}
		weighted = graph.Mul(oneHot, oneHot.Const(weights, len(weights)))
	}
	if s.Edge > 0 {
		weighted = graph.MulAdd(oneHot, graph.Scale(graph.Reshape(edges(p.Batch[labels], dims), -1, 1), s.Edge), weighted)
	}
	if own := p.Batch[dataset.Weights.Name]; own.Present() {
		weighted = graph.Mul(weighted, graph.Reshape(own, -1, 1))
	}
	return weighted
}

// edges is 1 where a pixel's two neighbours along some axis have different classes.
// At the border the pixel stands in for the one that is missing.
func edges(truth graph.Node, dims int) graph.Node {
	found := graph.Scale(truth, 0)
	for axis := truth.Rank() - 1 - dims; axis < truth.Rank()-1; axis++ {
		if n := truth.Dim(axis); n > 1 {
			before := graph.Concat(axis, graph.Slice(truth, axis, 0, 1), graph.Slice(truth, axis, 0, n-1))
			after := graph.Concat(axis, graph.Slice(truth, axis, 1, n), graph.Slice(truth, axis, n-1, n))
			known := graph.Less(truth.Scalar(-0.5), graph.Min(before, after))
			found = graph.Max(found, graph.Where(graph.Equal(before, after), truth.Scalar(0), known))
		}
	}
	return found
}
