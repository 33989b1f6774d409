package photometric

import (
	"math"

	"github.com/stipple-ml/stipple/graph"
)

// Weighting is the weight of each scale in a multi-scale loss.
type Weighting struct {
	Weight float64 `key:"weight" min:"0"`
	// Decay is how much each scale counts, relative to the finer one before it.
	Decay float64 `key:"decay" min:"0"`
}

func (w Weighting) combine(depths []graph.Node, loss func(depth graph.Node) graph.Node) graph.Node {
	total := depths[0].Scalar(0)
	for i, depth := range depths {
		total = graph.Add(total, graph.Scale(loss(depth), w.Weight*math.Pow(w.Decay, float64(i))/float64(len(depths))))
	}
	return total
}

// pooledMean is the weighted mean of x over the pixels of all workers, or 0 if none has weight.
func pooledMean(x, weights graph.Node) graph.Node {
	return graph.Div(graph.AllReduce(graph.Sum(graph.Mul(x, weights))), graph.Shift(graph.AllReduce(graph.Sum(weights)), 1e-7))
}

// masked applies a user's mask, which may be the zero Node.
func masked(weights, mask graph.Node) graph.Node {
	if !mask.Present() {
		return weights
	}
	return graph.Mul(weights, mask)
}
