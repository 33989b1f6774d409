package segment

import (
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/task"
)

// lossSettings weighs the two terms.
type lossSettings struct {
	CE   float64 `key:"ce" min:"0"`
	Dice float64 `key:"dice" min:"0"`
}

// terms takes logits of [batch, space..., classes] and labels of [batch, space..., 1].
// Both terms count valid pixels. Dice pools them, and averages over all classes.
func (s *lossSettings) terms(p task.Pass) (terms []task.Term) {
	classes := p.Outputs[logits].Dim(-1)
	truth := graph.Reshape(p.Batch[labels], -1, 1)
	valid, wanted := graph.Less(truth.Scalar(-0.5), truth), graph.OneHot(truth, classes)
	count := graph.Sum(valid)
	logP := graph.LogSoftmax(graph.Reshape(p.Outputs[logits], -1, classes))
	if s.CE > 0 {
		terms = append(terms, task.Term{Name: "ce", Sum: graph.Scale(graph.Sum(graph.Mul(logP, wanted)), -s.CE), Count: count})
	}
	if s.Dice > 0 {
		const smoothing = 1e-4
		probability := graph.Mul(graph.Exp(logP), valid)
		sums := graph.AllReduce(graph.Concat(0, graph.Sum(graph.Mul(probability, wanted), 0), graph.Sum(graph.Add(probability, wanted), 0)))
		shared, sizes := graph.Slice(sums, 0, 0, 1), graph.Slice(sums, 0, 1, 2)
		dice := graph.Mean(graph.Div(graph.Scale(shared, 2), graph.Shift(sizes, smoothing)))
		terms = append(terms, task.Term{Name: "dice", Sum: graph.Mul(graph.Sub(dice.Scalar(1), dice), graph.Scale(count, s.Dice)), Count: count})
	}
	return terms
}
