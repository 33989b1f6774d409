package nn

import (
	"math"

	"github.com/stipple-ml/stipple/graph"
)

// Linear is a fully connected layer over the last axis.
// Its parameters are weight, of [Out, in], and bias.
type Linear struct {
	Out    int
	NoBias bool
	// Init initialises the weight, and the bias is then 0. Nil initialises both as PyTorch does.
	Init Init
}

// Apply maps [batch, ..., in] to [batch, ..., Out].
func (l Linear) Apply(s Scope, x graph.Node) graph.Node {
	defer s.enter()()
	weightInit, biasInit := l.Init, Constant(0)
	if l.Init == nil {
		weightInit = Uniform(1 / math.Sqrt(float64(x.Dim(-1))))
		biasInit = weightInit
	}
	weights := s.Param("weight", weightInit, l.Out, x.Dim(-1))
	bias := graph.Node{}
	if !l.NoBias {
		bias = s.Param("bias", biasInit, l.Out)
	}
	return graph.Dense(x, weights, bias)
}
