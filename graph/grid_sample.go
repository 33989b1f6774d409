package graph

import "slices"

// GridSample is PyTorch's grid_sample. It reads an image of [batch, H, W, channels] at a grid of [batch, h, w, 2],
// giving [batch, h, w, channels], or likewise a volume at a grid of [batch, d, h, w, 3].
//
// A position is x, y, then z, each from -1 to 1. Those are the centres of the end pixels if the corners
// are aligned, and otherwise their outer edges; [Reflect] mirrors about them. The mode is [Nearest], which rounds
// halves to even, [Linear] or [Cubic], and the padding is not [Circular]. Except for images with Linear,
// the batch may have up to 2²⁴ pixels.
func GridSample(image, grid Node, mode Interpolation, padding Padding, alignCorners bool) Node {
	axes := image.Rank() - 2
	if axes < 2 || axes > 3 || grid.Rank() != image.Rank() || grid.Dim(0) != image.Dim(0) || grid.Dim(-1) != axes {
		image.fail("grid sample: an input of shape %v does not fit a grid of shape %v", image.Shape(), grid.Shape())
	}
	if mode != Nearest && mode != Linear && mode != Cubic || padding < Zeros || padding > Reflect {
		image.fail("grid sample: interpolation %d with padding %d is not supported", mode, padding)
	}
	sizes := make([]float32, axes)
	for i := range sizes {
		sizes[i] = float32(image.Dim(axes - i))
	}
	s := gridSampler{image.Const(sizes, axes), padding, alignCorners}
	positions := s.inPixels(grid)
	switch {
	case mode == Nearest:
		return s.gather(image, []gridTap{{roundToEven(s.padded(positions)), image.Scalar(1)}})
	case mode == Cubic:
		return s.gather(image, s.cubicTaps(positions))
	case axes == 3:
		positions = s.padded(positions)
		first := Floor(positions)
		fraction := Sub(positions, first)
		return s.gather(image, []gridTap{{first, Sub(image.Scalar(1), fraction)}, {Shift(first, 1), fraction}})
	case padding == Zeros:
		// Sample has no gradient on the border, so that lies a pixel beyond the last position that needs one.
		return Sample(Pad(Pad(image, 1, 2, 1), 2, 2, 1), Shift(positions, 2))
	}
	return Sample(image, s.reflected(positions))
}

// A gridSampler works on all the coordinates of a position at once, along the last axis.
type gridSampler struct {
	sizes   Node
	padding Padding
	aligned bool
}

// A gridTap is a pixel that is read along each axis, with its weight along each.
type gridTap struct{ at, weight Node }

func (s gridSampler) inPixels(grid Node) Node {
	if s.aligned {
		return Mul(Shift(grid, 1), Scale(Shift(s.sizes, -1), 0.5))
	}
	return Shift(Mul(Shift(grid, 1), Scale(s.sizes, 0.5)), -0.5)
}

// reflected folds positions into the image, if that is the padding.
func (s gridSampler) reflected(positions Node) Node {
	if s.padding != Reflect {
		return positions
	}
	span, edge := s.sizes, 0.5
	if s.aligned {
		span, edge = Max(Shift(s.sizes, -1), s.sizes.Scalar(1)), 0
	}
	period, distance := Scale(span, 2), Shift(positions, edge)
	nearest := Mul(Floor(Shift(Div(distance, period), 0.5)), period)
	return Shift(Abs(Sub(distance, nearest)), -edge)
}

// padded moves positions into the image, unless there are zeros around it. The border has no gradient.
func (s gridSampler) padded(positions Node) Node {
	if s.padding == Zeros {
		return positions
	}
	positions, last := ReLU(s.reflected(positions)), Shift(s.sizes, -1)
	return Where(Less(positions, last), positions, last)
}

func roundToEven(x Node) Node {
	up := Floor(Shift(x, 0.5))
	return Where(Equal(Sub(up, x), x.Scalar(0.5)), Scale(Floor(Scale(up, 0.5)), 2), up)
}

// cubicTaps has the weights of Keys' cubic convolution kernel.
func (s gridSampler) cubicTaps(positions Node) (taps []gridTap) {
	const a = -0.75
	first := Floor(positions)
	t := Sub(positions, first)
	u := Sub(t.Scalar(1), t)
	near := func(d Node) Node { return Shift(Mul(Shift(Scale(d, a+2), -(a+3)), Mul(d, d)), 1) }
	both := Scale(Mul(t, u), a)
	for i, weight := range []Node{Mul(both, u), near(t), near(u), Mul(both, t)} {
		taps = append(taps, gridTap{s.padded(Shift(first, float64(i-1))), weight})
	}
	return taps
}

// gather adds up the pixels at every combination of taps along the axes. Those outside the image count as 0.
func (s gridSampler) gather(image Node, taps []gridTap) Node {
	pixels, axes := Reshape(image, -1, image.Dim(-1)), image.Rank()-2
	if pixels.Dim(0) > 1<<24 && !image.verbatim() {
		image.fail("grid sample: shape %v has over 2^24 pixels: use a smaller batch", image.Shape())
	}
	taps = slices.Clone(taps)
	for i, t := range taps {
		inside := Mul(Less(image.Scalar(-1), t.at), Less(t.at, s.sizes))
		taps[i] = gridTap{Where(inside, t.at, image.Scalar(0)), Where(inside, t.weight, image.Scalar(0))}
	}
	// sum goes through the axes from one on, given the index over those before it.
	var sum func(axis int, index Node) Node
	sum = func(axis int, index Node) (total Node) {
		if axis > axes {
			return Gather(pixels, Reshape(index, index.Shape()[:axes+1]...))
		}
		along := func(x Node) Node { return Slice(x, -1, axes-axis, axes-axis+1) }
		for i, t := range taps {
			values := sum(axis+1, MulAdd(index, image.Scalar(float64(image.Dim(axis))), along(t.at)))
			if i == 0 {
				total = Mul(values, along(t.weight))
			} else {
				total = MulAdd(values, along(t.weight), total)
			}
		}
		return total
	}
	return sum(1, Iota(image, 0))
}
