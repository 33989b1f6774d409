package preview

import (
	"image"

	"github.com/stipple-ml/stipple/data"
)

// Unstretched shows a grey or colour image from 0 to 1, without the contrast stretching of a [Photo].
func Unstretched(f data.Field) *image.RGBA {
	im := image.NewRGBA(image.Rect(0, 0, f.Shape[1], f.Shape[0]))
	n := f.Channels()
	for i := range im.Pix {
		im.Pix[i] = 255
		if i%4 < 3 {
			im.Pix[i] = uint8(255*min(max(f.Values[i/4*n+min(i%4, n-1)], 0), 1) + 0.5)
		}
	}
	return Panel(im)
}
