package depth

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"path/filepath"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/camera"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/imageio"
	"github.com/stipple-ml/stipple/internal/picture"
	"github.com/stipple-ml/stipple/internal/seed"
	"github.com/stipple-ml/stipple/internal/synth"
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

// Write implements [tasks.Results].
func (r *results) Write(c *dataset.Case, prediction data.Sample) error {
	s := c.Sample()
	f := data.Resize(prediction, s.Space()).Fields[map[bool]string{false: depth, true: processed}[r.Predict.Flip]]
	err := tasks.WriteField(filepath.Join(r.dir, c.ID+".pfm"), f)
	if k := s.Fields[intrinsics].Values; k != nil && err == nil {
		lens := camera.Intrinsics{FX: float64(k[0]), FY: float64(k[1]), CX: float64(k[2]), CY: float64(k[3])}
		err = lens.WriteCloud(filepath.Join(r.dir, "clouds", c.ID+".ply"), f.Values, s.Fields[images].Values, f.Shape[1])
	}
	if motion := prediction.Fields[poseOf+next].Values; motion != nil {
		r.addStep(c, motion)
	}
	return err
}

// addStep keeps the motion into the frame that follows. In evaluation the last frame's context is the one before it instead.
func (r *results) addStep(c *dataset.Case, motion []float32) {
	clip, here := r.clips.of(c.Origin.Path), step{id: c.ID}
	frame := clip.place(c.Origin.Path)
	if clip.numbers == nil || clip.place(c.Files[next][0]) != frame+1 {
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

// Close writes the camera's path through each stretch without a gap, under the name of its first frame.
func (r *results) Close() (err error) {
	for clip, steps := range r.steps {
		moves := func(frame int) bool { return steps[frame].id != "" }
		for first, start := range steps {
			if moves(first - 1) {
				continue
			}
			path := camera.Path{Poses: []camera.Pose{camera.NewPose(camera.Vector{}, camera.Vector{})}}
			for frame := first; moves(frame); frame++ {
				path.Poses = append(path.Poses, path.Poses[frame-first].Times(steps[frame].motion.Inverse()))
			}
			path.Times = clip.numbers[first:][:len(path.Poses)]
			err = errors.Join(err, path.Write(filepath.Join(r.dir, "paths", start.id+".txt")))
		}
	}
	return err
}

// preview gives each depth its own range of colours, since a prediction's scale may be arbitrary.
func preview(s, prediction data.Sample) image.Image {
	panels := []image.Image{picture.Captioned(picture.Photo(s.Fields[images]), "input")}
	for i, from := range []data.Sample{s, prediction} {
		if f, ok := from.Fields[depth]; ok {
			f = data.Resize(data.Sample{Fields: map[string]data.Field{depth: f}}, s.Space()).Fields[depth]
			near, far := picture.Range(f)
			panels = append(panels, picture.Captioned(picture.Panel(picture.Heat(f, far, near)), fmt.Sprintf("%s, %.3g to %.3g", []string{"truth", "prediction"}[i], near, far)))
		}
	}
	return picture.Grid(2600, panels...)
}

const demoConfig = `task: depth
data: {root: data, size: [64, 96]}
model: {poses: known, min_depth: 1, max_depth: 20}
# It learns from the depths and from the video. Set loss.supervised.weight=0 for the video alone.
loss: {supervised: {weight: 1}, reprojection: {weight: 1}, smoothness: {weight: 0.001}}
train: {steps: 300, batch: 4}
optim: {lr: 1e-3}
validate: {every: 50}
`

// demo renders a walk through a room: its first frames for training, and later ones for validation.
func demo(root string) (string, error) {
	const height, width = 96, 144
	room := new(synth.Textures).NewRoom(seed.Rand(0, "demo"))
	for split, frames := range map[string][2]int{"train": {0, 48}, "val": {52, 58}} {
		dir, path := filepath.Join(root, split), camera.Path{}
		for frame := frames[0]; frame < frames[1]; frame++ {
			name := fmt.Sprintf("synthetic-%02d", frame)
			photo, truth := room.Render(frame, height, width)
			path.Poses = append(path.Poses, room.Pose(frame))
			if err := cmp.Or(
				imageio.WritePhoto(filepath.Join(dir, images, name+".png"), &imageio.Raster{Shape: []int{height, width, 3}, Values: photo}),
				tasks.WriteField(filepath.Join(dir, depth, name+".pfm"), data.Field{Shape: []int{height, width, 1}, Values: truth}),
			); err != nil {
				return "", err
			}
		}
		if err := cmp.Or(path.Write(filepath.Join(dir, posesFile)), room.Intrinsics(height, width).Write(filepath.Join(dir, intrinsicsFile))); err != nil {
			return "", err
		}
	}
	return demoConfig, nil
}
