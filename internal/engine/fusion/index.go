package fusion

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/internal/ir"
)

// An index is a position in a dense array, as a sum of multiples of the kernel's integer variables.
// Knowing that, and their ranges, spares most divisions and shows which loads can be vectors.
type index struct {
	terms    []term
	constant int
}

type term struct {
	factor int
	value
	size int // the value is at least 0, and less than this
}

func ranging(v value, size int) index {
	if size == 1 {
		return index{}
	}
	return index{terms: []term{{1, v, size}}}
}

func (x index) plus(y index) index {
	return index{slices.Concat(x.terms, y.terms), x.constant + y.constant}
}

func (x index) shifted(by int) index { return index{x.terms, x.constant + by} }

func (x index) times(factor int) index {
	y := index{slices.Clone(x.terms), x.constant * factor}
	for i := range y.terms {
		y.terms[i].factor *= factor
	}
	return y
}

func (x index) bounds() (low, high int) {
	low, high = x.constant, x.constant
	for _, t := range x.terms {
		low, high = low+min(t.factor*(t.size-1), 0), high+max(t.factor*(t.size-1), 0)
	}
	return low, high
}

// value is the index as an expression.
func (x index) value() value {
	var v value
	var parts []string
	for _, t := range x.terms {
		v.varies |= t.varies
		if t.factor == 1 {
			parts = append(parts, t.code)
		} else {
			parts = append(parts, fmt.Sprintf("%s * (I)%d", t.code, t.factor))
		}
	}
	slices.Sort(parts)
	if x.constant != 0 || len(parts) == 0 {
		parts = append(parts, strconv.Itoa(x.constant))
	}
	v.code = "(" + strings.Join(parts, " + ") + ")"
	return v
}

// factorOut writes x as multiples·d + rest, with rest not negative. It is exact if rest is less than d.
func (x index) factorOut(d int) (multiples, rest index, exact bool) {
	rest.constant = x.constant
	for _, t := range x.terms {
		if t.factor%d == 0 {
			t.factor /= d
			multiples.terms = append(multiples.terms, t)
		} else {
			rest.terms = append(rest.terms, t)
		}
	}
	low, high := rest.bounds()
	whole := low - (low%d+d)%d
	return multiples.shifted(whole / d), rest.shifted(-whole), high-whole < d
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}

// divide rounds down.
func (b *body) divide(x index, d int) (quotient, remainder index) {
	quotient, rest, exact := x.factorOut(d)
	if exact {
		return quotient, rest
	}
	for _, t := range rest.terms {
		common := gcd(d, t.factor)
		if high, low, exact := rest.factorOut(common); exact && common > 1 {
			q, r := b.divide(high, d/common)
			return quotient.plus(q), r.times(common).plus(low)
		}
	}
	_, high := rest.bounds()
	v := rest.value()
	return quotient.plus(ranging(b.define("I", "(U)%s / %d", v, d), high/d+1)), ranging(b.define("I", "(U)%s %% %d", v, d), d)
}

// A place is an element of an array of some shape.
type place struct {
	index
	shape []int
}

// along moves to an array that differs in the size of one axis. move maps the coordinate.
func (b *body) along(p place, axis, size int, move func(index) index) place {
	stride := ir.Size(p.shape[axis+1:])
	line, inner := b.divide(p.index, stride)
	outer, coordinate := b.divide(line, p.shape[axis])
	shape := slices.Clone(p.shape)
	shape[axis] = size
	return place{outer.times(size).plus(move(coordinate)).times(stride).plus(inner), shape}
}

// onEachAxis is along for every axis whose size differs from shape's.
func (b *body) onEachAxis(p place, shape []int, move func(axis int, coordinate index) index) index {
	for axis, size := range shape {
		if size != p.shape[axis] {
			p = b.along(p, axis, size, func(c index) index { return move(axis, c) })
		}
	}
	return p.index
}

// broadcast finds the element of an array that is broadcast to p.
func (b *body) broadcast(p place, shape []int) index {
	shape = append(slices.Repeat([]int{1}, len(p.shape)-len(shape)), shape...)
	return b.onEachAxis(p, shape, func(int, index) index { return index{} })
}

// spread takes an index over the given sizes, and gives each of its coordinates a new stride.
func (b *body) spread(x index, sizes, strides []int) (y index) {
	for i := len(sizes) - 1; i >= 0; {
		size, stride := sizes[i], strides[i]
		for i--; i >= 0 && (sizes[i] == 1 || strides[i] == size*stride); i-- {
			size *= sizes[i]
		}
		var coordinate index
		x, coordinate = b.divide(x, size)
		y = y.plus(coordinate.times(stride))
	}
	return y
}

// axesOf gives the sizes and strides of some axes of a dense array.
func axesOf(shape, axes []int) (sizes, strides []int) {
	for _, axis := range axes {
		sizes, strides = append(sizes, shape[axis]), append(strides, ir.Size(shape[axis+1:]))
	}
	return sizes, strides
}

// within narrows a mask to where 0 ≤ x < size. The zero mask is always true.
func (b *body) within(mask value, x index, size int) value {
	if low, high := x.bounds(); low >= 0 && high < size {
		return mask
	}
	if vectors, _, exact := x.factorOut(b.lanes); exact && size%b.lanes == 0 {
		x, size = vectors, size/b.lanes
	}
	if mask.code == "" {
		return b.define("bool", "(U)%s < %d", x.value(), size)
	}
	return b.define("bool", "%s && (U)%s < %d", mask, x.value(), size)
}

// firstLane is where a vector begins, if the lanes are at consecutive, aligned elements.
func (b *body) firstLane(x index) (first index, isVector bool) {
	vectors, rest, _ := x.factorOut(b.lanes)
	isLane := len(rest.terms) == 1 && rest.terms[0].value == lane && rest.terms[0].factor == 1 && rest.constant == 0
	return vectors.times(b.lanes), isLane && vectors.value().varies&byLane == 0
}
