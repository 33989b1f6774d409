package imageio

import (
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// WriteField saves disparity or depth of [height, width, 1], or flow of [height, width, 2], in the
// format that the extension names: .pfm, .npy, KITTI's .png, or .flo for flow. A pixel with a value
// that is not finite is marked as unknown. The file is whole or absent.
func WriteField(path string, r *Raster) error {
	if len(r.Shape) != 3 || r.Shape[2] > 2 {
		return fmt.Errorf("writing %s: a field is an image of 1 or 2 channels, not %v", path, r.Shape)
	}
	encoders := map[string]func(io.Writer, *Raster) error{".pfm": encodePFM, ".npy": encodeFieldNPY, ".png": encodeKITTI}
	if r.Shape[2] == 2 {
		encoders[".flo"] = encodeFlo
	}
	encode := encoders[strings.ToLower(filepath.Ext(path))]
	if encode == nil {
		return fault.Input("%s cannot hold this field: use .pfm, .npy, .png, or .flo for flow", path)
	}
	return atomicfile.Publish(path, func(w io.Writer) error { return encode(w, r) })
}

// marked has one value for all that is unknown, and zeros in any further channels.
func (r *Raster) marked(channels int, unknown float32) []float32 {
	return r.mapped(channels, func(to, from []float32) {
		copy(to, from)
		if !tensor.Finite(from...) {
			to[0], to[len(from)-1] = unknown, unknown
		}
	}).Values
}

func encodePFM(w io.Writer, r *Raster) error {
	signature, channels := "Pf", 1
	if r.Shape[2] == 2 {
		signature, channels = "PF", 3
	}
	if _, err := fmt.Fprintf(w, "%s\n%d %d\n-1.0\n", signature, r.Shape[1], r.Shape[0]); err != nil {
		return err
	}
	rows := slices.Collect(slices.Chunk(r.marked(channels, invalid), r.Shape[1]*channels))
	slices.Reverse(rows)
	return encodeValues(w, f32, slices.Concat(rows...))
}

func encodeFlo(w io.Writer, r *Raster) error {
	le := binary.LittleEndian
	if _, err := w.Write(le.AppendUint32(le.AppendUint32([]byte(floSignature), uint32(r.Shape[1])), uint32(r.Shape[0]))); err != nil {
		return err
	}
	return encodeValues(w, f32, r.marked(2, 10*unknownFlow))
}

func encodeFieldNPY(w io.Writer, r *Raster) error {
	channels := r.Shape[2]
	return encodeNPY(w, r.Shape[:1+channels], f32, r.marked(channels, invalid))
}

// encodeKITTI rounds and clamps. A known disparity or depth is at least one step, since 0 is unknown.
func encodeKITTI(w io.Writer, r *Raster) error {
	steps := func(v float64, least float64) uint16 { return uint16(min(max(math.Round(v), least), math.MaxUint16)) }
	width := r.Shape[1]
	bounds := image.Rect(0, 0, r.Shape[1], r.Shape[0])
	if r.Shape[2] == 1 {
		im := image.NewGray16(bounds)
		for i, v := range r.Values {
			if tensor.Finite(v) {
				im.SetGray16(i%width, i/width, color.Gray16{Y: steps(float64(v)*kittiScale, 1)})
			}
		}
		return EncodePNG(w, im)
	}
	im := image.NewRGBA64(bounds)
	for i := range len(r.Values) / 2 {
		c := color.RGBA64{A: math.MaxUint16}
		if u, v := float64(r.Values[2*i]), float64(r.Values[2*i+1]); tensor.Finite(u, v) {
			c.R, c.G, c.B = steps(u*kittiFlowScale+kittiFlowZero, 0), steps(v*kittiFlowScale+kittiFlowZero, 0), 1
		}
		im.SetRGBA64(i%width, i/width, c)
	}
	return EncodePNG(w, im)
}
