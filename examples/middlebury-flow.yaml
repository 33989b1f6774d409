# Optical flow from two Middlebury pairs (Baker et al., 2011), and synthetic ones textured with their images.
#   stipple train examples/middlebury-flow.yaml data.root=FOLDER --out RUN
task: flow
data: {crop: [128, 160], synthetic: 0.9, largest: 48}
model: {name: pyramid}
train: {steps: 3000, batch: 4}
validate: {metric: last} # so the one validation pair does not select the weights
