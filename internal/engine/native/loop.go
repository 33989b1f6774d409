package native

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

const (
	chunkFloats   = 1024 // a loop applies each kernel to this many elements at a time
	chunksPerTask = 32
	maxParts      = 128
	cachedFloats  = 1 << 16 // a smaller array is likely to be in the cache

	leastChunksPerTask, leastChunksPerPart = 4, 8
)

var mapKernels = map[ir.Op]kernel.Map{
	ir.Neg: kernel.Neg, ir.Abs: kernel.Abs, ir.Exp: kernel.Exp, ir.Log: kernel.Log, ir.Sqrt: kernel.Sqrt, ir.ReLU: kernel.ReLU,
	ir.Add: kernel.Add, ir.Sub: kernel.Sub, ir.Mul: kernel.Mul, ir.Div: kernel.Div, ir.Max: kernel.Max, ir.Min: kernel.Min,
	ir.Less: kernel.Less, ir.Equal: kernel.Equal, ir.Gate: kernel.Gate, ir.MulAdd: kernel.MulAdd, ir.Where: kernel.Where,
	ir.Floor: kernel.Floor, ir.Sin: kernel.Sin, ir.Cos: kernel.Cos,
	ir.Swish: kernel.Swish, ir.GELU: kernel.GELU, ir.Tanh: kernel.Tanh, ir.SwishGrad: kernel.SwishGrad, ir.GELUGrad: kernel.GELUGrad,
}

func mapKernel(n *ir.Node) kernel.Map {
	if n.Op == ir.Cast {
		return map[ir.Type]kernel.Map{ir.BFloat16: kernel.RoundBFloat16, ir.Float16: kernel.RoundFloat16}[n.Type]
	}
	return mapKernels[n.Op]
}

// A loop runs a fusion group. It tiles the group's shape into chunks of rows × cols, and
// takes each chunk through all the kernels while it is in the cache.
//
// Chunks that are reduced into the same results form a cell. A deep cell is split
// into parts, whose partial results are combined at the end.
type loop struct {
	rows, cols   dimension
	axes         []axis // over chunks: the kept ones, then the reduced ones
	depth        int    // chunks in a cell
	parts, share int    // parts in a cell, and chunks in a part
	units, batch int    // parts in all, and in a task

	loads, direct, stores []operand
	streams               []int // the loads that go through a large array in order
	reductions            []reduction
	code                  []instruction
	regions               []int // for each slot, its chunk of scratch
}

// A dimension is one or more axes of the shape that all operands cross evenly.
type dimension struct {
	size, block int
	reduced     bool
	strides     []int // by operand
}

// An axis counts the blocks of a dimension.
type axis struct {
	count      int
	dim        dimension
	rows, cols bool // it is that dimension
}

// An operand is a view as the loop sees it.
type operand struct {
	view
	slot       int
	row, col   int
	steps      []int // by axis
	contiguous bool  // a chunk is contiguous floats
}

type reduction struct {
	operand
	total    int // slot
	partials view
	combine  kernel.Map
	fold     kernel.RowOp
	identity []float32
}

type instruction struct {
	kernel       kernel.MapFunc
	dst, a, b, c int
}

func (c *compiler) newLoop(g *fusionGroup) *step {
	var views []view
	for _, v := range g.loads {
		views = append(views, v.from)
	}
	for _, s := range g.sinks {
		views = append(views, s.to)
	}
	l := &loop{}
	l.cut(mergeAxes(g, views))
	l.batch = c.grain(l.units, ceilDiv(leastChunksPerTask, l.share), ceilDiv(chunksPerTask, l.share))
	for i, v := range g.loads {
		l.loads = append(l.loads, l.operand(v.from, i, v.index))
		if o := l.loads[i]; o.col == 1 && (o.row >= l.cols.block || l.rows.block == 1) && o.size >= cachedFloats {
			l.streams = append(l.streams, i)
		}
	}
	regions := l.assemble(g, c.engine.kernels)
	for i, s := range g.sinks {
		o := l.operand(s.to, len(g.loads)+i, s.value.index)
		switch {
		case g.storedDirectly(s):
			l.direct = append(l.direct, o)
		case !s.reduces():
			l.stores = append(l.stores, o)
		default:
			r := reduction{o, len(l.regions), view{}, kernel.Add, kernel.SumRows, []float32{0}}
			if s.op == ir.ReduceMax {
				r.combine, r.fold, r.identity[0] = kernel.Max, kernel.MaxRows, float32(math.Inf(-1))
			}
			if l.parts > 1 {
				r.partials = c.allocate(l.parts, s.to.size)
				r.partials.writeAt(g.step)
			}
			l.reductions, l.regions = append(l.reductions, r), append(l.regions, regions)
			regions++
		}
	}
	s := &step{tasks: ceilDiv(l.units, l.batch), scratch: regions * regionFloats, run: l.run}
	s.cost = (Cost{Part: Part{"fused_loop", g.layer}, Bytes: bytesOf(views...)})
	if l.reductions != nil {
		s.cost.Operation = "fused_reduction"
	}
	if l.parts > 1 {
		s.finish = l.combineParts
	}
	return s
}

