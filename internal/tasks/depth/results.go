package depth

import (
	"errors"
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
	dir   string
	steps map[*clip]map[int]step // by frame
}

// A step is what was predicted for one frame.
type step struct {
	id     string
	motion camera.Pose // into the next frame's camera
}

// Results implements [tasks.Setup].
func (s *setup) Results(dir string, _ tasks.Warn) tasks.Results {
	return &results{setup: s, dir: dir, steps: map[*clip]map[int]step{}}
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
	if k := s.Fields[intrinsics].Values; k != nil && err == nil {
		pinhole := camera.Intrinsics{FX: float64(k[0]), FY: float64(k[1]), CX: float64(k[2]), CY: float64(k[3])}
		err = pinhole.WritePointCloud(filepath.Join(r.dir, "clouds", c.ID+".ply"), f.Values, s.Fields[images].Values, f.Shape[1])
	}
	if motion := prediction.Fields[poseOf+next].Values; motion != nil {
		r.addStep(c, motion)
	}
	return err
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
