package nuclei

import "github.com/stipple-ml/stipple/data"

var workloads = map[string]string{
	"cellvit": `{task: nuclei, data: {classes: 6, channels: 3, crop: [128, 128],
 tissues: [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s]},
 model: {name: cellvit, encoder: {drop_path: 0}}, train: {batch: 2, steps: 7}, optim: {name: adamw, lr: 1e-4, schedule: constant}}`,
}

func addBenchTissue(s data.Sample) {
	s.Fields[tissue] = data.Field{Kind: data.Values, Shape: []int{1}, Values: []float32{0}}
}
