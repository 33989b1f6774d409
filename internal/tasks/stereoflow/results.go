package stereoflow

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/dataset/camera"
	"github.com/stipple-ml/stipple/internal/dataset/read"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train/predict"
)

// predictSettings are both tasks' own keys in the section predict.
type predictSettings struct {
	// The recurrent network's updates at each level. 0 is as in training.
	Updates int `key:"updates" min:"0" max:"32" traits:"stored overridable"`
	// How far the recurrent network [searches for fast objects](stereo-flow.md#networks), in pixels. 0 is off.
	Search int `key:"search" min:"0" max:"512" traits:"stored overridable"`
	// Start from [a first estimate](stereo-flow.md#large-images-and-video): of a large pair at a reduced size, or of a video's previous pair.
	Guide bool `key:"guide" traits:"stored overridable"`
	// For stereo and flow: write `.pfm` or `.flo` (`auto`), KITTI's `png`, or [the folders that a benchmark's server takes](stereo-flow.md#results).
	Format string `key:"format" oneof:"auto png kitti sintel middlebury" traits:"overridable"`
	// Predict both directions, and write a mask of the pixels where they disagree.
	Occlusion bool `key:"occlusion" traits:"overridable"`
}

type stereoPredictSettings struct {
	predictSettings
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

// Run implements [tasks.Results].
func (r results) Run(ctx context.Context, c *read.Case, job predict.Job) (data.Sample, error) {
	began := time.Now()
	prediction, err := job.Prediction(ctx)
	if err == nil && r.predict.Format == "middlebury" && r.axes == 1 {
		seconds := fmt.Sprintf("%.3f\n", time.Since(began).Seconds())
		err = atomicfile.Publish(filepath.Join(r.dir, c.ID, "time"+algorithm+".txt"), atomicfile.Text(seconds))
	}
	if err != nil || !r.predict.Occlusion {
		return prediction, err
	}
	backward, err := r.backward(ctx, job)
	if err != nil {
		return prediction, err
	}
	mask := inconsistent(prediction.Fields[r.target], backward)
	picture := image.NewGray(image.Rect(0, 0, mask.Shape[1], mask.Shape[0]))
	for i, v := range mask.Values {
		picture.Pix[i] = uint8(v)
	}
	return prediction, imageio.WritePNG(filepath.Join(r.dir, occlusionOutput, c.ID+".png"), picture)
}

// algorithm is the name in a submission to Middlebury.
const algorithm = "Stipple"

// fileName is where predict.format puts a sample's disparity or flow.
func (r results) fileName(id string) string {
	switch format, isStereo := r.predict.Format, r.axes == 1; {
	case format == "png":
		return id + ".png"
	case format == "kitti" && isStereo:
		return "disp_0/" + id + ".png"
	case format == "kitti":
		return "flow/" + id + ".png"
	case format == "sintel":
		scene, frame := path.Split(id)
		return scene + "frame" + frame + ".flo"
	case format == "middlebury" && isStereo:
		return id + "/disp0" + algorithm + ".pfm"
	case format == "middlebury":
		return id + "/flow10.flo"
	}
	return id + r.extension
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
	name := r.fileName(c.ID)
	if limit := float32(256 * r.axes); path.Ext(name) == ".png" && max(slices.Max(f.Values), -slices.Min(f.Values)) >= limit {
		r.warn("%s is clipped at %v pixels, the most that KITTI's PNG holds: predict.format=auto keeps all values", name, limit)
	}
	err := tasks.WriteField(filepath.Join(r.dir, name), f)
	if expected, ok := r.expectedError(prediction); ok {
		for i := range expected.Values {
			expected.Values[i] *= float32(r.downscale(f.Space()))
		}
		err = cmp.Or(err, tasks.WriteField(filepath.Join(r.dir, "uncertainty", c.ID+".pfm"), expected))
	}
	calibration := r.calibration(c)
	if err != nil || calibration == "" || r.axes == 2 {
		return err
	}
	rig, err := camera.ReadStereo(calibration, image.Pt(f.Shape[1], f.Shape[0]), r.warn)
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
