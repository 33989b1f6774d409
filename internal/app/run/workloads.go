package run

import (
	"maps"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/task"
)

// workloads are configs. train.steps is how many updates are timed.
var workloads = map[string]string{
	"unet": `{task: segment, data: {classes: 12, channels: 3, crop: [128, 128]}, model: {name: unet, widths: [32, 64, 128, 256]},
 train: {batch: 8, steps: 15}, optim: {name: adamw, lr: 1e-4, schedule: constant}}`,
	"unet3d": `{task: segment, data: {classes: 3, channels: 1, dims: 3, crop: [32, 48, 32]}, model: {name: unet, widths: [16, 32, 64]},
 train: {batch: 2, steps: 15}, optim: {name: adamw, lr: 1e-4, schedule: constant}}`,
	"croco": `{task: stereo, data: {channels: 3, crop: [128, 256]},
 model: {name: croco, encoder: {width: 384, depth: 6, heads: 6}, decoder: {width: 384, depth: 4, heads: 6}},
 train: {batch: 2, steps: 7}, optim: {name: adamw, lr: 1e-4, schedule: constant}}`,
	"cellvit": `{task: nuclei, data: {classes: 6, channels: 3, crop: [128, 128],
 tissues: [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s]},
 model: {name: cellvit, encoder: {drop_path: 0}}, train: {batch: 2, steps: 7}, optim: {name: adamw, lr: 1e-4, schedule: constant}}`,
	"monodepth": `{task: depth, data: {channels: 3, crop: [96, 320]}, loss: {supervised: {weight: 0}, reprojection: {weight: 1}},
 train: {batch: 4, steps: 7}, optim: {name: adamw, lr: 1e-4, schedule: constant}}`,
	"vqgan": `{task: autoencode, data: {channels: 3, crop: [64, 64]},
 model: {widths: [64, 128, 256], blocks: 2, attention: 1, latent: 256,
 codes: 128, code_width: 32, ema: false, restart: 0, hypotheses: 32, second_codebook: true},
 loss: {start: 0, adversarial: 0.8, discriminator: {width: 64, layers: 3}},
 train: {batch: 4, steps: 7}, optim: {name: adamw, lr: 1e-4, schedule: constant}}`,
	"quicknat": `{task: segment, data: {classes: 33, channels: 1, crop: [128, 128]}, model: {name: quicknat},
 train: {batch: 2, steps: 7}, optim: {name: adamw, lr: 1e-4, schedule: constant}}`,
}

// Workloads lists the names that [Bench] takes.
func Workloads() []string { return slices.Sorted(maps.Keys(workloads)) }

func readWorkload(name string, overrides []string) (*recipe, *task.Task, error) {
	if workloads[name] == "" {
		return nil, nil, fault.Unknown("workload", name, Workloads())
	}
	r, err := newRecipe(config.Parse("the workload", workloads[name], overrides...))
	if err != nil {
		return nil, nil, err
	}
	if r.Train.Steps == nil || r.Data.Channels == nil || r.Data.Crop == nil {
		return nil, nil, fault.Input("a benchmark needs train.steps, data.channels and data.crop")
	}
	t, err := r.task()
	return r, t, err
}
