// Package photometric has the losses of monocular depth, as graph code: self-supervised ones as in Monodepth2, with
// their poses and view synthesis, and supervised ones.
//
// Images are [batch, H, W, channels], from 0 to 1. Depths and masks have one channel. Cameras are
// as in package camera: intrinsics are fx, fy, cx and cy, and a pose is the 3×4 matrix
// [rotation | translation]. Those may come in any shape that has the batch first.
//
// A loss takes depths at several scales, the finest first. Scale i counts Weight · Decayⁱ / scales.
package photometric

import (
	"github.com/stipple-ml/stipple/graph"
)

// Pose turns motions of [batch, 6] into poses of [batch, 3, 4]. A motion is an axis-angle rotation, and then a
// translation.
func Pose(motion graph.Node) graph.Node {
	r := graph.Reshape(graph.Slice(motion, 1, 0, 3), -1, 3, 1)
	translation := graph.Reshape(graph.Slice(motion, 1, 3, 6), -1, 3, 1)
	identity := r.Const([]float32{1, 0, 0, 0, 1, 0, 0, 0, 1}, 3, 3)
	generators := r.Const([]float32{
		0, 0, 0, 0, 0, -1, 0, 1, 0,
		0, 0, 1, 0, 0, 0, -1, 0, 0,
		0, -1, 0, 1, 0, 0, 0, 0, 0,
	}, 3, 9)
	cross := graph.Reshape(graph.Sum(graph.Mul(r, generators), 1), -1, 3, 3)
	outer := graph.Mul(r, graph.Reshape(r, -1, 1, 3))
	// Rodrigues's formula, arranged so that its gradient is right at and near no rotation.
	angle := graph.Sqrt(graph.Shift(graph.Sum(graph.Mul(r, r), 1), 1e-14))
	sinc := func(x graph.Node) graph.Node { return graph.Div(graph.Sin(x), x) }
	rotation := graph.MulAdd(sinc(angle), cross, graph.Mul(graph.Cos(angle), identity))
	rotation = graph.MulAdd(graph.Scale(square(sinc(graph.Scale(angle, 0.5))), 0.5), outer, rotation)
	return graph.Concat(2, rotation, translation)
}

// Inverse inverts poses.
func Inverse(pose graph.Node) graph.Node {
	pose = graph.Reshape(pose, pose.Dim(0), 3, 4)
	rotation, translation := graph.Slice(pose, 2, 0, 3), graph.Slice(pose, 2, 3, 4)
	back := graph.Neg(graph.Sum(graph.Mul(rotation, translation), 1))
	return graph.Permute(graph.Concat(1, rotation, back), 0, 2, 1)
}

// Warp is view synthesis by inverse warping: it samples a context frame where the target's pixels project to, given the
// target's depth and the pose from the target camera to the context camera. Both cameras have the same intrinsics.
// inView is 1 where the point lies within the context and in front of its camera; elsewhere the context's border is
// repeated.
func Warp(context, depth, intrinsics, pose graph.Node) (warped, inView graph.Node) {
	k, t := perSample(intrinsics, 4), perSample(pose, 12)
	fx, fy, cx, cy := k[0], k[1], k[2], k[3]
	right := graph.Div(graph.Sub(graph.Iota(depth, 2), cx), fx)
	down := graph.Div(graph.Sub(graph.Iota(depth, 1), cy), fy)
	var point [3]graph.Node
	for axis := range point {
		row := t[4*axis:]
		ray := graph.Add(graph.Mul(row[0], right), graph.MulAdd(row[1], down, row[2]))
		point[axis] = graph.MulAdd(depth, ray, row[3])
	}
	z := graph.Max(point[2], depth.Scalar(1e-7))
	x := graph.MulAdd(graph.Div(point[0], z), fx, cx)
	y := graph.MulAdd(graph.Div(point[1], z), fy, cy)

	// Without some slack, rounding would decide on the first and last rows of a stereo pair.
	const slack = 1e-3
	within := func(x graph.Node, size int) graph.Node { return between(x, -slack, float64(size-1)+slack) }
	inView = graph.Mul(graph.Mul(within(x, context.Dim(2)), within(y, context.Dim(1))), graph.Less(z.Scalar(0), point[2]))
	return graph.Sample(context, graph.Concat(-1, x, y)), inView
}

// perSample splits n numbers for each sample into tensors of [batch, 1, 1, 1].
func perSample(x graph.Node, n int) (numbers []graph.Node) {
	x = graph.Reshape(x, x.Dim(0), 1, 1, n)
	for i := range n {
		numbers = append(numbers, graph.Slice(x, -1, i, i+1))
	}
	return numbers
}

// between is 1 where low < x < high, and so 0 for NaN.
func between(x graph.Node, low, high float64) graph.Node {
	return graph.Mul(graph.Less(x.Scalar(low), x), graph.Less(x, x.Scalar(high)))
}

func square(x graph.Node) graph.Node { return graph.Mul(x, x) }

func reciprocal(x graph.Node) graph.Node { return graph.Div(x.Scalar(1), x) }
