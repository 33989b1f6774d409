package depth

import "github.com/stipple-ml/stipple/data"

var workloads = map[string]string{
	"monodepth": `{task: depth, data: {channels: 3, crop: [96, 320]}, loss: {supervised: {weight: 0}, reprojection: {weight: 1}},
 train: {batch: 4, steps: 7}, optim: {name: adamw, lr: 1e-4, schedule: constant}}`,
}

// addBenchCamera gives a random sample the field of view of KITTI.
func addBenchCamera(s data.Sample) {
	height, width := float32(s.Space()[0]), float32(s.Space()[1])
	focal := 0.58 * width
	s.Fields[intrinsics] = data.Field{Kind: data.Intrinsics, Shape: []int{4}, Values: []float32{focal, focal, width / 2, height / 2}}
}
