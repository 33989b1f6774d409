# QuickNAT (Roy et al., 2019) on the hippocampus crops of the Medical Segmentation Decathlon.
#   stipple train examples/hippocampus-quicknat.yaml data.root=FOLDER --out RUN
task: segment
data:
  classes: [background, anterior, posterior]
  views: [axial, coronal, sagittal] # a network for each
  normalize: zscore # a few very bright voxels would compress the range under the published minmax
  crop: [48, 48]
model: {name: quicknat, filters: 16, kernel: 5, se: scse, dropout: 0.1} # the paper has 64 filters, for whole brains
loss: {balance: true, edge: 2}
augment: {foreground: 0.5}
train: {steps: 1200, batch: 8}
optim: {name: adamw, lr: 3e-3}
validate: {every: 300}
