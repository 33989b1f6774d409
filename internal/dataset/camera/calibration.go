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

// ReadCalibration takes a bare 3×3 matrix, or the left camera of what [ReadStereo] reads.
func ReadCalibration(path string) (Calibration, error) {
	t, err := readText(path)
	if err != nil {
		return Calibration{}, err
	}
	k, _, err := t.camera(t.rig()[0])
	if err != nil {
		return Calibration{}, err
	}
	return t.calibration(k)
}

// ReadStereo takes Middlebury's calib.txt, KITTI's calib_cam_to_cam.txt, or a file from KITTI 2012's calib.
// It gives the rig for images of a size, as [Calibration.For] does.
func ReadStereo(path string, size image.Point, warn Warn) (Stereo, error) {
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
	millimetres, baselineErr := t.optional("baseline")
	offset, offsetErr := t.optional("doffs")
	c, sizeErr := t.calibration(left)
	if err := cmp.Or(baselineErr, offsetErr, sizeErr); err != nil {
		return Stereo{}, err
	}
	if millimetres != nil {
		s.Baseline = millimetres[0] / 1000
	}
	if offset != nil {
		s.Offset = offset[0]
	}
	if !(s.Baseline > 0) {
		return Stereo{}, fault.Input("%s gives a baseline of %v m: it needs a positive one, with the left camera first",
			path, s.Baseline)
	}
	s.Left, err = c.For(size, warn)
	s.Offset *= s.Left.FX / left.FX
	return s, err
}

// calibration adds the size of the images that a file was made for, if it says.
func (t text) calibration(k Intrinsics) (Calibration, error) {
	c := Calibration{Intrinsics: k, Source: t.path, StateSize: "add the lines width=%d and height=%d"}
	sides := slices.Concat(t.find("width"), t.find("height"))
	if !t.has("width") || !t.has("height") {
		if !t.has("S_rect_02") {
			return c, nil
		}
		sides = t.find("S_rect_02")
	}
	if len(sides) != 2 || slices.Min(sides) < 1 || slices.Max(sides) > math.MaxInt32 {
		return c, fault.Input("%s gives an image size of %v: it needs one width and one height, in pixels", t.path, sides)
	}
	c.Size = image.Pt(int(sides[0]), int(sides[1]))
	return c, nil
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
