# ready:stereo, from ready:flow, on generated pairs alone. FOLDER has the textures that ready-flow.yaml lists.
#   stipple train examples/ready-stereo.yaml data.textures=FOLDER --out RUN
task: stereo
data: {synthetic: 1, largest: 64}
model: {name: recurrent}
train: {fine_tune: "ready:flow", steps: 5000, ema: 0.995}
optim: {lr: 0.001, schedule: {name: linear, warmup: 2%}}
