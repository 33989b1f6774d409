# Self-supervised depth from video, on a clip of 7-Scenes (Shotton et al., 2013). Its depths are only for evaluation.
#   stipple train examples/video-depth.yaml data.root=FOLDER --out RUN
#   stipple eval RUN FOLDER
task: depth
data: {intrinsics: [525, 525, 320, 240], scale: 1000, size: [96, 128], val_fraction: 0, repeat: 10}
model: {pretrained: "hf:timm/resnet18.a1_in1k"}
loss: {supervised: {weight: 0}, reprojection: {weight: 1}, smoothness: {weight: 0.003, inverse: true}}
train: {steps: 1200, batch: 4}
optim: {lr: 3e-4}
validate: {metric: last}
