package depth

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/camera"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/imageio"
)

const intrinsicsFile, posesFile = "intrinsics.txt", "poses.txt"

// near finds a file in a clip's folder or in one of the three above, or gives "".
func (c *clip) near(name string) string {
	for i, dir := 0, c.dir; i < 4; i, dir = i+1, filepath.Join(dir, "..") {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

// addCamera sets an entry's intrinsics, if the config, a file or its data set says what they are.
func (s *setup) addCamera(e *dataset.Entry, c *clip) (err error) {
	if _, known := e.Constants[intrinsics]; known && s.Data.Intrinsics == nil {
		return nil
	}
	if c.camera == nil {
		c.camera = &camera.Intrinsics{}
		*c.camera, err = s.findCamera(c)
	}
	if k := c.camera; k.FX > 0 {
		setCamera(e, *k)
	}
	return err
}

func setCamera(e *dataset.Entry, k camera.Intrinsics) {
	e.Set(intrinsics, data.Intrinsics, []int{4}, k.FX, k.FY, k.CX, k.CY)
}

func (s *setup) findCamera(c *clip) (k camera.Intrinsics, err error) {
	switch given := s.Data.Intrinsics; {
	case len(given) == 4:
		return camera.Intrinsics{FX: given[0], FY: given[1], CX: given[2], CY: given[3]}, nil
	case len(given) > 0 && len(c.frames) > 0:
		file, err := imageio.Open(c.frames[0])
		if err != nil {
			return k, err
		}
		a, err := file.Decode()
		if err != nil {
			return k, err
		}
		return camera.Intrinsics{FX: given[0], FY: given[len(given)-1], CX: float64(a.Shape[1]-1) / 2, CY: float64(a.Shape[0]-1) / 2}, nil
	case c.near(intrinsicsFile) != "":
		return camera.ReadIntrinsics(c.near(intrinsicsFile))
	case kittiFrame.MatchString(filepath.ToSlash(c.dir) + "/0.png"):
		rig, err := readKITTI(c.dir)
		return rig.Intrinsics, err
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
	file, path := cmp.Or(c.near(posesFile), c.near("groundtruth.txt")), camera.Path{}
	switch {
	case file != "":
		path, err = camera.ReadPath(file)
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
		return fault.Input("%s has %d poses, but %s has %d frames: give one line for each", file, len(path.Poses), c.dir, len(c.frames))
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
