package nuclei

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/tasks"
)

const demoConfig = `task: nuclei
data: {root: data, classes: [background, round, spindle], crop: [64, 64]}
model: {name: unet, widths: [16, 32, 64]}
train: {steps: 500, batch: 8}
validate: {every: 100}
`

// demo draws stained nuclei of two shapes, many of which touch.
func demo(root string) (string, error) {
	const side = 128
	return demoConfig, tasks.DrawDemo(root, 32, 8, func(s tasks.DemoSample) error {
		photo, objects, kinds := drawTissue(s.Rand, side)
		return cmp.Or(
			tasks.WritePhoto(s.Stem(images), data.Field{Shape: []int{side, side, 3}, Values: photo}),
			imageio.WriteIDs(s.Stem(ids), &imageio.Raster{Shape: []int{side, side, 1}, Values: objects}),
			imageio.WriteIDs(s.Stem(types), &imageio.Raster{Shape: []int{side, side, 1}, Values: kinds}),
		)
	})
}

// drawTissue gives each pixel to the ellipse that it lies deepest in.
func drawTissue(r *rand.Rand, side int) (photo, objects, kinds []float32) {
	depth, strength := make([]float64, side*side), make([]float64, side*side)
	objects, kinds = make([]float32, side*side), make([]float32, side*side)
	var centres [][2]float64
	for range 60 {
		x, y := r.Float64()*float64(side), r.Float64()*float64(side)
		if slices.ContainsFunc(centres, func(c [2]float64) bool { return math.Hypot(c[0]-x, c[1]-y) < 11 }) {
			continue
		}
		centres = append(centres, [2]float64{x, y})
		kind, radius, stain := 1+r.IntN(2), 5+3*r.Float64(), 0.6+0.5*r.Float64()
		stretch := []float64{1.05, 1.55}[kind-1]
		sin, cos := math.Sincos(math.Pi * r.Float64())
		for i := range depth {
			dx, dy := float64(i%side)-x, float64(i/side)-y
			if inside := 1 - math.Hypot((dx*cos+dy*sin)/stretch, (dy*cos-dx*sin)*stretch)/radius; inside > depth[i] {
				depth[i] = inside
				strength[i] = stain
				objects[i] = float32(len(centres))
				kinds[i] = float32(kind)
			}
		}
	}
	wave := 6 * r.Float64()
	for i, inside := range depth {
		purple := strength[i] * min(8*inside, 1) * (1.3 - 0.6*inside + 0.15*r.NormFloat64())
		pink := 0.3 + 0.1*math.Sin(wave+float64(i%side)/9+2*math.Sin(float64(i/side)/13)) + 0.04*r.NormFloat64()
		red := math.Exp(-0.65*purple - 0.15*pink)
		green := math.Exp(-0.8*purple - pink)
		blue := math.Exp(-0.3*purple - 0.35*pink)
		photo = append(photo, float32(red), float32(green), float32(blue))
	}
	return photo, objects, kinds
}
