package autoencode

import (
	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset/synth"
	"github.com/stipple-ml/stipple/internal/tasks"
)

const demoConfig = `task: autoencode
data: {root: data, crop: [32, 32]}
model: {widths: [32, 32], codes: 256}
loss: {start: 1200, discriminator: {width: 16}}
train: {steps: 1500, batch: 4}
optim: {lr: 2e-3}
validate: {every: 250}
`

// demo renders views of several rooms.
func demo(root string) (string, error) {
	const height, width = 96, 128
	return demoConfig, tasks.DrawDemo(root, 24, 4, func(s tasks.DemoSample) error {
		photo, _ := new(synth.Textures).NewRoom(s.Rand).Render(s.Index, height, width)
		return tasks.WritePhoto(s.Stem(images), data.Field{Shape: []int{height, width, 3}, Values: photo})
	})
}
