# Nuclei in fluorescence images, from the 2018 Data Science Bowl (BBBC038).
#   stipple train examples/dsb2018.yaml data.root=FOLDER --out RUN
task: segment
data:
  classes: [background, nucleus]
  channels: 1 # the files are RGBA, but their content is grey
  crop: [96, 96]
augment: {flip: [x, y], transpose: true}
model: {name: unet, widths: [16, 32, 64, 128]}
train: {steps: 1000, batch: 8}
optim: {name: adamw, lr: 3e-3}
validate: {every: 200}
