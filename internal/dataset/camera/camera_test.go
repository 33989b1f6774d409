package camera_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/dataset/camera"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

var inf = float32(math.Inf(1))

// The lidar looks along its x axis, with y to the left and z up, from 1 m behind camera 0.
const (
	middlebury = "cam0=[500 0 40; 0 400 30; 0 0 1]\r\ncam1=[500 0 50; 0 400 30; 0 0 1]\r\n doffs= 10\r\nbaseline=200\r\nwidth=80\r\n"
	camToCam   = `calib_time: 09-Jan-2012 13:57:47
R_rect_00: 0 -1 0 1 0 0 0 0 1
S_rect_02: 8.0e+00 6.0e+00
P_rect_02: 10 0 4 1 0 10 3 0 0 0 1 0
P_rect_03: 10 0 4 -4 0 10 3 0 0 0 1 0
`
	veloToCam = "calib_time: 15-Mar-2012 11:37:16\nR: 0 0 -1 0 1 0 1 0 0\nT: 0 0 -1\n"
	imuToVelo = "R: 1 0 0 0 1 0 0 0 1\nT: -2 0 0\n"
	tum       = "# a comment\n12.5 1 2 3 0 0 0.7071 0.7071\n\n13 0 0 0 0 0 0 1\n"
)

func write(folder, name, content string) string {
	path := filepath.Join(folder, name)
	Check(os.WriteFile(path, []byte(content), 0o666))
	return path
}

func readIntrinsics(t *testing.T, path string, size image.Point) (camera.Intrinsics, error) {
	c, err := camera.ReadCalibration(path)
	if err != nil {
		return c.Intrinsics, err
	}
	return c.For(size, t.Logf)
}

func flat(poses ...camera.Pose) (values []float64) {
	for _, p := range poses {
		values = slices.Concat(values, p[0][:], p[1][:], p[2][:])
	}
	return values
}

func TestCalibrations(t *testing.T) {
	kitti := camera.Stereo{Left: camera.Intrinsics{FX: 10, FY: 10, CX: 4, CY: 3}, Baseline: 0.5}
	for content, want := range map[string]camera.Stereo{
		middlebury:                               {Left: camera.Intrinsics{FX: 500, FY: 400, CX: 40, CY: 30}, Baseline: 0.2, Offset: 10},
		camToCam:                                 kitti,
		strings.ReplaceAll(camToCam, "\n", "\r"): kitti,
		"cam0=[5,5 0 4; 0 6 3; 0 0 1]\ncam1=[5.5,0,4;0,6,3;0,0,1]\ndoffs=1,5\nbaseline=62,5": {
			Left: camera.Intrinsics{FX: 5.5, FY: 6, CX: 4, CY: 3}, Baseline: 0.0625, Offset: 1.5,
		},
		strings.ReplaceAll(camToCam, "P_rect_0", "P"): kitti,
	} {
		path := write(t.TempDir(), "calib.txt", content)
		if got := Must(camera.ReadStereo(path, image.Point{}, t.Logf)); got != want || Must(readIntrinsics(t, path, image.Point{})) != want.Left {
			t.Errorf("%+v, want %+v", got, want)
		}
		Check(want.Left.Write(path))
		if Must(readIntrinsics(t, path, image.Point{})) != want.Left {
			t.Errorf("%+v was not read back", want.Left)
		}
	}
	rig := Must(camera.ReadStereo(write(t.TempDir(), "calib.txt", middlebury), image.Point{}, t.Logf))
	golden.Close(t, "depth", rig.Depth([]float32{40, 0, -10, -11, inf, inf - inf}), []float32{2, 10, inf, inf, inf, inf}, 0)
}

func TestACalibrationFollowsResizedImagesAndNoOthers(t *testing.T) {
	path := write(t.TempDir(), "calib.txt", middlebury+"height=61\n")
	full, half := Must(camera.ReadStereo(path, image.Pt(80, 61), t.Logf)), Must(camera.ReadStereo(path, image.Pt(40, 30), t.Logf))
	golden.Close(t, "depth at half the size", half.Depth([]float32{20}), full.Depth([]float32{40}), 1e-6)
	if k := Must(readIntrinsics(t, path, image.Pt(40, 30))); k != half.Left || k.FX != 250 || k.CX != 19.75 {
		t.Errorf("%+v and %+v", k, half)
	}
	if _, err := camera.ReadStereo(path, image.Pt(80, 50), t.Logf); !errors.Is(err, fault.ErrInput) {
		t.Error(err)
	}
}

