package photometric

import (
	"math"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// SSIM is the structural similarity of two images at each pixel and channel, over 3×3 windows.
func SSIM(a, b graph.Node) graph.Node {
	const c1, c2 = 1e-4, 9e-4
	a, b = graph.PadReflect(a, 1), graph.PadReflect(b, 1)
	mean := func(x graph.Node) graph.Node { return graph.AvgPool(x, 3, graph.Window{}) }
	product := graph.Mul(mean(a), mean(b))
	squares := graph.Add(square(mean(a)), square(mean(b)))
	covariance := graph.Sub(mean(graph.Mul(a, b)), product)
	variances := graph.Sub(mean(graph.Add(square(a), square(b))), squares)
	return graph.Div(
		graph.Mul(graph.Shift(graph.Scale(product, 2), c1), graph.Shift(graph.Scale(covariance, 2), c2)),
		graph.Mul(graph.Shift(squares, c1), graph.Shift(variances, c2)))
}

// Error is the photometric error at each pixel, [batch, H, W, 1]: α·(1 - SSIM)/2 + (1 - α)·L1.
func Error(a, b graph.Node, alpha float64) graph.Node {
	difference := graph.Abs(graph.Sub(a, b))
	if alpha > 0 {
		dssim := graph.Min(graph.ReLU(graph.Shift(graph.Scale(SSIM(a, b), -0.5), 0.5)), a.Scalar(1))
		difference = graph.Add(graph.Scale(dssim, alpha), graph.Scale(difference, 1-alpha))
	}
	return graph.Mean(difference, -1)
}

// Frames are a target and its contexts, without colour jitter. A context (Monodepth2's source frame) is a neighbour in
// time, or the other camera of a stereo pair.
type Frames struct {
	Target, Intrinsics graph.Node
	// Each pose takes the target camera's points into the camera of its context.
	Contexts, Poses []graph.Node
	// Mask weighs the target's pixels. It may be the zero Node.
	Mask graph.Node
}

// Reprojection is Monodepth2's minimum reprojection loss: at each pixel, the least photometric error of any warped
// context. The published settings are weight 1, decay 1, ssim 0.85 and automask.
type Reprojection struct {
	Weighting
	// SSIM is α, the weight of SSIM in the photometric error.
	SSIM float64 `key:"ssim" min:"0" max:"1"`
	// Automask is auto-masking: it leaves out pixels that match better unwarped, as under a static camera.
	Automask bool `key:"automask"`
}

// Term averages over the unmasked pixels of all workers. It also returns the pixels' weights at the finest scale, of
// [batch, H, W, 1].
func (r Reprojection) Term(s nn.Scope, depths []graph.Node, f Frames) (term task.Term, kept graph.Node) {
	outOfView := f.Target.Scalar(1e9)
	loss := r.combine(depths, func(depth graph.Node) graph.Node {
		depth = graph.Resize(depth, f.Target, graph.LinearAligned)
		minError, identityError := outOfView, outOfView
		for i, context := range f.Contexts {
			warped, inView := Warp(context, depth, f.Intrinsics, f.Poses[i])
			minError = graph.Min(minError, graph.Where(inView, Error(warped, f.Target, r.SSIM), outOfView))
		}
		if r.Automask {
			for _, context := range f.Contexts {
				identityError = graph.Min(identityError, Error(context, f.Target, r.SSIM))
			}
			identityError = graph.Add(identityError, graph.Scale(normal(s.In("automask"), identityError.Shape()), 1e-5)) // breaks ties
		}
		weights := masked(graph.Less(minError, identityError), f.Mask)
		if !kept.Present() {
			kept = weights
		}
		return pooledMean(minError, weights)
	})
	return task.Term{Name: "reprojection", Sum: graph.Scale(loss, float64(f.Target.Dim(0)))}, kept
}

// normal samples the standard normal distribution by the Box-Muller transform.
func normal(s nn.Scope, shape []int) graph.Node {
	radius := graph.Sqrt(graph.Scale(graph.Log(graph.Shift(graph.Neg(s.Random(shape...)), 1)), -2))
	return graph.Mul(radius, graph.Cos(graph.Scale(s.Random(shape...), 2*math.Pi)))
}

// Smoothness is the edge-aware smoothness loss: it penalises gradients of mean-normalised depth, less so at image edges.
// The published settings are weight 1e-4 and decay 0.5; Monodepth2's are 1e-3 and inverse.
type Smoothness struct {
	Weighting
	// Inverse smooths 1/depth.
	Inverse bool `key:"inverse"`
}

// Term compares each depth with the image at its own size.
func (m Smoothness) Term(depths []graph.Node, image graph.Node) task.Term {
	loss := m.combine(depths, func(depth graph.Node) graph.Node {
		if m.Inverse {
			depth = reciprocal(depth)
		}
		depth = graph.Div(depth, graph.Shift(graph.Mean(depth, 1, 2), 1e-7))
		small := graph.Resize(image, depth, graph.LinearAligned)
		along := func(axis int) graph.Node {
			return graph.Mean(graph.Mul(absGradient(depth, axis), graph.Exp(graph.Neg(graph.Mean(absGradient(small, axis), -1)))))
		}
		return graph.Add(along(1), along(2))
	})
	return task.Term{Name: "smoothness", Sum: graph.Scale(loss, float64(image.Dim(0)))}
}

// absGradient is the absolute difference of neighbours along an axis.
func absGradient(x graph.Node, axis int) graph.Node {
	n := x.Dim(axis)
	return graph.Abs(graph.Sub(graph.Slice(x, axis, 1, n), graph.Slice(x, axis, 0, n-1)))
}
