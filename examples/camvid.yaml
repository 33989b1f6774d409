# Road scenes in 11 classes, from CamVid (Brostow, Fauqueur and Cipolla, 2009), with an ImageNet encoder.
#   stipple train examples/camvid.yaml data.root=FOLDER --out RUN
task: segment
data:
  classes: [sky, building, pole, road, pavement, tree, sign, fence, car, pedestrian, cyclist]
  ignore: 11
  crop: [224, 224]
  repeat: 10 # keeps batches full on a small set
augment: {foreground: 0.5, chance: 0.6, scale: 0.4, rotate: 5, gamma: 0.4, saturation: 0.3, contrast: 0.3, brightness: 0.4, shading: 0.2}
model: {name: resnet_unet, encoder: resnet18, pretrained: "hf:timm/resnet18.a1_in1k"}
train: {steps: 700, batch: 4}
optim: {name: adamw, lr: 2e-3, groups: [{params: [encoder], lr: 5e-4}]}
validate: {every: 100, metric: miou} # dice leaves out class 0, which here is the sky
