package depth

import (
	"cmp"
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

// addCamera sets an entry's intrinsics, if the config, a file or its data set says what they are.
func (s *setup) addCamera(e *dataset.Entry, c *clip) (err error) {
	if _, known := e.Constants[intrinsics]; known && s.data.Intrinsics == nil {
		return nil
	}
	if c.camera == nil {
		var k camera.Intrinsics
		k, err = s.findCamera(c)
		if err != nil {
			k = camera.Intrinsics{}
		}
		c.camera = &k
	}
	if k := c.camera; k.FX > 0 {
		setCamera(e, *k)
	}
	return err
}

func setCamera(e *dataset.Entry, k camera.Intrinsics) {
	e.SetConstant(intrinsics, data.Intrinsics, []int{4}, k.FX, k.FY, k.CX, k.CY)
}

func (s *setup) findCamera(c *clip) (k camera.Intrinsics, err error) {
	switch given := s.data.Intrinsics; {
	case len(given) == 4:
		return camera.Intrinsics{FX: given[0], FY: given[1], CX: given[2], CY: given[3]}, nil
	case len(given) > 0:
		size := c.size()
		return camera.Intrinsics{FX: given[0], FY: given[len(given)-1], CX: float64(size.X-1) / 2, CY: float64(size.Y-1) / 2}, nil
	case c.findNearby(intrinsicsFile) != "":
		return camera.ReadIntrinsics(c.findNearby(intrinsicsFile), c.size())
	case kittiFrame.MatchString(filepath.ToSlash(c.dir) + "/0.png"):
		rig, err := readKITTI(c.dir)
		if err != nil {
			return k, err
		}
		return rig.ResizedIntrinsics(c.size())
	}
	return k, nil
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
