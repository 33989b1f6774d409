# ready:flow, on generated pairs alone. FOLDER has textures: the pictures astronaut, brick, camera, chelsea, coffee,
# grass, gravel, rocket and text that come with scikit-image, which are CC0 or in the public domain.
#   stipple train examples/ready-flow.yaml data.textures=FOLDER --out FIRST
# A second run goes on with larger crops and motion:
#   stipple train examples/ready-flow.yaml data.textures=FOLDER --out RUN train.fine_tune=FIRST/model.safetensors \
#     seed=1 'data.crop=[128,256]' data.largest=96 optim.lr=8e-4 train.steps=5000
task: flow
data: {synthetic: 1, largest: 64}
model: {name: recurrent}
train: {steps: 8000, ema: 0.995}
optim: {lr: 0.0015, schedule: {name: linear, warmup: 2%}}
