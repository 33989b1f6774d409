package stereoflow

import (
	"cmp"
	"fmt"

	"github.com/stipple-ml/stipple/internal/dataset/synth"
	"github.com/stipple-ml/stipple/internal/tasks"
)

const demoConfig = `task: %s
data: {root: data, crop: [64, 96], synthetic: 0.9, largest: 16}
model: {name: pyramid, widths: [16, 32, 32], hidden: 32}
train: {steps: 1800, batch: 4}
validate: {every: 300}
`

// demo saves generated pairs as ordinary files.
func (p variant) demo(root string) (string, error) {
	pairs := &synth.Pairs{Height: 128, Width: 192, MaxDisplacement: 16, Mismatch: 1}
	return fmt.Sprintf(demoConfig, p.name), tasks.DrawDemo(root, 16, 6, func(s tasks.DemoSample) error {
		fields := p.generate(pairs, s.Rand, 3).Fields
		return cmp.Or(
			tasks.WritePhoto(s.Stem(p.first), fields[p.first]),
			tasks.WritePhoto(s.Stem(p.second), fields[p.second]),
			tasks.WriteField(s.Stem(p.target)+p.extension, fields[p.target]),
		)
	})
}