func TestThePrincipalPointMustSuitTheImages(t *testing.T) {
	for _, c := range []struct {
		centre, stated   string
		refusal, warning string
	}{
		{centre: "47.5 0 80 31.5"},
		{centre: "52 0 80 29"},
		{centre: "960 0 80 640", refusal: "resized from about 1920×1280, give that size exactly (add the lines width=1920 and height=1280)"},
		{centre: "64 0 80 42.7", refusal: "resized from about 128×85"},
		{centre: "24 0 80 16", refusal: "resized from about 48×32"},
		{centre: "0.5 0 80 0.5", refusal: "not fractions"},
		{centre: "-20 0 80 32", refusal: "off-centre crop, give their own size (add the lines width=96 and height=64)"},
		{centre: "-20 0 80 32", stated: "width=96\nheight=64"},
		{centre: "960 0 80 640", stated: "width=1920\nheight=1080", refusal: "only stretched, fx, fy, cx and cy are 4, 4.7407,"},
		{centre: "48 0 80 18", warning: "far from the middle"},
		{centre: "55 0 80 36.5", warning: "resized from about 110×73"},
	} {
		matrix, warning := "80 0 "+c.centre+" 0 0 1", ""
		warn := func(format string, args ...any) { warning = fmt.Sprintf(format, args...) }
		path := write(t.TempDir(), "calib.txt", fmt.Sprintf("cam0=%s\ncam1=%[1]s\nbaseline=100\n%s", matrix, c.stated))
		_, stereoErr := camera.ReadStereo(path, image.Pt(96, 64), warn)
		_, err := Must(camera.ReadCalibration(write(t.TempDir(), "k.txt", matrix+"\n"+c.stated))).For(image.Pt(96, 64), warn)
		for _, err := range []error{stereoErr, err} {
			if errors.Is(err, fault.ErrInput) != (c.refusal != "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
				t.Errorf("%+v: %v", c, err)
			}
		}
		if (warning == "") != (c.warning == "") || !strings.Contains(warning, c.warning) {
			t.Errorf("%+v warned of %q", c, warning)
		}
	}
}

func TestMistakesNameTheFile(t *testing.T) {
	intrinsics := func(path string) error { _, err := readIntrinsics(t, path, image.Point{}); return err }
	stereo := func(path string) error { _, err := camera.ReadStereo(path, image.Point{}, t.Logf); return err }
	poses := func(path string) error { _, err := camera.ReadTrajectory(path); return err }
	for _, c := range []struct {
		read          func(string) error
		content, want string
	}{
		{intrinsics, "5 0 0\n0 5 0\n3 2 1\n", "fx 0 cx"},
		{intrinsics, "nan 0 3\n0 5 2\n0 0 1\n", "fx 0 cx"},
		{intrinsics, "0.58 0 0.5\n0 1.92 0.5\n0 0 1\n", "cannot be in pixels"},
		{intrinsics, "", "fx 0 cx"},
		{stereo, "5 0 3\n0 5 2\n0 0 1\n", "no line for cam0"},
		{stereo, strings.Replace(middlebury, "baseline", "other", 1), "baseline of 0"},
		{stereo, strings.Replace(camToCam, "P_rect_03", "other", 1), "P_rect_03 is not a camera"},
		{stereo, strings.Replace(middlebury, "= 10", "= 10 px", 1), "0 numbers for doffs"},
		{stereo, middlebury + "height=60 px", "image size"},
		{poses, "1 0 0 0 0 1 0 0 0 0 1 0 1 2 3 1\n", "row by row"},
		{poses, "0 0 0 0 1 1 2 3\n", "length 1"},
		{poses, "# nothing\n", "no poses"},
		{poses, tum + "14 0 0 0 0 0 0 0\n", ":5 is not a pose"},
		{poses, tum + "1 0 0 0 0 1 0 0 0 0 1 0\n", ":5 is not a pose"},
		{poses, "2 0 0 0 0 2 0 0 0 0 2 0\n", ":1 is not a pose"},
		{poses, "-1 0 0 0 0 1 0 0 0 0 1 0\n", ":1 is not a pose"},
	} {
		path := write(t.TempDir(), "file.txt", c.content)
		if err := c.read(path); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), c.want) || !strings.HasPrefix(err.Error(), path) {
			t.Errorf("%q: %v, want %q", c.content, err, c.want)
		}
	}
}

