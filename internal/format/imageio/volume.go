package imageio

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A header is a fixed record of numbers.
type header struct {
	bytes []byte
	order binary.ByteOrder
}

// A field is where numbers of one type lie in a header.
type field struct {
	at int
	Type
}

func (h header) numbers(f field, n int) []float64 {
	read := (&Array{Type: f.Type, order: h.order}).reader()
	values := make([]float64, n)
	for i := range values {
		values[i] = read(h.bytes[f.at+i*f.Bytes:])
	}
	return values
}

func (h header) number(f field) float64 { return h.numbers(f, 1)[0] }

var (
	i16, i32, i64 = Type{'i', 2}, Type{'i', 4}, Type{'i', 8}
	f32, f64      = Type{'f', 4}, Type{'f', 8}
)

// A niftiLayout is one version's header. Analyze 7.5 is NIfTI-1 without its magic or orientation.
type niftiLayout struct {
	size, magic                                                int
	dim, datatype, pixdim, offset, scale, codes, quatern, srow field
	displayRange, intent, units                                field
}

var niftiLayouts = []niftiLayout{
	{348, 344, field{40, i16}, field{70, i16}, field{76, f32}, field{108, f32}, field{112, f32},
		field{252, i16}, field{256, f32}, field{280, f32},
		field{124, f32}, field{68, i16}, field{123, Type{'u', 1}}},
	{540, 4, field{16, i64}, field{12, i16}, field{104, f64}, field{168, i64}, field{176, f64},
		field{344, i32}, field{352, f64}, field{400, f64},
		field{192, f64}, field{504, i32}, field{500, i32}},
}

var niftiTypes = map[float64]Type{
	2: {'u', 1}, 4: i16, 8: i32, 16: f32, 64: f64, 256: {'i', 1}, 512: {'u', 2}, 768: {'u', 4}, 1024: i64, 1280: {'u', 8},
}

var mghTypes = map[float64]Type{0: {'u', 1}, 1: i32, 3: f32, 4: i16, 10: {'u', 2}}

const mghHeaderSize = 284

// decodeVolume reads the formats that start with a number rather than with a name, and may be gzipped.
func (f File) decodeVolume() (*Array, error) {
	r, err := unzipped(f.Bytes)
	if err != nil {
		return nil, err
	}
	start, _ := r.Peek(niftiLayouts[1].size) // a short file fails the tests below
	start = slices.Clone(start)
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		for _, layout := range niftiLayouts {
			if len(start) >= layout.size && order.Uint32(start) == uint32(layout.size) {
				return f.decodeNIfTI(header{start, order}, layout, r)
			}
		}
	}
	if len(start) >= mghHeaderSize && binary.BigEndian.Uint32(start) == 1 {
		return decodeMGH(header{start, binary.BigEndian}, r)
	}
	return nil, errUnknownFormat
}

// side turns a header's number into a size that newArray can judge.
func side(x float64) int { return int(min(max(x, 0), math.MaxInt32)) }

// decodeNIfTI takes every axis after the third for channels.
func (f File) decodeNIfTI(h header, l niftiLayout, values io.Reader) (*Array, error) {
	dim := h.numbers(l.dim, 8)
	if dim[0] < 1 || dim[0] > 7 {
		return nil, fmt.Errorf("it claims %v axes", dim[0])
	}
	sizes := [4]float64{1, 1, 1, 1}
	for axis, n := range dim[1 : 1+int(dim[0])] {
		sizes[min(axis, 3)] *= max(n, 0)
	}
	t, ok := niftiTypes[h.number(l.datatype)]
	if !ok {
		return nil, fmt.Errorf("its datatype %v is not a real number", h.number(l.datatype))
	}
	a, err := newArray("nifti", t, h.order, side(sizes[2]), side(sizes[1]), side(sizes[0]), side(sizes[3]))
	if err != nil {
		return nil, err
	}
	a.planar()
	a.header = header{h.bytes[:l.size], h.order}
	if scale := h.numbers(l.scale, 2); scale[0] != 0 && tensor.Finite(scale...) {
		a.slope, a.offset = scale[0], scale[1]
	}
	magic := string(h.bytes[l.magic:][:2])
	offset := h.number(l.offset)
	if magic != "n+" && magic != "ni" {
		a.Format = "analyze"
	}
	a.Affine, a.Oriented = l.affine(h, sizes, a.Format == "nifti")
	if !tensor.Finite(offset) || !tensor.Finite(slices.Concat(a.Affine[0][:], a.Affine[1][:], a.Affine[2][:])...) {
		return nil, errors.New("its header has numbers that are not finite")
	}
	if magic == "n+" {
		return a.readFrom(values, int64(max(offset, float64(l.size+4))))
	}
	values, err = f.separateValues()
	if err != nil {
		return nil, err
	}
	return a.readFrom(values, int64(offset))
}

