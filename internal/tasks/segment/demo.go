package segment

import (
	"cmp"
	"image"
	"image/color"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/tasks"
)

const demoConfig = `task: segment
data:
  root: data
  classes: [background, cytoplasm, nucleus]
  crop: [64, 64]
augment: {flip: [x, y], transpose: true}
model: {name: unet, widths: [16, 32, 64]}
train: {steps: 400, batch: 8}
validate: {every: 50}
`

// demo draws stained cells on an unevenly lit slide, among specks of dirt as dark as their nuclei.
func demo(root string) (string, error) {
	return demoConfig, tasks.DrawDemo(root, 32, 8, func(s tasks.DemoSample) error {
		photo, classes := drawSlide(s.Rand)
		return cmp.Or(imageio.WritePNG(s.Stem(images)+".png", photo), imageio.WritePNG(s.Stem(labels)+".png", classes))
	})
}

// A blob is an ellipse with a wavy outline.
type blob struct{ x, y, radius, stretch, angle, phase float64 }

// depth is 1 at the centre, 0 on the outline and negative outside.
func (b blob) depth(x, y float64) float64 {
	sin, cos := math.Sincos(b.angle)
	u, v := ((x-b.x)*cos+(y-b.y)*sin)/b.stretch, ((y-b.y)*cos-(x-b.x)*sin)*b.stretch
	return 1 - math.Hypot(u, v)/(b.radius*(1+0.09*math.Sin(3*math.Atan2(v, u)+b.phase)))
}

func drawSlide(r *rand.Rand) (*image.RGBA, *image.Gray) {
	const side = 160
	between := func(low, high float64) float64 { return low + (high-low)*r.Float64() }
	newBlob := func(x, y, radius float64) blob {
		return blob{x, y, radius, between(1, 1.25), between(0, math.Pi), between(0, 2*math.Pi)}
	}
	type stain struct {
		blob
		class      uint8
		absorbance [3]float64
	}
	var cells, nuclei, dirt []stain
	for range 7 + r.IntN(6) {
		cell := newBlob(between(0, side), between(0, side), between(12, 20))
		strength := between(0.7, 1.3)
		nucleus := newBlob(cell.x+between(-3, 3), cell.y+between(-3, 3), cell.radius*between(0.3, 0.45))
		cells = append(cells, stain{cell, 1, [3]float64{0.08 * strength, 0.3 * strength, 0.14 * strength}})
		nuclei = append(nuclei, stain{nucleus, 2, [3]float64{0.55 * strength, 0.55 * strength, 0.2 * strength}})
	}
	for range 14 {
		dirt = append(dirt, stain{newBlob(between(0, side), between(0, side), between(1, 3)), 0, [3]float64{0.6, 0.7, 0.35}})
	}

	photo := image.NewRGBA(image.Rect(0, 0, side, side))
	classes := image.NewGray(image.Rect(0, 0, side, side))
	lampX := between(0, side)
	lampY := between(0, side)
	stains := slices.Concat(cells, nuclei, dirt)
	for i := range classes.Pix {
		x, y := float64(i%side), float64(i/side)
		lamp := 245 - 0.35*math.Hypot(x-lampX, y-lampY)
		light := [3]float64{lamp, lamp * 0.97, lamp}
		for _, s := range stains {
			if math.Abs(x-s.x)+math.Abs(y-s.y) > 3*s.radius {
				continue
			}
			depth := s.depth(x, y)
			if depth > 0 {
				classes.Pix[i] = max(classes.Pix[i], s.class)
			}
			for c := range light {
				light[c] *= math.Exp(-s.absorbance[c] / (1 + math.Exp(-1.5*depth*s.radius)))
			}
		}
		grain := 9 * r.NormFloat64()
		level := func(c int) uint8 { return uint8(min(max(light[c]+grain+4*r.NormFloat64(), 0), 255)) }
		photo.SetRGBA(i%side, i/side, color.RGBA{level(0), level(1), level(2), 255})
	}
	return photo, classes
}
