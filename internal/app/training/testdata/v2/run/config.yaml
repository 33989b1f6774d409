# Every setting of this run, written by Stipple.
task: segment
seed: 0
engine: native
device: auto
precision: fp32
threads: 0
instruction_set: auto
tf32: false
mpi_cuda: true
mpi_timeout: 30m0s
data:
  root: /tmp/v2/data
  repeat: 1
  val_fraction: 0.2
  folds: 0
  fold: 0
  classes: 2
  remap: {2: 1}
  unlisted: keep
  palette: index
  align: auto
  outside: ignore
  scale: 0
  synthetic: 0
  largest: 0
  stride: 1
  baseline: 0
  balance: 0
  magnification: "40x"
  channels: 3
  dims: 2
  normalize: zscore
  crop: [18, 19]
  cache_mb: 2048
  prefetch: 2
augment:
  recipe: standard
  misalign: 2
  jitter: true
  foreground: 0
  flip: [x]
  transpose: false
  contrast: 0.5
  brightness: 1
  shading: 0.5
  chance: 0.3
  rotate: 0
  scale: 0
  shear: 0
  elastic: 0
  gamma: 0
  saturation: 0
  hue: 0
  stain: 0
  blur: 0
  noise: 0
model:
  name: imported
  file: /tmp/v2/net.pt2
  scaling: none
loss:
  ce: 1
  dice: 1
  balance: false
  edge: 0
train:
  steps: 40
  max_time: 0
  batch: 2
  accumulate: 1
  recompute: false
  sync_bn: false
  samples_per_epoch: 0
  drop_last: false
  non_finite: stop
  ema: 0
  ema_warmup: true
optim:
  name: adamw
  lr: 0.05
  weight_decay: 0.01
  no_decay: ["1d"]
  betas: [0.9, 0.999]
  eps: 0.00000001
  schedule:
    name: cosine
    cadence: update
    warmup: 5%
    min_lr: 0
  clip_value: 0
  clip_norm: 0
validate:
  every: 40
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
  every: 20
  window: 50
  previews: 0
  tensorboard: false
  axis: step
predict:
  enlarge: false
  overlap: 0.25
  flip: false
  flip_axes: [x]
  samples: 0
  probabilities: false
  region: 1024
  watershed: fixed
  blank: 0.06
  hypotheses: 0
  previews: true
eval:
  tolerance: 1