// separateValues reads the values of a .hdr.
func (f File) separateValues() (io.Reader, error) {
	file, err := f.Companion()
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("it is only a header, and %s.img is missing", Stem(f.Path))
	} else if err != nil {
		return nil, err
	}
	return unzipped(file.Bytes)
}

// Companion opens the .img file of the same name.
func (f File) Companion() (file File, err error) {
	for _, extension := range []string{".img", ".img.gz", ".IMG"} {
		file, err = Open(Stem(f.Path) + extension)
		if !errors.Is(err, os.ErrNotExist) {
			break
		}
	}
	return file, err
}

// affine prefers the sform to the qform. With neither it centres the volume and takes
// x to run leftwards, as nibabel does.
func (l niftiLayout) affine(h header, sizes [4]float64, hasForms bool) (_ *[4][4]float64, oriented bool) {
	m := [4][4]float64{3: {3: 1}}
	pixdim := h.numbers(l.pixdim, 4)
	codes := h.numbers(l.codes, 2)
	spacing := [3]float64{}
	for i := range spacing {
		spacing[i] = cmp.Or(math.Abs(pixdim[i+1]), 1)
	}
	switch {
	case hasForms && codes[1] > 0:
		for i, x := range h.numbers(l.srow, 12) {
			m[i/4][i%4] = x
		}
	case hasForms && codes[0] > 0:
		q := h.numbers(l.quatern, 6)
		if pixdim[0] < 0 {
			spacing[2] = -spacing[2]
		}
		for row, directions := range rotation(q[0], q[1], q[2]) {
			m[row] = [4]float64{directions[0] * spacing[0], directions[1] * spacing[1], directions[2] * spacing[2], q[3+row]}
		}
	default:
		spacing[0] = -spacing[0]
		for i, step := range spacing {
			m[i][i], m[i][3] = step, -step*(sizes[i]-1)/2
		}
		return &m, false
	}
	return &m, true
}

// rotation is that of the unit quaternion with these imaginary parts.
func rotation(b, c, d float64) [3][3]float64 {
	a, imaginary := 0.0, b*b+c*c+d*d
	if 1-imaginary > 3e-7 { // below that, rounding to float32 hides a half turn
		a = math.Sqrt(1 - imaginary)
	}
	s := 2 / (a*a + imaginary)
	return [3][3]float64{
		{1 - s*(c*c+d*d), s * (b*c - a*d), s * (b*d + a*c)},
		{s * (b*c + a*d), 1 - s*(b*b+d*d), s * (c*d - a*b)},
		{s * (b*d - a*c), s * (c*d + a*b), 1 - s*(b*b+c*c)},
	}
}

// decodeMGH reads FreeSurfer's format, whose frames become channels.
func decodeMGH(h header, values io.Reader) (*Array, error) {
	sizes := h.numbers(field{4, i32}, 5)
	t, ok := mghTypes[sizes[4]]
	if !ok {
		return nil, fmt.Errorf("its type %v is not supported", sizes[4])
	}
	a, err := newArray("mgh", t, h.order, side(sizes[2]), side(sizes[1]), side(sizes[0]), side(sizes[3]))
	if err != nil {
		return nil, err
	}
	a.planar()
	a.header = header{h.bytes[:mghHeaderSize], h.order}
	// The spacing, each axis's direction, and the centre. Without them the volume is coronal.
	geometry := []float64{1, 1, 1, -1, 0, 0, 0, 0, -1, 0, 1, 0, 0, 0, 0}
	a.Oriented = h.number(field{28, i16}) > 0
	if a.Oriented {
		geometry = h.numbers(field{30, f32}, 15)
		if !tensor.Finite(geometry...) {
			return nil, errors.New("its header has numbers that are not finite")
		}
	}
	a.Affine = &[4][4]float64{3: {3: 1}}
	for row := range 3 {
		a.Affine[row][3] = geometry[12+row]
		for axis := range 3 {
			a.Affine[row][axis] = geometry[3+3*axis+row] * geometry[axis]
			a.Affine[row][3] -= a.Affine[row][axis] * sizes[axis] / 2
		}
	}
	return a.readFrom(values, mghHeaderSize)
}
