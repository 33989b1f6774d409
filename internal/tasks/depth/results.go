package depth

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"maps"
	"path/filepath"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/camera"
	"github.com/stipple-ml/stipple/internal/dataset/read"
	"github.com/stipple-ml/stipple/internal/tasks"
)

type results struct {
	*setup
	tasks.Plain
	dir    string
	warn   tasks.Warn
	steps  map[*clip]map[int]step // by frame
	learnt string                 // says what the model takes the camera to be
}

// A step is what was predicted for one frame.
type step struct {
	id     string
	motion camera.Pose // into the next frame's camera
}

// Results implements [tasks.Setup].
func (s *setup) Results(dir string, warn tasks.Warn) tasks.Results {
	return &results{setup: s, dir: dir, warn: warn, steps: map[*clip]map[int]step{}}
}

// finalDepth puts the post-processed depth in place of the plain one, if predict.flip asks for it.
func (s *setup) finalDepth(prediction data.Sample) data.Sample {
	if s.Predict.Flip {
		prediction.Fields = maps.Clone(prediction.Fields)
		prediction.Fields[depth] = prediction.Fields[postProcessed]
	}
	return prediction
}

// Write implements [tasks.Results].
func (r *results) Write(c *read.Case, prediction data.Sample) error {
	s := c.Sample()
	f := dataset.Resized(r.finalDepth(prediction).Fields[depth], s.Space())
	err := tasks.WriteField(filepath.Join(r.dir, c.ID+".pfm"), f)
	size := image.Pt(f.Shape[1], f.Shape[0])
	pinhole, known := r.cameraOf(c, size)
	if correction := prediction.Fields[correctionOutput].Values; correction != nil {
		k := learntCamera(size, correction)
		r.learnt = fmt.Sprintf("the learnt camera is data.intrinsics=%.1f,%.1f,%.1f,%.1f,%d,%d", k.FX, k.FY, k.CX, k.CY, size.X, size.Y)
		if !known || c.Constants[offCentre].Values != nil { // in evaluation, a sample has the nominal camera
			pinhole, known = k, true
		}
	}
	if known && err == nil {
		err = pinhole.WritePointCloud(filepath.Join(r.dir, "clouds", c.ID+".ply"), f.Values, s.Fields[images].Values, f.Shape[1])
	}
	if motion := prediction.Fields[poseOf+next].Values; motion != nil {
		r.addStep(c, motion)
	}
	return err
}

// Total implements [tasks.Results].
func (r *results) Total() string { return r.learnt }

// cameraOf gives the intrinsics for a frame's own size, which among loose photographs may not be its clip's.
func (r *results) cameraOf(c *read.Case, size image.Point) (k camera.Intrinsics, known bool) {
	values := c.Constants[intrinsics].Values
	if values == nil {
		return k, false
	}
	clip := r.clips.of(c.Origin.Path)
	if clip.camera == nil || clip.camera.size == size {
		return toIntrinsics(values), true
	}
	k, err := clip.camera.at(size, r.warn)
	if err != nil {
		r.warn("no point cloud is written for %s, since %v", c.ID, err)
	} else if k.FX == clip.camera.first.FX && !clip.camera.suits(size) {
		r.warn("the images in %s differ in size, but their point clouds have one focal length: if some were resized, "+
			"state the size that the intrinsics are for", clip.dir)
	}
	return k, err == nil
}

// addStep keeps the motion into the frame that follows. In evaluation the last frame's context is the one before it instead.
func (r *results) addStep(c *read.Case, motion []float32) {
	clip, here := r.clips.of(c.Origin.Path), step{id: c.ID}
	frame := clip.index(c.Origin.Path)
	if clip.numbers == nil || clip.index(c.Files[next][0]) != frame+1 {
		return
	}
	for i, v := range motion {
		here.motion[i/4][i%4] = float64(v)
	}
	if r.steps[clip] == nil {
		r.steps[clip] = map[int]step{}
	}
	r.steps[clip][frame] = here
}

// Tally implements [tasks.Results]. A run of frames is never divided, so its path is complete.
func (r *results) Tally() (tasks.Tally, error) {
	return tasks.Tally{Lists: [][]string{{r.learnt}}}, r.Close()
}

// Merge implements [tasks.Results].
func (r *results) Merge(t tasks.Tally) { r.learnt = cmp.Or(t.Lists[0][0], r.learnt) }

// Close writes the camera's path through each run of frames without a gap, under the name of its first frame.
func (r *results) Close() (err error) {
	for clip, steps := range r.steps {
		moves := func(frame int) bool { return steps[frame].id != "" }
		for first, start := range steps {
			if moves(first - 1) {
				continue
			}
			path := camera.Trajectory{Poses: []camera.Pose{camera.NewPose(camera.Vector{}, camera.Vector{})}}
			for frame := first; moves(frame); frame++ {
				path.Poses = append(path.Poses, path.Poses[frame-first].Compose(steps[frame].motion.Inverse()))
			}
			path.Times = clip.numbers[first:][:len(path.Poses)]
			err = errors.Join(err, path.Write(filepath.Join(r.dir, "paths", start.id+".txt")))
		}
	}
	return err
}
