package imageio

import (
	"encoding/binary"
	"image"
	"image/png"
	"io"
	"slices"

	"github.com/stipple-ml/stipple/internal/disk"
)

// WritePNG writes a picture, creating its folder. The file is whole or absent.
func WritePNG(path string, im image.Image) error {
	return disk.Publish(path, func(w io.Writer) error { return EncodePNG(w, im) })
}

// EncodePNG favours speed over size.
func EncodePNG(w io.Writer, im image.Image) error {
	return (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(w, im)
}

// Grey turns whole numbers of [height, width] into an 8-bit image, or a 16-bit one if they need it.
func Grey(values []float32, height, width int) image.Image {
	bounds := image.Rect(0, 0, width, height)
	if slices.Max(values) > 255 {
		im := image.NewGray16(bounds)
		for i, v := range values {
			binary.BigEndian.PutUint16(im.Pix[2*i:], uint16(v))
		}
		return im
	}
	im := image.NewGray(bounds)
	for i, v := range values {
		im.Pix[i] = uint8(v)
	}
	return im
}
