# Stereo from four Middlebury pairs (Scharstein, Szeliski and others), and synthetic ones textured with their images.
#   stipple train examples/middlebury-stereo.yaml data.root=FOLDER --out RUN
task: stereo
data:
  manifest: middlebury-stereo.csv # each scene has its own scale
  crop: [96, 256]
  synthetic: 0.75
  largest: 96
model: {name: pyramid}
train: {steps: 7000, batch: 4}
validate: {metric: last} # so the one validation pair does not select the weights
