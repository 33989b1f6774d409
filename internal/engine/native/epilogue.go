package native

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

// An epilogue is the elementwise work fused into a convolution or GEMM, and done on each block of its
// result while that is in the cache. It takes in rounding, a batch norm in eval mode, a residual sum,
// an activation, and ReLU's gradient, none of which then needs a pass over memory.
type epilogue []postOp

// A postOp is one operation of an epilogue, in place. Its operand, if it has one, is [pixels, channels].
type postOp struct {
	op      kernel.RowOp
	operand view
}

// apply runs on some channels of n pixels, from first on and step apart. y starts at the first of those values.
func (e epilogue) apply(w *worker, y []float32, yRow, first, step, n int, channels block) {
	for i := range e {
		if f := &e[i]; f.operand.buffer == nil {
			w.Rows(f.op, y, yRow, y, yRow, n, channels.size)
		} else if row := f.operand.strides[0]; !f.operand.narrow {
			w.Rows(f.op, y, yRow, f.operand.data()[first*row+channels.begin:], step*row, n, channels.size)
		} else {
			for done, most := 0, len(w.operand)/channels.size; done < n; done += most {
				rows := min(most, n-done)
				w.load(w.operand[:], channels.size, f.operand.buffer, f.operand.start+(first+done*step)*row+channels.begin, step*row, 1, rows, channels.size)
				w.Rows(f.op, y[done*yRow:], yRow, w.operand[:], channels.size, rows, channels.size)
			}
		}
	}
}

// with lists some views and the epilogue's operands.
func (e epilogue) with(views ...view) []view {
	for _, f := range e {
		views = append(views, f.operand)
	}
	return views
}

var roundings = map[ir.Type]kernel.RowOp{ir.BFloat16: kernel.RoundBFloat16Rows, ir.Float16: kernel.RoundFloat16Rows}

// rounding is an epilogue that gives values of a type.
func rounding(t ir.Type) epilogue {
	if t == ir.Float32 {
		return nil
	}
	return epilogue{{op: roundings[t]}}
}

// all applies an epilogue that has no operands.
func (e epilogue) all(w *worker, values []float32) {
	e.apply(w, values, 0, 0, 0, 1, block{0, len(values)})
}

// A chain is a convolution or GEMM, and then the nodes of its epilogue.
type chain []*ir.Node

func (ch chain) last() *ir.Node { return ch[len(ch)-1] }

// chooseChains is epilogue fusion. It gives each chain by its last node, and marks the other nodes as inline.
func chooseChains(nodes []*ir.Node, users map[*ir.Node]int, inline map[*ir.Node]bool) map[*ir.Node]chain {
	chains := map[*ir.Node]chain{}
	for _, n := range nodes {
		if n.Op == ir.Conv || n.Op == ir.ConvGradInput || n.Op == ir.MatMul {
			chains[n] = chain{n}
		}
		var from *ir.Node
		for _, x := range n.Inputs {
			// Fusing delays a GEMM until the epilogue's operands exist. A weight gradient would hold its layer's activations meanwhile.
			delayable := chains[x] != nil && (x.Op != ir.MatMul || !x.TransposeA)
			if delayable && users[x] == 1 && fitsEpilogue(n, x, inline) && (from == nil || x.ID > from.ID) {
				from = x
			}
		}
		if from != nil {
			chains[n] = slices.Concat(chains[from], chain{n})
			inline[from], inline[n] = true, false
			delete(chains, from)
		}
	}
	return chains
}

// fitsEpilogue reports whether n can be done in place on x, with operands that are in memory anyway.
func fitsEpilogue(n, x *ir.Node, inline map[*ir.Node]bool) bool {
	at, channels := slices.Index(n.Inputs, x), x.Shape[len(x.Shape)-1:]
	if !slices.Equal(n.Shape, x.Shape) {
		return false
	}
	if n.Op == ir.Min && n.High != 0 {
		return at == 0
	}
	for i, operand := range n.Inputs {
		fits := slices.Equal(operand.Shape, x.Shape) || slices.Equal(operand.Shape, channels)
		if i != at && (operand == x || !fits || inline[operand] || operand.Op == ir.Broadcast) {
			return false
		}
	}
	_, activates := activations[n.Op]
	return activates || slices.Contains([]ir.Op{ir.Cast, ir.Add, ir.Mul}, n.Op) || n.Op == ir.MulAdd && at == 0 || n.Op == ir.Gate && at == 1
}

var activations = map[ir.Op]kernel.RowOp{ir.ReLU: kernel.ReLURows, ir.Swish: kernel.SwishRows, ir.GELU: kernel.GELURows}

var postOps = map[ir.Op][]kernel.RowOp{ // one for each operand
	ir.Add: {kernel.AddRows}, ir.Mul: {kernel.MulRows}, ir.MulAdd: {kernel.MulRows, kernel.AddRows}, ir.Gate: {kernel.GateRows},
}

func (c *compiler) epilogue(ch chain) epilogue {
	e := rounding(ch[0].Type)
	for i, n := range ch[1:] {
		switch n.Op {
		case ir.Cast:
			e = append(e, rounding(n.Type)...)
		case ir.ReLU, ir.Swish, ir.GELU:
			e = append(e, postOp{op: activations[n.Op]})
		case ir.Min:
			row := []int{n.Shape[len(n.Shape)-1]}
			high := denseView(external(slices.Repeat([]float32{float32(n.High)}, row[0]), row), row)
			e = append(e, postOp{kernel.MinRows, high.broadcast([]int{1, row[0]})})
		}
		operands := slices.DeleteFunc(slices.Clone(n.Inputs), func(x *ir.Node) bool { return x == ch[i] })
		for k, op := range postOps[n.Op] {
			e = append(e, postOp{op, c.asRows(operands[k])})
		}
	}
	return e
}

// asRows presents a value as [pixels, channels], with a row stride of 0 if it has only one pixel.
func (c *compiler) asRows(n *ir.Node) view {
	channels := n.Shape[len(n.Shape)-1]
	shape := []int{ir.Size(n.Shape) / channels, channels}
	v := c.reshaped(n, shape...)
	if v.strides[1] != 1 {
		v, _ = c.dense(n).reshape(shape)
	}
	return v.broadcast(shape)
}
