package imported

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

var reductionOperators = map[string]operator{
	"sum":  func(c *call) any { return c.reduced(c.x().cast(c.kind(max(c.x().kind, integer))).sum) },
	"mean": func(c *call) any { return c.reduced(c.x().cast(c.kind(floating)).mean) },
	"amax": func(c *call) any { return c.reduced(c.x().largest) },
	"amin": func(c *call) any { return c.reduced(c.x().neg().largest).neg() },
	"any":  func(c *call) any { return c.reduced(c.x().cast(boolean).largest) },
	"all":  func(c *call) any { return c.reduced(c.x().not().largest).not() },
	"max":  func(c *call) any { return c.extreme(func(a *array) *array { return a }) },
	"min":  func(c *call) any { return c.extreme((*array).neg) },

	"argmax": func(c *call) any { return c.position(c.x()) },
	"argmin": func(c *call) any { return c.position(c.x().neg()) },

	"var":      func(c *call) any { return c.variance() },
	"std":      func(c *call) any { return c.variance().sqrt() },
	"var_mean": func(c *call) any { return []any{c.variance(), c.reduced(c.x().mean)} },
	"std_mean": func(c *call) any { return []any{c.variance().sqrt(), c.reduced(c.x().mean)} },

	"linalg_vector_norm": func(c *call) any { return c.norm(c.float("ord", 2)) },
	"norm":               func(c *call) any { return c.norm(c.float("p", 2)) },
	"logsumexp": func(c *call) any {
		return c.reduced(func(axes []int) *array {
			largest := c.x().largest(axes).detach()
			return c.x().sub(largest).exp().sum(axes).log().add(largest)
		})
	},
	"cumsum": func(c *call) any {
		x, axis := c.x().cast(c.kind(max(c.x().kind, integer))), c.axis("dim", 0)
		for step, n := 1, x.shape[axis]; step < n; step *= 2 { // the scan of Hillis and Steele
			x = x.add(x.pad(axis, step, -step))
		}
		return x
	},

	"softmax": softmax, "_softmax": softmax,
	"log_softmax": logSoftmax, "_log_softmax": logSoftmax,
}

func softmax(c *call) any {
	x, axis := c.softmaxInput()
	return x.along(axis, graph.Softmax).after(x.scores.normalised(axis == x.rank()-1))
}

func logSoftmax(c *call) any {
	x, axis := c.softmaxInput()
	return x.along(axis, graph.LogSoftmax)
}

func (c *call) softmaxInput() (x *array, axis int) {
	c.arg("half_to_float")
	return c.x().cast(c.kind(floating)), c.axis("dim", 0)
}

// reduced applies a reduction, which keeps its axes, as the arguments dim and keepdim say.
func (c *call) reduced(reduction func(axes []int) *array) *array {
	axes := c.axes("dim")
	if c.bool("keepdim", false) {
		return reduction(axes)
	}
	return reduction(axes).squeeze(axes...)
}

// reduce leaves some axes with size 1.
func (a *array) reduce(axes []int, start float64, host func(a, b float64) float64, device func(graph.Node, ...int) graph.Node) *array {
	switch {
	case len(axes) == 0 || a.rank() == 0:
		return a
	case !a.folded():
		return a.with(device(a.node, permuted(inverse(a.order), axes)...))
	}
	shape := slices.Clone(a.shape)
	for _, axis := range axes {
		shape[axis] = 1
	}
	result, values := a.fold(shape, a.kind, func([]int) float64 { return start }), a.elements()
	strides := result.expand(a.shape).strides
	for i, at := range tensor.Positions(a.shape) {
		to := 0
		for axis, position := range at {
			to += position * strides[axis]
		}
		result.values[to] = host(result.values[to], values[i])
	}
	return result
}

func (a *array) sum(axes []int) *array { return a.reduce(axes, 0, arithmetic["add"], graph.Sum) }
func (a *array) largest(axes []int) *array {
	return a.reduce(axes, math.Inf(-1), math.Max, graph.ReduceMax)
}
func (a *array) count(axes []int) float64 { return float64(ir.Size(permuted(a.shape, axes))) }
func (a *array) mean(axes []int) *array   { return a.sum(axes).scale(1 / a.count(axes)) }

// variance divides by the count less a correction.
func (a *array) variance(axes []int, correction float64) *array {
	centred := a.sub(a.mean(axes))
	return centred.mul(centred).sum(axes).scale(1 / (a.count(axes) - correction))
}

func (c *call) variance() *array {
	return c.reduced(func(axes []int) *array { return c.x().variance(axes, c.float("correction", c.float("unbiased", 1))) })
}

func (c *call) norm(p float64) *array {
	x := c.x().cast(c.kind(floating))
	switch {
	case p == 2:
		return c.reduced(x.mul(x).sum).sqrt()
	case math.IsInf(p, 1):
		return c.reduced(x.abs().largest)
	case p <= 0:
		c.fail("a norm of order %v is not supported", p)
	}
	return c.reduced(x.abs().pow(c.full(p)).sum).pow(c.full(1 / p))
}

// position is argmax, along dim or over everything.
func (c *call) position(x *array) *array {
	if !c.has("dim") {
		return x.reshape(-1).along(0, graph.ArgMax).reshape().as(integer)
	}
	return c.reduced(func(axes []int) *array { return x.along(axes[0], graph.ArgMax).as(integer) })
}

// extreme is max, or min if the sign negates. Along one axis, only the first of equal values gets the gradient.
func (c *call) extreme(sign func(*array) *array) any {
	x := sign(c.x())
	switch {
	case c.has("other"):
		return sign(x.max(sign(c.array("other"))))
	case !c.has("dim"):
		return sign(c.reduced(x.largest))
	}
	axis := c.axis("dim", 0)
	first := x.along(axis, graph.ArgMax).equal(c.iota(x.shape[axis]).onAxis(axis, x.rank()))
	return []any{c.reduced(where(first, c.x(), c.full(0).as(x.kind)).sum), c.position(x)}
}
