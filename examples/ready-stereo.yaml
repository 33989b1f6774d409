# ready:stereo, from ready:flow, on generated pairs alone. FOLDER has the textures that ready-flow.yaml lists.
#   stipple train examples/ready-stereo.yaml data.textures=FOLDER --out FIRST
# The built-in weights started from the first of ready:flow's two runs, and then had a second run too:
#   stipple train examples/ready-stereo.yaml data.textures=FOLDER --out RUN train.fine_tune=FIRST/model.safetensors \
#     seed=1 'data.crop=[128,256]' data.largest=96 optim.lr=8e-4 train.steps=3300
task: stereo
data: {synthetic: 1, largest: 64}
model: {name: recurrent}
train: {fine_tune: "ready:flow", steps: 5000, ema: 0.995}
optim: {lr: 0.001, schedule: {name: linear, warmup: 2%}}
