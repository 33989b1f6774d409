package native

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// A join of channels needs no copy of a part that is computed straight into its place.

// A seat is a place among the inputs of a Concat.
type seat struct {
	join  *ir.Node
	input int
}

// chooseSeats gives each part of a join of channels its first seat, if it is wide enough to be read well from there.
func chooseSeats(nodes []*ir.Node) map[*ir.Node]seat {
	seats := map[*ir.Node]seat{}
	for _, n := range nodes {
		for i := 0; n.Op == ir.Concat && n.Axis == len(n.Shape)-1 && n.Axis > 0 && i < len(n.Inputs); i++ {
			if x := n.Inputs[i]; seats[x].join == nil && x.Shape[n.Axis] >= lineFloats {
				seats[x] = seat{n, i}
			}
		}
	}
	return seats
}

// destination returns memory for n's value: its seat, or a new array.
func (c *compiler) destination(n *ir.Node) view {
	if s := c.seats[n]; s.join != nil {
		c.taken[s] = true
		return c.place(s)
	}
	return c.allocate(n.Shape...)
}

func (c *compiler) place(s seat) view {
	n := s.join
	if _, allocated := c.joins[n]; !allocated {
		c.joins[n] = c.destination(n)
	}
	offset := make([]int, len(n.Shape))
	for _, x := range n.Inputs[:s.input] {
		offset[n.Axis] += x.Shape[n.Axis]
	}
	return c.joins[n].slice(offset, slices.Clone(n.Inputs[s.input].Shape))
}

// concat copies the parts that are not in their places yet.
func (c *compiler) concat(n *ir.Node) view {
	for i, x := range n.Inputs {
		if s := (seat{n, i}); !c.taken[s] {
			c.fuse(x, c.place(s), nil)
		}
	}
	return c.joins[n]
}

func (c *compiler) pad(n *ir.Node) view {
	out := c.allocate(n.Shape...)
	c.clear(out)
	c.fuse(n.Inputs[0], out.slice(n.Offset, n.Inputs[0].Shape), nil)
	return out
}
