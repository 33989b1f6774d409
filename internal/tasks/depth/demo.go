package depth

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/seed"
	"github.com/stipple-ml/stipple/internal/dataset/camera"
	"github.com/stipple-ml/stipple/internal/dataset/synth"
	"github.com/stipple-ml/stipple/internal/tasks"
)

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
		dir, path := filepath.Join(root, split), camera.Trajectory{}
		for frame := frames[0]; frame < frames[1]; frame++ {
			name := fmt.Sprintf("synthetic-%02d", frame)
			photo, truth := room.Render(frame, height, width)
			path.Poses = append(path.Poses, room.Pose(frame))
			if err := cmp.Or(
				tasks.WritePhoto(filepath.Join(dir, images, name), data.Field{Shape: []int{height, width, 3}, Values: photo}),
				tasks.WriteField(filepath.Join(dir, depth, name+".pfm"), data.Field{Shape: []int{height, width, 1}, Values: truth}),
			); err != nil {
				return "", err
			}
		}
		pinhole := room.Intrinsics(height, width)
		if err := cmp.Or(path.Write(filepath.Join(dir, posesFile)), pinhole.Write(filepath.Join(dir, intrinsicsFile))); err != nil {
			return "", err
		}
	}
	return demoConfig, nil
}
