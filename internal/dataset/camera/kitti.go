package camera

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"image"
	"math"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

// A KITTI is one rectified camera of KITTI's raw data, on one date.
type KITTI struct {
	Intrinsics
	Height, Width int

	folder     string
	fromCamera Pose // from camera 0 before rectification, to which the other sensors refer
}

// ReadKITTI reads calib_cam_to_cam.txt in a date's folder. Camera 2 is the left colour one, and 3 the right.
func ReadKITTI(folder string, camera int) (KITTI, error) {
	t, err := readText(filepath.Join(folder, "calib_cam_to_cam.txt"))
	if err != nil {
		return KITTI{}, err
	}
	k, shift, cameraErr := t.camera(fmt.Sprintf("P_rect_%02d", camera))
	size, sizeErr := t.need(fmt.Sprintf("S_rect_%02d", camera), 2)
	fromCamera, poseErr := t.pose("R_rect_00", shift)
	if err := cmp.Or(cameraErr, sizeErr, poseErr); err != nil {
		return KITTI{}, err
	}
	const longestSide = 1 << 14
	if slices.Min(size) < 1 || slices.Max(size) > longestSide {
		return KITTI{}, fault.Input("%s gives an image size of %v: sides are from 1 to %d", t.path, size, longestSide)
	}
	return KITTI{k, int(size[1]), int(size[0]), folder, fromCamera}, nil
}

// Calibration is the intrinsics with the size that they are for.
func (k KITTI) Calibration() Calibration {
	return Calibration{Intrinsics: k.Intrinsics, Size: image.Pt(k.Width, k.Height), Source: filepath.Join(k.folder, "calib_cam_to_cam.txt")}
}

func (t text) pose(key string, shift Vector) (p Pose, err error) {
	r, err := t.need(key, 9)
	if err != nil {
		return p, err
	}
	for i := range p {
		p[i] = [4]float64{r[3*i], r[3*i+1], r[3*i+2], shift[i]}
	}
	if !p.rigid() {
		return p, fault.Input("%s: %s is not a rotation: restore the file", t.path, key)
	}
	return p, nil
}

// extrinsics composes a chain of calibration files into the pose from another sensor to this camera.
func (k KITTI) extrinsics(names ...string) (Pose, error) {
	chain := k.fromCamera
	for _, name := range names {
		t, err := readText(filepath.Join(k.folder, name))
		shift, shiftErr := t.need("T", 3)
		if err := cmp.Or(err, shiftErr); err != nil {
			return chain, err
		}
		link, err := t.pose("R", Vector(shift))
		if err != nil {
			return chain, err
		}
		chain = chain.Compose(link)
	}
	return chain, nil
}

// LidarDepth projects a scan from velodyne_points onto [Height, Width]. Each pixel keeps its nearest point.
func (k KITTI) LidarDepth(scan string) ([]float32, error) {
	const pointSize = 16 // x, y, z and reflectance
	fromLidar, err := k.extrinsics("calib_velo_to_cam.txt")
	content, scanErr := readFile(scan)
	if err := cmp.Or(err, scanErr); err != nil {
		return nil, err
	}
	if len(content)%pointSize != 0 {
		return nil, fault.Input("%s has %d bytes, and a lidar scan has %d for each point: replace it",
			scan, len(content), pointSize)
	}
	depth := slices.Repeat([]float32{unknown}, k.Height*k.Width)
	for stored := range slices.Chunk(content, pointSize) {
		var point Vector
		for i := range point {
			point[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(stored[4*i:])))
		}
		point = fromLidar.Apply(point)
		x, y := k.Project(point)
		x, y = math.Floor(x+0.5), math.Floor(y+0.5)
		if float32(point[2]) > 0 && x >= 0 && y >= 0 && x < float64(k.Width) && y < float64(k.Height) {
			pixel := &depth[int(y)*k.Width+int(x)]
			*pixel = min(*pixel, float32(point[2]))
		}
	}
	return depth, nil
}

// Poses reads an OXTS (GPS and IMU) file for each frame of one drive. The poses are relative to the first frame's
// camera, so that they stay small enough for float32.
func (k KITTI) Poses(oxts []string) ([]Pose, error) {
	const earthRadius, degree = 6378137, math.Pi / 180
	fromIMU, err := k.extrinsics("calib_velo_to_cam.txt", "calib_imu_to_velo.txt")
	if err != nil {
		return nil, err
	}
	var radius float64
	var origin Vector
	poses := make([]Pose, len(oxts))
	for i, file := range oxts {
		t, err := readText(file)
		if err != nil {
			return nil, err
		}
		v := t.find("")
		if len(v) < 6 || math.Abs(v[0]) >= 90 {
			return nil, fault.Input("%s does not start with latitude, longitude, altitude, roll, pitch and yaw: replace it", file)
		}
		if i == 0 {
			radius = earthRadius * math.Cos(v[0]*degree)
		}
		at := Vector{radius * v[1] * degree, radius * math.Log(math.Tan((90+v[0])*degree/2)), v[2]} // Mercator's projection
		if i == 0 {
			origin = at
		}
		yawed := NewPose(Vector{2: v[5]}, Vector{at[0] - origin[0], at[1] - origin[1], at[2] - origin[2]})
		pitch, roll := NewPose(Vector{1: v[4]}, Vector{}), NewPose(Vector{0: v[3]}, Vector{})
		poses[i] = yawed.Compose(pitch).Compose(roll).Compose(fromIMU.Inverse())
	}
	for i, p := range slices.Backward(poses) {
		poses[i] = poses[0].Inverse().Compose(p)
	}
	return poses, nil
}
