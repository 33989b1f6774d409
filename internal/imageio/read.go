// Package imageio reads and writes the image files that users have. Formats are
// recognised by their content, and read at their full depth.
package imageio

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	_ "image/jpeg" // registers the decoder
	_ "image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/fault"
)

// The limits on one file.
const (
	MaxPixels = 1 << 28
	maxBytes  = 2 << 30
)

// A Raster is an image's values as stored, without alpha.
type Raster struct {
	Shape  []int // height, width, channels
	Values []float32
	White  float32 // the largest value of its type
}

// Extensions that are not readable are listed too, so that such files get an error rather than being skipped.
var extensions = strings.Fields(".png .jpg .jpeg .tif .tiff .bmp .gif .webp .ppm .pgm .npy .npz .nii .gz .mgz")

// IsImageName reports whether a file's extension says that it holds an image.
func IsImageName(name string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(name)))
}

// A File is an image that has not been decoded yet.
type File struct {
	Path  string
	Bytes []byte
}

// Open reads a file's bytes.
func Open(path string) (File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return File{}, fault.Unreadable(path, err)
	}
	if !info.Mode().IsRegular() || info.Size() > maxBytes {
		return File{}, fault.Input("%s is not an ordinary file of at most %d GB", path, maxBytes>>30)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return File{}, fault.Unreadable(path, err)
	}
	return File{path, content}, nil
}

// Image decodes grey or RGB values.
func (f File) Image() (*Raster, error) {
	im, format, err := f.decode()
	if err != nil {
		return nil, err
	}
	return f.raster(im, format), nil
}

// Labels decodes one whole number per pixel: a grey value or a palette index.
func (f File) Labels() (*Raster, error) {
	im, format, err := f.decode()
	if err != nil {
		return nil, err
	}
	if format == "jpeg" {
		return nil, fault.Input("%s is a JPEG, whose compression changes class numbers: save labels as PNG", f.Path)
	}
	if p, ok := im.(*image.Paletted); ok {
		return f.raster(&image.Gray{Pix: p.Pix, Stride: p.Stride, Rect: p.Rect}, ""), nil
	}
	r := f.raster(im, format)
	if r.Shape[2] == 1 {
		return r, nil
	}
	for i := range len(r.Values) / 3 {
		pixel := r.Values[3*i:][:3]
		if pixel[0] != pixel[1] || pixel[0] != pixel[2] {
			return nil, fault.Input("%s has colours, such as %v: save labels as grey or palette PNG, with one number per class", f.Path, pixel)
		}
		r.Values[i] = pixel[0]
	}
	r.Shape[2], r.Values = 1, slices.Clone(r.Values[:len(r.Values)/3])
	return r, nil
}

func (f File) decode() (image.Image, string, error) {
	header, format, err := image.DecodeConfig(bytes.NewReader(f.Bytes))
	if errors.Is(err, image.ErrFormat) {
		return nil, "", fault.Input("%s is not a PNG or JPEG image: convert or remove it", f.Path)
	}
	if pixels := float64(header.Width) * float64(header.Height); err == nil && (pixels > MaxPixels || pixels == 0) {
		return nil, "", fault.Input("%s is %d×%d, and an image may have from 1 to %d pixels: cut it into pieces", f.Path, header.Width, header.Height, MaxPixels)
	}
	var im image.Image
	if err == nil {
		im, _, err = image.Decode(bytes.NewReader(f.Bytes))
	}
	if err != nil {
		return nil, "", fault.Input("%s cannot be decoded (%w): replace or remove it", f.Path, err)
	}
	return im, format, nil
}

func (f File) raster(im image.Image, format string) *Raster {
	_, grey := im.(*image.Gray)
	bits := 8
	if format == "png" {
		// Go's decoder widens grey with alpha to RGBA and scales small depths, so ask the header.
		const depthAt, typeAt, colourBit, palette = 24, 25, 2, 3
		if grey = f.Bytes[typeAt]&colourBit == 0; f.Bytes[typeAt] != palette {
			bits = int(f.Bytes[depthAt])
		}
	}
	size, channels := im.Bounds().Size(), 3
	if grey {
		channels = 1
	}
	white := uint32(1)<<bits - 1
	r := &Raster{Shape: []int{size.Y, size.X, channels}, Values: make([]float32, 0, size.X*size.Y*channels), White: float32(white)}
	at := colourReader(im)
	for y := range size.Y {
		for x := range size.X {
			c := at(x, y)
			rgb := [3]uint16{c.R, c.G, c.B}
			for _, v := range rgb[:channels] {
				r.Values = append(r.Values, float32(v>>(16-bits)))
			}
		}
	}
	return r
}

// colourReader gives colours that have not been multiplied by alpha.
func colourReader(im image.Image) func(x, y int) color.RGBA64 {
	widen := func(c color.NRGBA) color.RGBA64 {
		return color.RGBA64{R: uint16(c.R) << 8, G: uint16(c.G) << 8, B: uint16(c.B) << 8}
	}
	switch im := im.(type) {
	case *image.NRGBA:
		return func(x, y int) color.RGBA64 { return widen(im.NRGBAAt(x, y)) }
	case *image.NRGBA64:
		return func(x, y int) color.RGBA64 { return color.RGBA64(im.NRGBA64At(x, y)) }
	case *image.Paletted:
		return func(x, y int) color.RGBA64 { return widen(color.NRGBAModel.Convert(im.At(x, y)).(color.NRGBA)) }
	case image.RGBA64Image:
		return im.RGBA64At
	}
	panic(fmt.Sprintf("the PNG or JPEG decoder returned a %T", im))
}
