package imported

import (
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/nn"
)

var normOperators = map[string]operator{
	"batch_norm": func(c *call) any {
		training := c.bool("training", false)
		return c.batchNorm(!c.has("running_mean") || c.training(training))
	},
	"instance_norm": instanceNorm,
	"group_norm":    func(c *call) any { return c.groupNorm(c.int("num_groups", 1)) },
	"layer_norm": func(c *call) any {
		x, count := c.x(), len(c.ints("normalized_shape"))
		kept := x.shape[:x.rank()-count]
		if count > 1 || len(kept) == 0 {
			x = x.reshape(slices.Concat([]int{1}, kept, []int{-1})...)
		}
		y := x.along(x.rank()-1, func(x graph.Node) graph.Node {
			scale, shift := c.affine(x.Dim(-1))
			return graph.LayerNorm(x, scale, shift, c.float("eps", 1e-5))
		})
		if x != c.x() {
			return y.reshape(c.x().shape...)
		}
		return y
	},
	"rms_norm": func(c *call) any {
		x := c.x()
		axes := identity(x.rank())[x.rank()-len(c.ints("normalized_shape")):]
		y := x.div(x.mul(x).mean(axes).shift(c.float("eps", 0x1p-23)).sqrt())
		if c.has("weight") {
			return y.mul(c.array("weight"))
		}
		return y
	},
	"_weight_norm": func(c *call) any {
		v := c.x()
		axes := slices.DeleteFunc(identity(v.rank()), func(axis int) bool { return axis == c.int("dim", 0) })
		return v.mul(c.array("g").div(v.mul(v).sum(axes).sqrt()))
	},
}

// training says whether a layer is in train mode, given the flag that it was exported with. A frozen module never is.
// A plain file of eval mode says nothing of train mode, so there the module decides alone.
func (c *call) training(flag bool) bool {
	if c.network.Train != nil && (!flag || c.program == c.network.Eval) {
		return flag
	}
	return within(c.scope, c.node.Module).Training()
}

// perChannel is an optional argument of [channels].
func (c *call) perChannel(name string, otherwise float64, channels int) graph.Node {
	switch a := c.array(name); {
	case a == nil:
		return c.full(otherwise, channels).plain()
	case a.rank() > 1:
		return a.reshape(-1).plain()
	default:
		return a.plain()
	}
}

func (c *call) affine(channels int) (scale, shift graph.Node) {
	return c.perChannel("weight", 1, channels), c.perChannel("bias", 0, channels)
}

func (c *call) groupNorm(groups int) *array {
	return c.x().image(func(x graph.Node) graph.Node {
		scale, shift := c.affine(x.Dim(-1))
		return graph.GroupNorm(x, scale, shift, groups, c.float("eps", 1e-5))
	})
}

// batchNorm is nn.BatchNorm, so that an imported layer fuses and synchronises as a built-in one does. That layer finds
// its variables by name, and these may be tied, missing or computed, so it gets a scope of its own that holds them.
func (c *call) batchNorm(training bool) *array {
	channels, momentum := c.x().shape[1], c.float("momentum", 0.1)
	s, record := newScope(training)
	record.SyncBatchNorm = trace.Unwrap(c.scope).SyncBatchNorm
	for i, name := range []string{"bias", "weight", "running_mean", "running_var"} {
		v := record.Declare(&trace.Variable{Name: name, Shape: []int{channels}, Buffer: i >= 2})
		v.Node = ir.Unwrap(c.perChannel(name, float64(i%2), channels))
	}
	y := c.x().image(func(x graph.Node) graph.Node {
		return nn.BatchNorm{Epsilon: max(c.float("eps", 1e-5), 1e-38), Momentum: momentum}.Apply(s, x)
	})
	for _, v := range record.Variables {
		if v.Changed && c.has(v.Name) && momentum != 0 {
			c.arg(v.Name).(*cell).write(c.wrap(ir.Wrap[graph.Node](v.Node), identity(1)))
		}
	}
	return y
}

func instanceNorm(c *call) any {
	x, momentum, own := c.x(), c.float("momentum", 0.1), c.bool("use_input_stats", true)
	if c.has("running_mean") {
		if !c.training(own) {
			return c.batchNorm(false)
		}
		space := identity(x.rank())[2:]
		update := func(name string, each *array) {
			running := c.arg(name).(*cell)
			running.write(running.read().scale(1 - momentum).add(each.mean([]int{0}).reshape(-1).scale(momentum)).detach())
		}
		update("running_mean", x.mean(space))
		update("running_var", x.variance(space, 1))
	}
	return c.groupNorm(x.shape[1])
}
