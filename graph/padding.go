package graph

// A Padding says what lies beyond the ends of an axis.
type Padding int

// The paddings, each with what it puts around a b c.
const (
	Zeros     Padding = iota // 0 0 a b c 0 0
	Replicate                // a a a b c c c, which grid_sample calls border
	Reflect                  // c b a b c b a
	Circular                 // b c a b c a b
)

// PadWith extends x before and after along one axis. It reflects or wraps around at most once.
func PadWith(x Node, axis, before, after int, padding Padding) Node {
	size := x.Dim(axis)
	switch longest := max(before, after); {
	case padding == Zeros:
		return Pad(x, axis, before, after)
	case padding < Zeros || padding > Circular:
		x.fail("pad: there is no padding %d", padding)
	case padding == Reflect && longest >= size, padding == Circular && longest > size:
		x.fail("pad: axis %d of shape %v is too short to give %d positions", axis, x.Shape(), longest)
	}
	return surround(x, axis, before, after, func(n int, start bool) Node {
		near := func(skip, n int, start bool) Node {
			if start {
				return Slice(x, axis, skip, skip+n)
			}
			return Slice(x, axis, size-skip-n, size-skip)
		}
		switch padding {
		case Replicate:
			return near(0, 1, start)
		case Reflect:
			return Flip(near(1, n, start), axis)
		}
		return near(0, n, !start)
	})
}

// PadConstant is [Pad] with any value.
func PadConstant(x Node, axis, before, after int, value float64) Node {
	if value == 0 {
		return Pad(x, axis, before, after)
	}
	return surround(x, axis, before, after, func(int, bool) Node { return x.Scalar(value) })
}

// surround puts x between two margins, each of which is broadcast to n positions along the axis.
func surround(x Node, axis, before, after int, margin func(n int, start bool) Node) Node {
	if before < 0 || after < 0 {
		x.fail("pad: %d and %d must not be negative", before, after)
	}
	side := func(n int, start bool) []Node {
		if n == 0 {
			return nil
		}
		shape := x.Shape()
		shape[x.axis(axis)] = n
		return []Node{Broadcast(margin(n, start), shape...)}
	}
	parts := append(append(side(before, true), x), side(after, false)...)
	return Concat(axis, parts[0], parts[1:]...)
}
