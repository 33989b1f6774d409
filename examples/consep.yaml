# Nuclei and their types in H&E, from CoNSeP (Graham et al., 2019).
#   stipple train examples/consep.yaml data.root=FOLDER --out RUN
task: nuclei
data:
  classes: [background, other, inflammatory, epithelial, spindle]
  magnification: 40x
  crop: [96, 96]
model: {name: unet, widths: [24, 48, 96, 128]}
train: {steps: 4000, batch: 8}
