model: {name: dilated, width: 12}
custom:
  focal: {gamma: 1}
  rings: {}
train: {steps: 200}
optim: {lr: 0.01}
