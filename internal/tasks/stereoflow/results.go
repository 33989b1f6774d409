package stereoflow

import (
	"cmp"
	"image"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset/camera"
	"github.com/stipple-ml/stipple/internal/dataset/read"
	"github.com/stipple-ml/stipple/internal/tasks"
)

// predictSettings are the stereo task's own keys in the section predict.
type predictSettings struct {
	// The cameras of a [stereo pair](stereo-flow.md#results), if they are not found beside it.
	Calibration string `key:"calibration" path:"" traits:"overridable"`
}

type results struct {
	*setup
	tasks.Plain
	dir  string
	warn tasks.Warn
}

// Results implements [tasks.Setup].
func (s *setup) Results(dir string, warn tasks.Warn) tasks.Results {
	return results{setup: s, dir: dir, warn: warn}
}

// Write implements [tasks.Results].
func (r results) Write(c *read.Case, prediction data.Sample) error {
	f := prediction.Fields[r.target]
	f.Values = slices.Clone(f.Values)
	if r.axes == 1 {
		const least = 1.0 / 256 // readers take 0 for unknown
		negative := 0
		for i, d := range f.Values {
			f.Values[i] = max(d, least)
			if d < -0.5 {
				negative++
			}
		}
		if 2*negative > len(f.Values) {
			r.warn("most disparities of %s are negative, and are written as 0: are its left and right views swapped?", c.ID)
		}
	}
	err := tasks.WriteField(filepath.Join(r.dir, c.ID+r.extension), f)
	if expected, ok := r.expectedError(prediction); ok {
		for i := range expected.Values {
			expected.Values[i] *= float32(r.downscale(f.Space()))
		}
		err = cmp.Or(err, tasks.WriteField(filepath.Join(r.dir, "uncertainty", c.ID+".pfm"), expected))
	}
	path := r.calibration(c)
	if err != nil || path == "" || r.axes == 2 {
		return err
	}
	rig, err := camera.ReadStereo(path, image.Pt(f.Shape[1], f.Shape[0]), r.warn)
	if err != nil && r.predict.Calibration == "" {
		r.warn("no depth is written, since %v", err)
		return nil
	} else if err != nil {
		return err
	}
	f.Values = rig.Depth(f.Values)
	return cmp.Or(tasks.WriteField(filepath.Join(r.dir, "depth", c.ID+".pfm"), f),
		rig.Left.WritePointCloud(filepath.Join(r.dir, "clouds", c.ID+".ply"), f.Values, c.Sample().Fields[r.first].Values, f.Shape[1]))
}

// calibration is predict.calibration, or the file where Middlebury, ETH3D or KITTI keep it.
func (r results) calibration(c *read.Case) string {
	if r.predict.Calibration != "" {
		return r.predict.Calibration
	}
	dir := filepath.Dir(c.Origin.Path)
	frame, _, _ := strings.Cut(filepath.Base(c.Origin.Path), "_")
	for _, name := range []string{
		"calib.txt", "../calib.txt", "../calib_cam_to_cam/" + frame + ".txt", "../calib/" + frame + ".txt",
	} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

// expectedError is the error that the model expects, in pixels.
func (s *setup) expectedError(prediction data.Sample) (data.Field, bool) {
	f, ok := prediction.Fields[uncertaintyOutput]
	f.Values = slices.Clone(f.Values)
	for i, c := range f.Values {
		f.Values[i] = float32(s.losses.scale(float64(c)))
	}
	return f, ok
}
