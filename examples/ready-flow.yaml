# ready:flow, on generated pairs alone. FOLDER has textures: the pictures astronaut, brick, camera, chelsea, coffee,
# grass, gravel, rocket and text that come with scikit-image, which are CC0 or in the public domain.
#   stipple train examples/ready-flow.yaml data.textures=FOLDER --out RUN
task: flow
data: {synthetic: 1, largest: 64}
model: {name: recurrent}
train: {steps: 8000, ema: 0.995}
optim: {lr: 0.0015, schedule: {name: linear, warmup: 2%}}
