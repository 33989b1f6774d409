package depth

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/camera"
	"github.com/stipple-ml/stipple/internal/format/imageio"
)

const intrinsicsFile, posesFile = "intrinsics.txt", "poses.txt"

// findNearby finds a file in a clip's folder or in one of the three above, or gives "".
func (c *clip) findNearby(name string) string {
	for i, dir := 0, c.dir; i < 4; i, dir = i+1, filepath.Join(dir, "..") {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

// size is that of the first frame that can be read, or zero. Bad files are reported when they are used.
func (c *clip) size() image.Point {
	for _, frame := range c.frames {
		if file, err := imageio.Open(frame); err == nil {
			if a, err := file.Decode(); err == nil {
				return image.Pt(a.Shape[1], a.Shape[0])
			}
		}
	}
	return image.Point{}
}

// A clipCamera is what is known of the camera of a clip.
type clipCamera struct {
	// at gives the intrinsics for frames of a size. It is nil if nothing says what they are.
	at    func(size image.Point, warn camera.Warn) (camera.Intrinsics, error)
	size  image.Point // of the first frame
	first camera.Intrinsics
	err   error
}

// addCamera sets an entry's intrinsics, if the config, a file or its data set says what they are.
// It gives an error only for the first entry of a clip.
func (s *setup) addCamera(e *dataset.Entry, c *clip, warn camera.Warn) (err error) {
	if c.camera == nil {
		c.camera = &clipCamera{}
		err = s.findCamera(e, c, warn)
		c.camera.err = err
	}
	delete(e.Constants, intrinsics)
	if c.camera.at != nil && c.camera.err == nil {
		setCamera(e, c.camera.first)
	}
	return err
}

func setCamera(e *dataset.Entry, k camera.Intrinsics) {
	e.SetConstant(intrinsics, data.Intrinsics, []int{4}, k.FX, k.FY, k.CX, k.CY)
}

func toIntrinsics[T float32 | float64](k []T) camera.Intrinsics {
	return camera.Intrinsics{FX: float64(k[0]), FY: float64(k[1]), CX: float64(k[2]), CY: float64(k[3])}
}

// findCamera fills in a clip's camera. The entry may have that of a public data set.
func (s *setup) findCamera(e *dataset.Entry, c *clip, warn camera.Warn) (err error) {
	given, published, file := s.data.Intrinsics, e.Constants[intrinsics].Values, c.findNearby(intrinsicsFile)
	isKITTI := kittiFrame.MatchString(filepath.ToSlash(c.dir) + "/0.png")
	if len(given) == 0 && published == nil && file == "" && !isKITTI {
		return nil
	}
	size := c.size()
	var calibration camera.Calibration
	switch {
	case len(given) > 0:
		calibration = givenCalibration(given)
	case published != nil && (size == kinectSize || file == ""):
		calibration = camera.Calibration{
			Intrinsics: toIntrinsics(published), Size: kinectSize,
			Source: "the data set's own camera (which " + intrinsicsFile + " or data.intrinsics replaces)",
		}
	case file != "":
		calibration, err = camera.ReadCalibration(file)
	default:
		var rig camera.KITTI
		rig, err = readKITTI(c.dir)
		calibration = rig.Calibration()
	}
	if err != nil {
		return err
	}
	c.camera.size, c.camera.at = size, calibration.For
	if len(given) == 1 || len(given) == 2 {
		c.camera.at = func(size image.Point, _ camera.Warn) (camera.Intrinsics, error) {
			return camera.Intrinsics{FX: given[0], FY: given[len(given)-1], CX: float64(size.X-1) / 2, CY: float64(size.Y-1) / 2}, nil
		}
	}
	c.camera.first, err = c.camera.at(size, warn)
	if err == nil && calibration.Size.X > 0 && c.camera.first != calibration.Intrinsics {
		warn("%s is for images of %d×%d, and is rescaled to frames of %d×%d, which must be resized and not cropped",
			calibration.Source, calibration.Size.X, calibration.Size.Y, size.X, size.Y)
	}
	return err
}

// givenCalibration is data.intrinsics, if that has a principal point.
func givenCalibration(k []float64) (c camera.Calibration) {
	if len(k) >= 4 {
		c = camera.Calibration{
			Intrinsics: toIntrinsics(k), Source: "data.intrinsics",
			StateSize: fmt.Sprintf("data.intrinsics=%v,%v,%v,%v,%%d,%%d", k[0], k[1], k[2], k[3]),
		}
	}
	if len(k) == 6 {
		c.Size = image.Pt(int(k[4]), int(k[5]))
	}
	return c
}

// suits reports whether the first frame's intrinsics do for another frame. KITTI's sizes differ by under 2%.
func (c *clipCamera) suits(size image.Point) bool {
	d := size.Sub(c.size)
	return 50*max(d.X, -d.X) <= c.size.X && 50*max(d.Y, -d.Y) <= c.size.Y
}

// checkFrameSize refuses a frame that its clip's camera or its neighbours do not fit. It implements [dataset.Schema.AfterSurvey].
func (s *setup) checkFrameSize(e *dataset.Entry) error {
	if !s.fromVideo() || e.Files[images] == nil || len(e.Space) != 2 {
		return nil
	}
	c, size := s.clips.of(e.Files[images][0]), image.Pt(e.Space[1], e.Space[0])
	if c.camera == nil || c.camera.at == nil || size == c.camera.size || s.data.Baseline > 0 && c.camera.suits(size) {
		return nil
	}
	return fault.Input("%s is %d×%d, but its clip starts with %s, of %d×%d: "+
		"frames that share a camera need one size, so put each size in a folder of its own",
		e.Files[images][0], size.X, size.Y, c.frames[0], c.camera.size.X, c.camera.size.Y)
}

// readPoses takes poses.txt or TUM's groundtruth.txt, by line if there is one for each frame
// and else by time; or KITTI's GPS records.
func (c *clip) readPoses() (err error) {
	if c.poses != nil {
		return nil
	}
	c.poses = func(int) (camera.Pose, bool) { return camera.Pose{}, false }
	file := cmp.Or(c.findNearby(posesFile), c.findNearby("groundtruth.txt"))
	path := camera.Trajectory{}
	switch {
	case file != "":
		path, err = camera.ReadTrajectory(file)
	case kittiFrame.MatchString(filepath.ToSlash(c.frames[0])):
		path.Poses, err = kittiPoses(c)
	default:
		return nil
	}
	switch {
	case err != nil:
		return err
	case len(path.Poses) == len(c.frames):
		c.poses = func(frame int) (camera.Pose, bool) { return path.Poses[frame], true }
	case !slices.IsSorted(path.Times):
		return fault.Input("%s has %d poses for %d frames, and its times are out of order: sort its lines", file, len(path.Poses), len(c.frames))
	case path.Times != nil && c.numbers != nil && closest(path.Times, c.numbers[len(c.numbers)/2]) >= 0:
		c.poses = func(frame int) (camera.Pose, bool) {
			i := closest(path.Times, c.numbers[frame])
			return path.Poses[max(i, 0)], i >= 0
		}
	default:
		return fault.Input("%s has %d poses, but %s has %d frames: give one line for each",
			file, len(path.Poses), c.dir, len(c.frames))
	}
	return nil
}

// closest finds a time among ascending ones, to within a fiftieth of a second, or gives -1.
func closest(times []float64, t float64) int {
	after, _ := slices.BinarySearch(times, t)
	best, least := -1, 0.02
	for i := max(after-1, 0); i <= after && i < len(times); i++ {
		if d := math.Abs(times[i] - t); d <= least {
			best, least = i, d
		}
	}
	return best
}
