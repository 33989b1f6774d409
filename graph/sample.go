package graph

import "github.com/stipple-ml/stipple/internal/ir"

// Sample is PyTorch's grid_sample with border padding, but in pixels.
// It reads an image of [batch, H, W, channels] bilinearly at positions of [batch, h, w, 2],
// giving [batch, h, w, channels]. A position is x then y in pixels, whose centres are whole numbers.
// It is clamped to the image, and NaN counts as 0. On and beyond the border its gradient is 0.
func Sample(image, positions Node) Node {
	if image.Rank() != 4 || positions.Rank() != 4 || positions.Dim(0) != image.Dim(0) || positions.Dim(3) != 2 {
		image.fail("sample: an image of shape %v does not fit positions of shape %v", image.Shape(), positions.Shape())
	}
	return apply(ir.Sample, append(positions.Shape()[:3], image.Dim(3)), ir.Attr{}, image, positions)
}

func sampleGradient(n *ir.Node, i int, dy Node) Node {
	image, positions := wrap(n.Inputs[0]), wrap(n.Inputs[1])
	if i == 0 {
		return apply(ir.SampleGradImage, image.Shape(), n.Attr, dy, positions)
	}
	return apply(ir.SampleGradPositions, positions.Shape(), n.Attr, image, positions, dy)
}
