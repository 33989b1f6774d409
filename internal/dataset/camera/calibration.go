package camera

import (
	"cmp"
	"image"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

// The keys of the left and right colour cameras: in Middlebury and ETH3D, in
// KITTI's raw data and 2015 set, and in its 2012 and odometry sets.
var rigs = [][2]string{{"cam0", "cam1"}, {"P_rect_02", "P_rect_03"}, {"P2", "P3"}}

// MinFocalLength is the shortest focal length that can be in pixels. Anything less is normalised by the image size.
const MinFocalLength = 5

// ReadIntrinsics takes a bare 3×3 matrix, or the left camera of what [ReadStereo] reads, and rescales it likewise.
func ReadIntrinsics(path string, size image.Point) (Intrinsics, error) {
	t, err := readText(path)
	if err != nil {
		return Intrinsics{}, err
	}
	k, _, err := t.camera(t.rig()[0])
	if err != nil {
		return k, err
	}
	return k.rescaled(path, t.size(), size)
}

// ReadStereo takes Middlebury's calib.txt, KITTI's calib_cam_to_cam.txt, or a file from KITTI 2012's calib. If the file
// states a size, the rig is rescaled to images of the given one, which is zero if unknown.
func ReadStereo(path string, size image.Point) (Stereo, error) {
	t, err := readText(path)
	if err != nil {
		return Stereo{}, err
	}
	keys := t.rig()
	if keys[0] == "" {
		return Stereo{}, fault.Input("%s has no line for cam0, P_rect_02 or P2: "+
			"use a calibration in Middlebury's or KITTI's form", path)
	}
	left, leftShift, leftErr := t.camera(keys[0])
	right, rightShift, rightErr := t.camera(keys[1])
	if err := cmp.Or(leftErr, rightErr); err != nil {
		return Stereo{}, err
	}
	s := Stereo{Left: left, Baseline: leftShift[0] - rightShift[0], Offset: right.CX - left.CX}
	if millimetres := t.find("baseline"); len(millimetres) == 1 {
		s.Baseline = millimetres[0] / 1000
	}
	if offset := t.find("doffs"); len(offset) == 1 {
		s.Offset = offset[0]
	}
	if !(s.Baseline > 0) {
		return Stereo{}, fault.Input("%s gives a baseline of %v m: it needs a positive one, with the left camera first",
			path, s.Baseline)
	}
	s.Left, err = left.rescaled(path, t.size(), size)
	s.Offset *= s.Left.FX / left.FX
	return s, err
}

// size is that of the images that a calibration was made for, or zero if it does not say.
func (t text) size() image.Point {
	if sides := slices.Concat(t.find("width"), t.find("height"), t.find("S_rect_02")); len(sides) == 2 {
		return image.Pt(int(sides[0]), int(sides[1]))
	}
	return image.Point{}
}

// rescaled adapts intrinsics to resized images. Another aspect ratio means a crop or another camera, and is an error.
func (k Intrinsics) rescaled(path string, stated, size image.Point) (Intrinsics, error) {
	if stated == size || min(stated.X, stated.Y, size.X, size.Y) < 1 {
		return k, nil
	}
	x, y := float64(size.X)/float64(stated.X), float64(size.Y)/float64(stated.Y)
	if rounding := (1 + max(x, 1)) * (1/float64(size.X) + 1/float64(size.Y)) / 2; math.Abs(x/y-1) > rounding {
		return k, fault.Input("%s is for images of %d×%d, whose proportions differ from %d×%d: "+
			"use the calibration of these images", path, stated.X, stated.Y, size.X, size.Y)
	}
	return Intrinsics{FX: k.FX * x, FY: k.FY * y, CX: (k.CX+0.5)*x - 0.5, CY: (k.CY+0.5)*y - 0.5}, nil
}

func (t text) rig() [2]string {
	for _, keys := range rigs {
		if t.find(keys[0]) != nil {
			return keys
		}
	}
	return [2]string{}
}

// camera decomposes a camera matrix K, or a projection matrix K·[I | shift].
func (t text) camera(key string) (k Intrinsics, shift Vector, err error) {
	m := t.find(key)
	n := len(m) / 3 // the columns
	if (len(m) == 9 || len(m) == 12) && m[0] > 0 && m[n+1] > 0 &&
		m[1] == 0 && m[n] == 0 && slices.Equal(m[2*n:][:3], []float64{0, 0, 1}) {
		if focal := min(m[0], m[n+1]); focal < MinFocalLength {
			return k, shift, fault.Input("%s has a focal length of %v, which cannot be in pixels: "+
				"multiply the first row by the images' width, and the second by their height", t.path, focal)
		}
		k = Intrinsics{FX: m[0], FY: m[n+1], CX: m[2], CY: m[n+2]}
		if n == 4 {
			shift = Vector{(m[3] - k.CX*m[11]) / k.FX, (m[7] - k.CY*m[11]) / k.FY, m[11]}
		}
		return k, shift, nil
	}
	return k, shift, fault.Input("%s: %s is not a camera: give the rows fx 0 cx, 0 fy cy and 0 0 1, in pixels",
		t.path, cmp.Or(key, "its matrix"))
}
