package stereoflow

import (
	"math"
	"slices"
	"strconv"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/nets"
	"github.com/stipple-ml/stipple/task"
)

// lossSettings are the keys of the loss section.
type lossSettings struct {
	Name string `key:"name" oneof:"l1 laplacian bounded bounded2" traits:"stored fine-tune"`
	// Cap leaves out pixels whose truth is at least this long. 0 is none.
	Cap float64 `key:"cap" min:"0"`
	// Levels weighs the L1 losses of a network's earlier estimates.
	Levels float64 `key:"levels" min:"0"`
}

// The constants of the bounded losses.
const (
	minScale, maxScale = 0.25, 4
	logRange, logSlope = 3, 3
)

// logScale is the logarithm of the error that a loss expects, given a model's uncertainty.
func (l *lossSettings) logScale(c graph.Node) graph.Node {
	switch l.Name {
	case "bounded":
		return graph.Log(graph.Shift(graph.Scale(graph.Sigmoid(c), maxScale-minScale), minScale))
	case "bounded2":
		return graph.Scale(graph.Shift(graph.Sigmoid(graph.Scale(c, 1.0/logSlope)), -0.5), 2*logRange)
	}
	return c
}

// scale is the exponential of [lossSettings.logScale], in pixels.
func (l *lossSettings) scale(c float64) float64 {
	switch l.Name {
	case "bounded":
		return minScale + (maxScale-minScale)*sigmoid(c)
	case "bounded2":
		c = 2 * logRange * (sigmoid(c/logSlope) - 0.5)
	}
	return math.Exp(min(c, 80))
}

// validMask returns 1 for each pixel of [batch, H, W, axes] that counts, and the truth with 0 elsewhere.
func (l *lossSettings) validMask(truth graph.Node) (valid, clean graph.Node) {
	valid = graph.Less(graph.Sum(graph.Abs(truth), -1), truth.Scalar(1e30))
	clean = graph.Where(valid, truth, truth.Scalar(0))
	if l.Cap > 0 {
		valid = graph.Mul(valid, graph.Less(graph.Sum(graph.Mul(clean, clean), -1), truth.Scalar(l.Cap*l.Cap)))
	}
	return valid, graph.Mul(clean, valid)
}

func (s *setup) terms(p task.Pass) []task.Term {
	valid, truth := s.losses.validMask(p.Batch[s.target])
	count := graph.Sum(valid)
	loss := graph.Sum(graph.Abs(graph.Sub(p.Outputs[s.target], truth)), -1)
	if c := p.Outputs[uncertaintyOutput]; c.Present() {
		t := s.losses.logScale(c)
		loss = graph.MulAdd(loss, graph.Exp(graph.Neg(t)), t)
	} else {
		loss = graph.Scale(loss, 1/float64(s.axes))
	}
	if weights := p.Batch[dataset.Weights.Name]; weights.Present() {
		loss = graph.Mul(loss, weights)
	}
	terms := []task.Term{{Sum: graph.Sum(graph.Where(valid, loss, loss.Scalar(0))), Count: count}}
	if !p.Outputs[coarsePrefix+"0"].Present() || s.losses.Levels == 0 {
		return terms
	}
	terms[0].Name = "match"
	return append(terms, task.Term{
		Name: "levels", Sum: graph.Scale(s.levels(p.Outputs, valid, truth), s.losses.Levels), Count: count,
	})
}

// levels compares each earlier estimate with the mean truth under its pixels. An error counts
// in the estimate's own pixels, once for each known pixel of the truth.
func (s *setup) levels(outputs task.Nodes, valid, truth graph.Node) graph.Node {
	sum := valid.Scalar(0)
	estimates := s.supervision()
	coarsest := slices.MaxFunc(estimates, func(a, b nets.Estimate) int { return a.Stride - b.Stride }).Stride
	pooled := map[int]graph.Node{1: graph.PadToMultiple(graph.Concat(-1, valid, truth), 2*coarsest)}
	for stride := 1; stride < coarsest; stride *= 2 {
		pooled[2*stride] = graph.AvgPool(pooled[stride], 2, graph.Window{Stride: 2})
	}
	for i, e := range slices.Backward(estimates) {
		estimate, stride := outputs[coarsePrefix+strconv.Itoa(i)], float64(e.Stride)
		means := graph.CropLike(pooled[e.Stride], estimate)
		share, total := graph.Slice(means, -1, 0, 1), graph.Slice(means, -1, 1, 1+s.axes)
		diff := graph.Abs(graph.Sub(graph.Mul(estimate, share), graph.Scale(total, 1/stride)))
		sum = graph.Add(sum, graph.Scale(graph.Sum(diff), e.Weight*stride*stride))
	}
	return sum
}

// supervision describes the earlier estimates, if the network has any.
func (s *setup) supervision() []nets.Estimate {
	switch {
	case s.isRecurrent():
		return s.recurrent.Supervision()
	case s.pyramid != nil:
		return s.pyramid.Supervision()
	}
	return nil
}
