# The published QuickNAT, whose weights come as one file for each view.
#   stipple import coronal.pth examples/quicknat-import.yaml --out coronal.safetensors
#   stipple import axial.pth examples/quicknat-import.yaml data.views=axial --out axial.safetensors
#   stipple predict coronal.safetensors,axial.safetensors scan.mgz --out results
task: segment
data: {class_table: freesurfer, channels: 1, views: [coronal], spacing: [1, 1, 1], normalize: minmax}
model: {name: quicknat, filters: 64, kernel: 5, se: scse, dropout: 0.2}
