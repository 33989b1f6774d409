package testenv

import (
	"fmt"
	"image"
	"path/filepath"

	"github.com/stipple-ml/stipple/internal/base/seed"
	"github.com/stipple-ml/stipple/internal/format/imageio"
)

// Squares writes n small images of different sizes, with labels, into dir/images and
// dir/labels. Each has a bright square of class 1 and a dark one of class 2.
func Squares(dir string, n int) {
	for i := range n {
		r := seed.Rand(i, filepath.Base(dir))
		bounds := image.Rect(0, 0, 18+r.IntN(4), 17+r.IntN(2))
		photo, labels := image.NewGray(bounds), image.NewGray(bounds)
		for class := range uint8(2) {
			left, top := r.IntN(12), r.IntN(11)
			for k := range 36 {
				labels.Pix[labels.PixOffset(left+k%6, top+k/6)] = class + 1
			}
		}
		for k, class := range labels.Pix {
			photo.Pix[k] = []uint8{110, 200, 20}[class] + uint8(r.IntN(40))
		}
		name := fmt.Sprintf("s%d.png", i)
		Check(imageio.WritePNG(filepath.Join(dir, "images", name), photo))
		Check(imageio.WritePNG(filepath.Join(dir, "labels", name), labels))
	}
}
