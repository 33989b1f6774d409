package native

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// A buffer is memory for one value. Its data is only set once a plan runs.
type buffer struct {
	size     int  // in elements
	narrow   bool // they are bfloat16, two to each float of data
	data     []float32
	external bool    // an input, constant or variable, outside the arena
	aliasOf  *buffer // whose memory it reuses, for an operation in place
	offset   int     // in the arena

	// Its lifetime, by index of step. For an external buffer, first and written are -1.
	first, written, last int
	read                 bool
	accesses             []access
}

func (b *buffer) root() *buffer {
	for b.aliasOf != nil {
		b = b.aliasOf
	}
	return b
}

// A view is an array within a buffer. Strides count elements, and 0 broadcasts.
type view struct {
	*buffer
	start          int
	shape, strides []int
}

func denseView(b *buffer, shape []int) view {
	strides := make([]int, len(shape))
	for axis := range shape {
		strides[axis] = ir.Size(shape[axis+1:])
	}
	return view{buffer: b, shape: shape, strides: strides}
}

// data is for a view of float32, or of [view.pairs].
func (v *view) data() []float32 { return v.buffer.data[v.start:] }

func (v view) dense() bool { return v.evenlySpaced(len(v.shape), 1) }

// whole reports whether the view is its whole buffer, in order.
func (v view) whole() bool { return v.dense() && ir.Size(v.shape) == v.size }

// evenlySpaced reports whether the positions of the first axes, in order, lie one stride apart.
func (v view) evenlySpaced(axes, stride int) bool {
	for axis := axes - 1; axis >= 0; axis-- {
		if v.shape[axis] > 1 && v.strides[axis] != stride {
			return false
		}
		stride *= v.shape[axis]
	}
	return true
}

func (v view) broadcast(shape []int) view {
	strides := make([]int, len(shape))
	for axis, n := range v.shape {
		if n > 1 {
			strides[len(shape)-len(v.shape)+axis] = v.strides[axis]
		}
	}
	return view{v.buffer, v.start, shape, strides}
}

func (v view) slice(offset, shape []int) view {
	for axis, n := range offset {
		v.start += n * v.strides[axis]
	}
	v.shape = shape
	return v
}

func (v view) permute(axes []int) view {
	shape, strides := slices.Clone(v.shape), slices.Clone(v.strides)
	for to, from := range axes {
		shape[to], strides[to] = v.shape[from], v.strides[from]
	}
	return view{v.buffer, v.start, shape, strides}
}

// transpose exchanges the last two axes.
func (v view) transpose() view {
	v.shape, v.strides = slices.Clone(v.shape), slices.Clone(v.strides)
	slices.Reverse(v.shape[len(v.shape)-2:])
	slices.Reverse(v.strides[len(v.strides)-2:])
	return v
}

// reshape fails unless strides can describe the new shape, with a last one of 1.
func (v view) reshape(shape []int) (_ view, ok bool) {
	strides := make([]int, len(shape))
	// What is left of a run of old axes, whose elements lie one stride apart.
	left, stride, old := 1, 1, len(v.shape)-1
	for axis, n := range slices.Backward(shape) {
		for ; left%n != 0; old-- {
			switch size := v.shape[old]; {
			case size == 1:
			case left == 1 && ir.Size(shape[axis+1:]) > 1:
				left, stride = size, v.strides[old]
			case v.strides[old] == left*stride:
				left *= size
			default:
				return view{}, false
			}
		}
		strides[axis], left, stride = stride, left/n, stride*n
	}
	return view{v.buffer, v.start, shape, strides}, true
}
