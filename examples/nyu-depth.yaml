# Supervised depth from a few indoor scenes of NYU Depth v2 (Silberman et al., 2012), with an ImageNet encoder.
#   stipple train examples/nyu-depth.yaml data.root=FOLDER --out RUN
task: depth
data: {scale: 25.5, size: [128, 160], repeat: 10} # these depths are relative: 255 is each image's farthest
augment: {scale: 0.25}
model: {pretrained: "hf:timm/resnet18.a1_in1k", min_depth: 1, max_depth: 20}
loss: {supervised: {name: silog}}
train: {steps: 600, batch: 4}
optim: {lr: 5e-4, groups: [{params: [depth.encoder], lr: 1e-4}]}
validate: {every: 100, metric: abs_rel_gt}
