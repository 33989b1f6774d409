// Package camera has pinhole cameras, their motion, and the files that describe both.
//
// A camera's axes are x right, y down and z forward. Pixel centres lie on whole numbers.
// Lengths are metres, and a depth that is not known is +Inf.
package camera

import "math"

// A Vector is x, y and z.
type Vector [3]float64

// Dot is the scalar product.
func (v Vector) Dot(w Vector) float64 { return v[0]*w[0] + v[1]*w[1] + v[2]*w[2] }

// Intrinsics are a camera's focal lengths and principal point, in pixels.
type Intrinsics struct{ FX, FY, CX, CY float64 }

// Unproject back-projects a pixel to the 3D point at a depth.
func (k Intrinsics) Unproject(x, y, depth float64) Vector {
	return Vector{(x - k.CX) / k.FX * depth, (y - k.CY) / k.FY * depth, depth}
}

// Project maps a 3D point to its pixel.
func (k Intrinsics) Project(v Vector) (x, y float64) {
	return k.FX*v[0]/v[2] + k.CX, k.FY*v[1]/v[2] + k.CY
}

// A Stereo rig is two rectified cameras.
type Stereo struct {
	Left     Intrinsics
	Baseline float64
	Offset   float64 // Middlebury's doffs: the right camera's CX minus the left one's
}

// Depth converts disparities. A point at or beyond infinity is not known.
func (s Stereo) Depth(disparity []float32) []float32 {
	depth := make([]float32, len(disparity))
	for i, d := range disparity {
		depth[i] = float32(s.Left.FX * s.Baseline / (float64(d) + s.Offset))
		if !(depth[i] > 0) {
			depth[i] = unknown
		}
	}
	return depth
}

var unknown = float32(math.Inf(1))

// A Pose is a rigid transform in SE(3), as the matrix [rotation | translation].
type Pose [3][4]float64

// NewPose takes an axis-angle rotation, whose length is the angle in radians, and the translation that follows it.
func NewPose(axis, translation Vector) Pose {
	angle := math.Sqrt(axis.Dot(axis))
	sin, cos := math.Sincos(angle / 2)
	sin /= max(angle, 1e-300)
	return fromQuaternion([4]float64{sin * axis[0], sin * axis[1], sin * axis[2], cos}, translation)
}

// Translation is where the origin goes.
func (p Pose) Translation() Vector { return Vector{p[0][3], p[1][3], p[2][3]} }

// Rotate applies the rotation alone.
func (p Pose) Rotate(v Vector) Vector {
	return Vector{v.Dot(Vector(p[0][:3])), v.Dot(Vector(p[1][:3])), v.Dot(Vector(p[2][:3]))}
}

// Apply transforms a point.
func (p Pose) Apply(v Vector) Vector {
	v = p.Rotate(v)
	return Vector{v[0] + p[0][3], v[1] + p[1][3], v[2] + p[2][3]}
}

// Compose is the product p·q, which applies q first, and then p.
func (p Pose) Compose(q Pose) (product Pose) {
	for row := range 3 {
		for column := range 4 {
			product[row][column] = Vector(p[row][:3]).Dot(Vector{q[0][column], q[1][column], q[2][column]})
		}
		product[row][3] += p[row][3]
	}
	return product
}

// Inverse is the inverse transform.
func (p Pose) Inverse() (inverse Pose) {
	for row := range 3 {
		column := Vector{p[0][row], p[1][row], p[2][row]}
		inverse[row] = [4]float64{column[0], column[1], column[2], -column.Dot(p.Translation())}
	}
	return inverse
}

// rigid reports whether the rotation is orthonormal and right-handed, allowing for the few digits that files keep.
func (p Pose) rigid() bool {
	const tolerance = 0.02
	square, handedness := p.Compose(p.Inverse()), 0.0
	for i := range 3 {
		handedness += p[0][i] * (p[1][(i+1)%3]*p[2][(i+2)%3] - p[1][(i+2)%3]*p[2][(i+1)%3])
		square[i][i]--
		if row := Vector(square[i][:3]); !(row.Dot(row) < tolerance*tolerance) {
			return false
		}
	}
	return handedness > 0
}

// fromQuaternion takes x, y, z and w, of any length but 0.
func fromQuaternion(q [4]float64, t Vector) Pose {
	x, y, z, w := q[0], q[1], q[2], q[3]
	s := 2 / (x*x + y*y + z*z + w*w)
	return Pose{
		{1 - s*(y*y+z*z), s * (x*y - z*w), s * (x*z + y*w), t[0]},
		{s * (x*y + z*w), 1 - s*(x*x+z*z), s * (y*z - x*w), t[1]},
		{s * (x*z - y*w), s * (y*z + x*w), 1 - s*(x*x+y*y), t[2]},
	}
}

// quaternion is x, y, z and w, with w ≥ 0, by Shepperd's method. Each row of 4·q·qᵀ is a multiple
// of q, and the one with the largest diagonal loses the least to rounding.
func (p Pose) quaternion() [4]float64 {
	xy, xz, yz := p[0][1]+p[1][0], p[0][2]+p[2][0], p[1][2]+p[2][1]
	xw, yw, zw := p[2][1]-p[1][2], p[0][2]-p[2][0], p[1][0]-p[0][1]
	products := [4][4]float64{
		{1 + p[0][0] - p[1][1] - p[2][2], xy, xz, xw},
		{xy, 1 - p[0][0] + p[1][1] - p[2][2], yz, yw},
		{xz, yz, 1 - p[0][0] - p[1][1] + p[2][2], zw},
		{xw, yw, zw, 1 + p[0][0] + p[1][1] + p[2][2]},
	}
	best := 0
	for i := range products {
		if products[i][i] > products[best][best] {
			best = i
		}
	}
	q := products[best]
	length := math.Copysign(math.Hypot(math.Hypot(q[0], q[1]), math.Hypot(q[2], q[3])), q[3])
	return [4]float64{q[0] / length, q[1] / length, q[2] / length, q[3] / length}
}
