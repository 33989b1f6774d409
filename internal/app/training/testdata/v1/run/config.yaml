# Every setting of this run, written by Stipple.
task: segment
seed: 0
engine: auto
device: auto
precision: fp32
threads: 0
instruction_set: auto
tf32: false
mpi_cuda: true
mpi_timeout: 30m0s
data:
  root: /tmp/v1/data
  repeat: 9
  val_fraction: 0.2
  classes: 3
  channels: 1
  normalize: zscore
  crop: [18, 19]
  cache_mb: 2048
  prefetch: 2
augment:
  flip: [x]
  transpose: false
  contrast: 0.5
  brightness: 1
  shading: 0.5
model:
  name: unet
  widths: [2, 2]
  dropout: 0
loss:
  ce: 1
  dice: 1
train:
  steps: 40
  max_time: 0
  batch: 2
  accumulate: 1
  sync_bn: false
  samples_per_epoch: 0
  drop_last: false
  non_finite: stop
  ema: 0.5
  ema_warmup: true
optim:
  name: adamw
  lr: 0.05
  weight_decay: 0.01
  no_decay: ["1d"]
  betas: [0.9, 0.999]
  eps: 0.00000001
  schedule:
    name: plateau
    cadence: update
    warmup: 0
    min_lr: 0
    gamma: 0.1
    patience: 0
    threshold: 0.0001
    cooldown: 0
  clip_norm: 0
  clip_value: 0
validate:
  every: 20
  start: 0
  before: false
  flip: false
  mode: auto
  patience: 0
  min_delta: 0
checkpoint:
  every: 5m0s
  keep: 1
log:
  every: 0
  window: 50
  previews: 0
  tensorboard: false
  axis: step
predict:
  tile: 1024
  overlap: 0.25
  flip: false
  previews: true
