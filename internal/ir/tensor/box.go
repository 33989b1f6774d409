package tensor

import (
	"iter"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Positions visits the positions of a shape in row-major order, with their numbers. It reuses the slice.
func Positions(shape []int) iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		at := make([]int, len(shape))
		for i, size := 0, ir.Size(shape); i < size && yield(i, at); i++ {
			for axis := len(shape) - 1; axis >= 0; axis-- {
				at[axis]++
				if at[axis] < shape[axis] {
					break
				}
				at[axis] = 0
			}
		}
	}
}

// Position undoes the numbering of [Positions].
func Position(shape []int, number int) []int {
	at := make([]int, len(shape))
	for axis, side := range slices.Backward(shape) {
		at[axis], number = number%side, number/side
	}
	return at
}

// Runs visits the rows of pixels that two grids share, if the first begins at offset within
// the second: a row's first pixel in each, and its length.
func Runs(first, second, offset []int, visit func(a, b, n int)) {
	var walk func(axis, a, b int)
	walk = func(axis, a, b int) {
		begin := max(-offset[axis], 0)
		end := min(first[axis], second[axis]-offset[axis])
		a, b = a*first[axis], b*second[axis]+offset[axis]
		for i := begin; i < end; i++ {
			if axis == len(offset)-1 {
				visit(a+i, b+i, end-i)
				return
			}
			walk(axis+1, a+i, b+i)
		}
	}
	walk(0, 0, 0)
}

// CopyBox fills dst with what src has from offset on. Both are [space..., channels].
func CopyBox(dst, src Tensor, offset []int) {
	channels := dst.Shape[len(offset)]
	Runs(dst.Shape, src.Shape, offset, func(to, from, n int) {
		copy(dst.Values[to*channels:][:n*channels], src.Values[from*channels:])
	})
}

// Minus is a - b, along each axis.
func Minus(a, b []int) []int {
	difference := slices.Clone(a)
	for axis := range b {
		difference[axis] -= b[axis]
	}
	return difference
}

// Volume is the product of some sides, which may be too large for an int.
func Volume(space []int) float64 {
	volume := 1.0
	for _, side := range space {
		volume *= float64(side)
	}
	return volume
}
