// Package optim has the optimisers, as graph code chained from shared parts, and
// their schedules. Each optimiser follows PyTorch's of the same name.
package optim

import (
	"math"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/config"
)

// A Param is one parameter during an update.
type Param struct {
	Name  string
	Value graph.Node
	// State returns a named array of the parameter's shape that starts as zeros,
	// and SetState gives it its next value.
	State    func(name string) graph.Node
	SetState func(name string, value graph.Node)
	// Rates is the scalars from [Rates].
	Rates [RateCount]graph.Node
}

// The numbers that change from one update to the next. They are inputs, so one plan serves them all.
const (
	learningRate = iota
	firstCorrection
	secondCorrection
	RateCount
)

// Rates computes them for a parameter that has had the given number of updates.
func Rates(o config.Optimiser, lr float64, updates int) [RateCount]float32 {
	rates := [RateCount]float32{learningRate: float32(lr)}
	if o.Betas != nil {
		t := float64(updates + 1)
		rates[firstCorrection] = float32(1 / (1 - math.Pow(o.Betas[0], t)))
		rates[secondCorrection] = float32(1 / math.Sqrt(1-math.Pow(o.Betas[1], t)))
	}
	return rates
}

// A part turns a direction, at first the gradient, into the next.
type part func(p *Param, direction graph.Node) graph.Node

// Update returns a parameter's next value.
func Update(o config.Optimiser, p *Param, gradient graph.Node) graph.Node {
	for _, apply := range parts(o) {
		gradient = apply(p, gradient)
	}
	return graph.Sub(p.Value, graph.Mul(gradient, p.Rates[learningRate]))
}

func parts(o config.Optimiser) []part {
	decay := weightDecay(*o.WeightDecay, o.NoDecay)
	switch *o.Name {
	case "sgd":
		return []part{decay, momentum(*o.Momentum, *o.Nesterov)}
	case "rmsprop":
		return []part{decay, rootMeanSquare(*o.Alpha, *o.Eps, *o.Centered), momentum(*o.Momentum, false)}
	case "adam":
		return []part{decay, adam(o.Betas, *o.Eps)}
	}
	// AdamW (Loshchilov and Hutter, 2019) differs only in decaying last.
	return []part{adam(o.Betas, *o.Eps), decay}
}

// weightDecay adds strength × the parameter, unless it is exempt.
func weightDecay(strength float64, exempt []string) part {
	return func(p *Param, d graph.Node) graph.Node {
		for _, pattern := range exempt {
			if pattern == config.Vectors && p.Value.Rank() <= 1 || Matches(pattern, p.Name) {
				return d
			}
		}
		if strength == 0 {
			return d
		}
		return graph.MulAdd(p.Value, d.Scalar(strength), d)
	}
}

// momentum keeps b = μ·b + d, and gives b, or d + μ·b for Nesterov's.
func momentum(mu float64, nesterov bool) part {
	return func(p *Param, d graph.Node) graph.Node {
		if mu == 0 {
			return d
		}
		b := graph.MulAdd(p.State("momentum"), d.Scalar(mu), d)
		p.SetState("momentum", b)
		if nesterov {
			return graph.MulAdd(b, d.Scalar(mu), d)
		}
		return b
	}
}

// adam gives m̂ / (√v̂ + ε), from bias-corrected averages of d and d² (Kingma and Ba, 2015).
func adam(betas []float64, epsilon float64) part {
	return func(p *Param, d graph.Node) graph.Node {
		mean, square := p.average("mean", betas[0], d), p.average("square", betas[1], graph.Mul(d, d))
		size := graph.MulAdd(graph.Sqrt(square), p.Rates[secondCorrection], d.Scalar(epsilon))
		return graph.Div(graph.Mul(mean, p.Rates[firstCorrection]), size)
	}
}

// rootMeanSquare gives d / (√v + ε), where v averages d², less the squared average of d if centred.
func rootMeanSquare(alpha, epsilon float64, centred bool) part {
	return func(p *Param, d graph.Node) graph.Node {
		square := p.average("square", alpha, graph.Mul(d, d))
		if centred {
			mean := p.average("mean", alpha, d)
			square = graph.ReLU(graph.Sub(square, graph.Mul(mean, mean))) // rounding can take it below 0
		}
		return graph.Div(d, graph.Shift(graph.Sqrt(square), epsilon))
	}
}

// average moves a state towards x, keeping the given share of it.
func (p *Param) average(name string, keep float64, x graph.Node) graph.Node {
	next := graph.MulAdd(p.State(name), x.Scalar(keep), graph.Scale(x, 1-keep))
	p.SetState(name, next)
	return next
}

// Clip limits gradients: each element to ±value, then their joint norm to norm.
// A limit of 0 is off. It also returns the sum of their squares before clipping.
func Clip(gradients []graph.Node, value, norm float64) (clipped []graph.Node, squares graph.Node) {
	squares = sumOfSquares(gradients)
	for _, g := range gradients {
		if value > 0 {
			g = graph.Min(graph.Max(g, g.Scalar(-value)), g.Scalar(value))
		}
		clipped = append(clipped, g)
	}
	if norm > 0 {
		size := graph.Shift(graph.Sqrt(sumOfSquares(clipped)), 1e-6)
		factor := graph.Min(graph.Div(size.Scalar(norm), size), size.Scalar(1))
		for i, g := range clipped {
			clipped[i] = graph.Mul(g, factor)
		}
	}
	return clipped, squares
}

func sumOfSquares(arrays []graph.Node) graph.Node {
	var sums []graph.Node
	for _, x := range arrays {
		sums = append(sums, graph.Reshape(graph.Sum(graph.Mul(x, x)), 1))
	}
	return graph.Sum(graph.Concat(0, sums[0], sums[1:]...))
}
