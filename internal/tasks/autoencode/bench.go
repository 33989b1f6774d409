package autoencode

var workloads = map[string]string{
	"vqgan": `{task: autoencode, data: {channels: 3, crop: [64, 64]},
 model: {widths: [64, 128, 256], blocks: 2, attention: 1, latent: 256,
 codes: 128, code_width: 32, ema: false, restart: 0, hypotheses: 32, second_codebook: true},
 loss: {start: 0, adversarial: 0.8, discriminator: {width: 64, layers: 3}},
 train: {batch: 4, steps: 7}, optim: {name: adamw, lr: 1e-4, schedule: constant}}`,
}
