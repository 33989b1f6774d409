package native

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Concat is in place: along the channels, it needs no copy of an input that was computed straight into its slice of the result.

// A concatSlot is one input of a Concat.
type concatSlot struct {
	concat *ir.Node
	input  int
}

// chooseConcatSlots gives each input of a channel Concat its first slot, if it is wide enough to be read well from there.
func chooseConcatSlots(nodes []*ir.Node) map[*ir.Node]concatSlot {
	slots := map[*ir.Node]concatSlot{}
	for _, n := range nodes {
		for i := 0; n.Op == ir.Concat && n.Axis == len(n.Shape)-1 && n.Axis > 0 && i < len(n.Inputs); i++ {
			if x := n.Inputs[i]; slots[x].concat == nil && x.Shape[n.Axis] >= lineFloats {
				slots[x] = concatSlot{n, i}
			}
		}
	}
	return slots
}

// destination returns memory for n's value: its slot in a Concat, or a new array.
func (c *compiler) destination(n *ir.Node) view {
	if s := c.concatSlots[n]; s.concat != nil {
		c.writtenInPlace[s] = true
		return c.slotView(s)
	}
	return c.storage(n)
}

func (c *compiler) slotView(s concatSlot) view {
	n := s.concat
	if _, allocated := c.concats[n]; !allocated {
		c.concats[n] = c.destination(n)
	}
	offset := make([]int, len(n.Shape))
	for _, x := range n.Inputs[:s.input] {
		offset[n.Axis] += x.Shape[n.Axis]
	}
	return c.concats[n].slice(offset, slices.Clone(n.Inputs[s.input].Shape))
}

// concat copies the inputs that were not written in place.
func (c *compiler) concat(n *ir.Node) view {
	for i, x := range n.Inputs {
		if s := (concatSlot{n, i}); !c.writtenInPlace[s] {
			c.fuse(x, c.slotView(s), nil)
		}
	}
	return c.concats[n]
}

func (c *compiler) pad(n *ir.Node) view {
	out := c.storage(n)
	c.clear(out)
	c.fuse(n.Inputs[0], out.slice(n.Offset, n.Inputs[0].Shape), nil)
	return out
}
