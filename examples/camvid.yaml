# Road scenes in 11 classes, from CamVid (Brostow, Fauqueur and Cipolla, 2009).
#   stipple train examples/camvid.yaml data.root=FOLDER --out RUN
task: segment
data:
  classes: [sky, building, pole, road, pavement, tree, sign, fence, car, pedestrian, cyclist]
  ignore: 11
  normalize: unit # colour matters here, and a z-score for each channel would discard some
  crop: [160, 160]
  repeat: 10 # keeps batches full on a small set
model: {name: unet, widths: [16, 32, 64, 128, 128]}
train: {steps: 1200, batch: 6}
optim: {name: adamw, lr: 3e-3}
validate: {every: 200, metric: miou} # dice leaves out class 0, which here is the sky