func TestTrajectories(t *testing.T) {
	folder := t.TempDir()
	want := []float64{0, -1, 0, 1, 1, 0, 0, 2, 0, 0, 1, 3}
	for _, content := range []string{tum, "0 -1 0 1 1 0 0 2 0 0 1 3", "0,-1,0,1,1,0,0,2,0,0,1,3,0,0,0,1"} {
		golden.Close(t, content, flat(Must(camera.ReadTrajectory(write(folder, "poses.txt", content))).Poses[0]), want, 1e-12)
	}
	golden.Close(t, "a quarter turn", flat(camera.NewPose(camera.Vector{2: math.Pi / 2}, camera.Vector{1, 2, 3})), want, 1e-12)

	r := rand.New(rand.NewPCG(1, 2))
	vector := func() camera.Vector {
		return camera.Vector{2 * r.NormFloat64(), 2 * r.NormFloat64(), 2 * r.NormFloat64()}
	}
	var path camera.Trajectory
	for i := range 200 {
		p, q, v := camera.NewPose(vector(), vector()), camera.NewPose(vector(), vector()), vector()
		if i < 4 { // half turns about each axis, and none
			p = camera.NewPose([]camera.Vector{{0: math.Pi}, {1: math.Pi}, {2: math.Pi}, {}}[i], v)
		}
		back := q.Inverse().Apply(p.Inverse().Apply(p.Compose(q).Apply(v)))
		golden.Close(t, "a point moved and moved back", back[:], v[:], 1e-12)
		path.Poses, path.Times = append(path.Poses, p), append(path.Times, 1341841278.8427+float64(i))
	}
	Check(path.Write(filepath.Join(folder, "path.txt")))
	got := Must(camera.ReadTrajectory(filepath.Join(folder, "path.txt")))
	golden.Close(t, "poses", flat(got.Poses...), flat(path.Poses...), 1e-8)
	golden.Close(t, "times", got.Times, path.Times, 0)
}

func kittiFolder(folder string) string {
	write(folder, "calib_cam_to_cam.txt", camToCam)
	write(folder, "calib_velo_to_cam.txt", veloToCam)
	write(folder, "calib_imu_to_velo.txt", imuToVelo)
	return folder
}

func TestLidarKeepsTheNearestPointInFront(t *testing.T) {
	folder := kittiFolder(t.TempDir())
	k := Must(camera.ReadKITTI(folder, 2))
	points := [][4]float32{{21, 0.1, 0}, {11, 0.1, 0}, {31, 0.1, 0}, {-4, 0.1, 0}, {6, 1.1, -0.4}, {2, 9, 0}, {inf - inf, 0, 0}}
	scan := string(Must(binary.Append(nil, binary.LittleEndian, points)))
	want := slices.Repeat([]float32{inf}, 48)
	want[3*8+4], want[4*8+2] = 10, 5
	golden.Close(t, "depth", Must(k.LidarDepth(write(folder, "scan.bin", scan))), want, 0)
	if _, err := k.LidarDepth(write(folder, "scan.bin", scan[1:])); !errors.Is(err, fault.ErrInput) {
		t.Error(err)
	}
}

func TestGPSPoses(t *testing.T) {
	folder := kittiFolder(t.TempDir())
	oxts := func(metresNorth, roll, pitch, yaw float64) string {
		return write(t.TempDir(), "oxts.txt", fmt.Sprintln(49+metresNorth/6378137*180/math.Pi, 8.4, 110, roll, pitch, yaw, 0, 0))
	}
	const north = math.Pi / 2
	poses := Must(Must(camera.ReadKITTI(folder, 2)).Poses([]string{oxts(0, 0, 0, north), oxts(10, 0, 0, north), oxts(0, 0, 0, 0), oxts(0, north, north, north)}))
	// The camera is 3 m ahead of the GPS unit, and 0.1 m to its left.
	golden.Close(t, "poses", flat(poses...), flat(
		camera.NewPose(camera.Vector{}, camera.Vector{}),
		camera.NewPose(camera.Vector{}, camera.Vector{2: 10}),
		camera.NewPose(camera.Vector{1: north}, camera.Vector{3.1, 0, -2.9}),
		camera.Pose{{0, -1, 0, 0.1}, {0, 0, 1, 3}, {-1, 0, 0, -2.9}}, // nose down, then rolled to the right
	), 1e-6)
}