// mergeAxes coalesces dimensions, and returns at least two.
func mergeAxes(g *fusionGroup, views []view) []dimension {
	var dims []dimension
	for a, size := range g.shape {
		if size == 1 {
			continue
		}
		d := dimension{size: size, reduced: slices.Contains(g.axes, a)}
		for _, v := range views {
			d.strides = append(d.strides, v.strides[a])
		}
		if last := len(dims) - 1; last >= 0 && dims[last].reduced == d.reduced &&
			slices.EqualFunc(dims[last].strides, d.strides, func(outer, inner int) bool { return outer == inner*size }) {
			d.size *= dims[last].size
			dims = dims[:last]
		}
		dims = append(dims, d)
	}
	for len(dims) < 2 {
		dims = slices.Insert(dims, 0, dimension{size: 1, strides: slices.Repeat([]int{1}, len(views))})
	}
	return dims
}

// cut chooses the chunks, cells and parts. How a cell is summed depends on
// nothing but the cell, so a sample's result does not depend on its batch.
func (l *loop) cut(dims []dimension) {
	last := len(dims) - 1
	for i := range dims {
		dims[i].block = 1
	}
	dims[last].block = min(dims[last].size, chunkFloats)
	dims[last-1].block = min(dims[last-1].size, chunkFloats/dims[last].block)
	l.rows, l.cols = dims[last-1], dims[last]

	cells := 1
	l.depth = 1
	for _, reduced := range []bool{false, true} {
		for i, d := range dims {
			count := ceilDiv(d.size, d.block)
			if d.reduced != reduced || count == 1 {
				continue
			}
			l.axes = append(l.axes, axis{count, d, i == last-1, i == last})
			if reduced {
				l.depth *= count
			} else {
				cells *= count
			}
		}
	}
	l.share = min(l.depth, max(leastChunksPerPart, ceilDiv(l.depth, maxParts)))
	l.parts = ceilDiv(l.depth, l.share)
	l.units = cells * l.parts
}

func (l *loop) operand(v view, index, slot int) operand {
	o := operand{view: v, slot: slot, row: l.rows.strides[index], col: l.cols.strides[index]}
	o.contiguous = !v.narrow && o.col == 1 && (l.rows.block == 1 || o.row == l.cols.size)
	for _, a := range l.axes {
		o.steps = append(o.steps, a.dim.block*a.dim.strides[index])
	}
	return o
}

// assemble writes the code, allocates regions of scratch like registers, and returns how
// many there are. A computed value passes its region on after its last use.
func (l *loop) assemble(g *fusionGroup, kernels *kernel.Set) (regions int) {
	for _, s := range g.sinks {
		s.value.lastUse = len(g.values)
	}
	var free []int
	for _, v := range g.values {
		slots := [3]int{}
		for i, input := range v.inputs {
			slots[i] = input.index
			if input.inputs != nil && input.lastUse == v.index && slices.Index(v.inputs, input) == i {
				free = append(free, l.regions[input.index])
			}
		}
		if v.inputs != nil {
			l.code = append(l.code, instruction{kernels.Maps[v.kernel], v.index, slots[0], slots[1], slots[2]})
		}
		if v.inputs != nil && len(free) > 0 {
			l.regions, free = append(l.regions, free[len(free)-1]), free[:len(free)-1]
		} else {
			l.regions = append(l.regions, regions)
			regions++
		}
	}
	return regions
}
