package segment

var workloads = map[string]string{
	"unet": `{task: segment, data: {classes: 12, channels: 3, crop: [128, 128]}, model: {name: unet, widths: [32, 64, 128, 256]},
 train: {batch: 8, steps: 15}, optim: {name: adamw, lr: 1e-4, schedule: constant}}`,
	"unet3d": `{task: segment, data: {classes: 3, channels: 1, dims: 3, crop: [32, 48, 32]}, model: {name: unet, widths: [16, 32, 64]},
 train: {batch: 2, steps: 15}, optim: {name: adamw, lr: 1e-4, schedule: constant}}`,
	"quicknat": `{task: segment, data: {classes: 33, channels: 1, crop: [128, 128]}, model: {name: quicknat},
 train: {batch: 2, steps: 7}, optim: {name: adamw, lr: 1e-4, schedule: constant}}`,
}