func TestPointCloud(t *testing.T) {
	path, k := filepath.Join(t.TempDir(), "a.ply"), camera.Intrinsics{FX: 2, FY: 4, CX: 0.5, CY: 0}
	type vertex struct {
		At     [3]float32
		Colour [3]uint8
	}
	for want, colours := range map[[2]vertex][]float32{
		{{[3]float32{-1, 0, 4}, [3]uint8{255, 0, 51}}, {[3]float32{2, 2, 8}, [3]uint8{0, 255, 0}}}: {1, 0, 0.2, 9, 9, 9, 9, 9, 9, -1, 2, 0},
		{{[3]float32{-1, 0, 4}, [3]uint8{51, 51, 51}}, {[3]float32{2, 2, 8}, [3]uint8{}}}:          {0.2, 9, 9, 0},
	} {
		Check(k.WritePointCloud(path, []float32{4, inf, 0, 8}, colours, 2))
		header, body, _ := bytes.Cut(Must(os.ReadFile(path)), []byte("end_header\n"))
		var got [2]vertex
		if Must(binary.Decode(body, binary.LittleEndian, &got)) != len(body) || got != want || !bytes.Contains(header, []byte("element vertex 2\n")) {
			t.Errorf("%s%v, want %v", header, got, want)
		}
	}
}

func TestPublishedFiles(t *testing.T) {
	raw := Data(t, "kitti_raw")
	k, rig := Must(camera.ReadKITTI(raw, 2)), Must(camera.ReadStereo(filepath.Join(raw, "calib_cam_to_cam.txt"), image.Point{}, t.Logf))
	if want := Must(readIntrinsics(t, filepath.Join(raw, "intrinsics.txt"), image.Point{})); k.Intrinsics != want || k.Width != 1242 || k.Height != 375 || math.Abs(rig.Baseline-0.533) > 0.001 {
		t.Errorf("%+v and %+v, want %+v", k, rig, want)
	}
	if rig := Must(camera.ReadStereo(filepath.Join(Data(t, "middlebury_eval3"), "ArtL", "calib.txt"), image.Point{}, t.Logf)); rig.Baseline != 0.16 || rig.Offset != 50 {
		t.Errorf("%+v", rig)
	}
	for set, frames := range map[string]int{"tum_cabinet": 12, "seven_scenes": 24} {
		if path := Must(camera.ReadTrajectory(filepath.Join(Data(t, set), "poses.txt"))); len(path.Poses) != frames {
			t.Errorf("%s has %d poses", set, len(path.Poses))
		}
	}
}

func FuzzText(f *testing.F) {
	for _, content := range []string{middlebury, camToCam, veloToCam, tum, "49 8 110 0 0 1"} {
		f.Add(content)
	}
	folder, sound := f.TempDir(), Must(camera.ReadKITTI(kittiFolder(f.TempDir()), 2))
	f.Fuzz(func(t *testing.T, content string) {
		path := write(folder, "calib_cam_to_cam.txt", content)
		rig, stereoErr := camera.ReadStereo(path, image.Point{}, t.Logf)
		_, kittiErr := camera.ReadKITTI(folder, 2)
		_, pathErr := camera.ReadTrajectory(path)
		_, lidarErr := sound.LidarDepth(path)
		_, gpsErr := sound.Poses([]string{path})
		for _, err := range []error{stereoErr, kittiErr, pathErr, lidarErr, gpsErr} {
			if err != nil && !errors.Is(err, fault.ErrInput) {
				t.Error(err)
			}
		}
		if stereoErr == nil && !(rig.Depth([]float32{1})[0] > 0) {
			t.Errorf("%+v gives no depth", rig)
		}
	})
}
