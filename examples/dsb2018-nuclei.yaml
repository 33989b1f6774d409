# Instance segmentation of nuclei in fluorescence images, from the 2018 Data Science Bowl (BBBC038).
#   stipple train examples/dsb2018-nuclei.yaml data.root=FOLDER --out RUN
task: nuclei
data: {crop: [96, 96]}
model: {name: unet, widths: [16, 32, 64, 128]}
train: {steps: 3000, batch: 8}
