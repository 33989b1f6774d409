# A VQGAN with a code for each 4×4 pixels, for any folder of photographs.
#   stipple train examples/vqgan.yaml data.root=FOLDER --out RUN
task: autoencode
data: {crop: [64, 64], repeat: 20}
model: {widths: [32, 64, 64], codes: 512}
loss: {start: 3600, adversarial: 0.1}
train: {steps: 4800, batch: 4}
validate: {every: 400}
