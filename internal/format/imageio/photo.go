package imageio

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
)

// decodePNG asks the header for depth and channels, because Go's decoder widens both.
func decodePNG(content []byte) (*Array, error) {
	const depthAt, typeAt, paletteType = 24, 25, 3
	header, err := png.DecodeConfig(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	if string(content[12:16]) != "IHDR" {
		return nil, png.FormatError("it does not start with its header")
	}
	bits := int(content[depthAt])
	channels := map[byte][]int{0: {0}, 2: {0, 1, 2}, paletteType: {0}, 4: {0, 3}, 6: {0, 1, 2, 3}}[content[typeAt]]
	a, err := newArray("png", Type{'u', (bits + 7) / 8}, binary.BigEndian, header.Height, header.Width, len(channels))
	if err != nil {
		return nil, err
	}
	im, err := png.Decode(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	if p, ok := im.(*image.Paletted); ok {
		for _, c := range p.Palette {
			rgb := color.NRGBAModel.Convert(c).(color.NRGBA)
			a.palette = append(a.palette, [3]float32{float32(rgb.R), float32(rgb.G), float32(rgb.B)})
		}
		return a.fill(p.Pix)
	}
	a.white = float64(int(1)<<bits - 1)
	a.alpha = len(channels)%2 == 0
	return a.fill(samples(im, channels, bits))
}

func decodeJPEG(content []byte) (*Array, error) {
	header, err := jpeg.DecodeConfig(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	channels := []int{0, 1, 2}
	if header.ColorModel == color.GrayModel {
		channels = channels[:1]
	}
	a, err := newArray("jpeg", Type{'u', 1}, binary.BigEndian, header.Height, header.Width, len(channels))
	if err != nil {
		return nil, err
	}
	im, err := jpeg.Decode(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	a.lossy = true
	a.turnUpright(exifOrientation(content))
	return a.fill(samples(im, channels, 8))
}

// exifOrientation is 0 if a JPEG has none that can be read.
func exifOrientation(content []byte) int {
	const app1, startOfScan = 0xe1, 0xda
	for rest := content[2:]; len(rest) >= 4 && rest[0] == 0xff && rest[1] != startOfScan; {
		end := min(2+max(int(binary.BigEndian.Uint16(rest[2:])), 2), len(rest))
		if exif, ok := bytes.CutPrefix(rest[4:end], []byte("Exif\x00\x00")); ok && rest[1] == app1 {
			if pages, _ := tiffPages(exif); len(pages) > 0 {
				return pages[0].number(tagOrientation, 0)
			}
		}
		rest = rest[end:]
	}
	return 0
}

// samples returns some of red, green, blue and alpha, not multiplied by alpha, as big-endian numbers.
func samples(im image.Image, channels []int, bits int) []byte {
	var at func(x, y int) color.RGBA64
	switch im := im.(type) {
	case *image.NRGBA:
		at = func(x, y int) color.RGBA64 {
			c := im.NRGBAAt(x, y)
			return color.RGBA64{R: uint16(c.R) << 8, G: uint16(c.G) << 8, B: uint16(c.B) << 8, A: uint16(c.A) << 8}
		}
	case *image.NRGBA64:
		at = func(x, y int) color.RGBA64 { return color.RGBA64(im.NRGBA64At(x, y)) }
	case *image.YCbCr:
		at = func(x, y int) color.RGBA64 { return smoothColour(im, x, y) }
	default:
		at = im.(image.RGBA64Image).RGBA64At
	}
	size := im.Bounds().Size()
	data := make([]byte, 0, size.X*size.Y*len(channels)*((bits+7)/8))
	for y := range size.Y {
		for x := range size.X {
			c := at(x, y)
			for _, channel := range channels {
				v := [4]uint16{c.R, c.G, c.B, c.A}[channel]
				if bits == 16 {
					data = binary.BigEndian.AppendUint16(data, v)
				} else {
					data = append(data, byte(v>>(16-bits)))
				}
			}
		}
	}
	return data
}

// smoothColour interpolates colour planes of half the size, as libjpeg does. Go would repeat their samples.
func smoothColour(im *image.YCbCr, x, y int) color.RGBA64 {
	// other is a pixel of the next nearest sample, on an axis that is halved.
	other := func(i, side int, halved bool) int {
		if !halved {
			return i
		}
		return min(max(i+2*(i%2)-1, 0), side-1)
	}
	ratio := im.SubsampleRatio
	x2 := other(x, im.Rect.Dx(), ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio422)
	y2 := other(y, im.Rect.Dy(), ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio440)
	near := im.COffset(x, y)
	beside := im.COffset(x2, y)
	below := im.COffset(x, y2)
	far := im.COffset(x2, y2)
	blend := func(plane []uint8) uint8 {
		return uint8((9*int(plane[near]) + 3*int(plane[beside]) + 3*int(plane[below]) + int(plane[far]) + 8) / 16)
	}
	r, g, b := color.YCbCrToRGB(im.Y[im.YOffset(x, y)], blend(im.Cb), blend(im.Cr))
	return color.RGBA64{R: uint16(r) << 8, G: uint16(g) << 8, B: uint16(b) << 8}
}
