package testenv

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A Scan is a volume to write as NIfTI-1.
type Scan struct {
	Size [3]int // x first
	// Affine takes voxels to millimetres right, anterior and superior. Nil leaves the file unoriented.
	Affine *[3][4]float64
}

// Write saves the values that a function gives to places in the world.
func (s Scan) Write(path string, value func(r, a, s float64) float64) {
	le, file := binary.LittleEndian, make([]byte, 352)
	put := func(at int, values any) { Must(binary.Encode(file[at:], le, values)) }
	put(0, int32(348))
	put(40, []int16{3, int16(s.Size[0]), int16(s.Size[1]), int16(s.Size[2]), 1, 1, 1, 1})
	put(70, []int16{16, 32})
	put(76, []float32{1, 1, 1, 1, 0, 0, 0, 0, 352})
	copy(file[344:], "n+1")
	m := cmp.Or(s.Affine, &[3][4]float64{{1}, {0, 1}, {0, 0, 1}})
	if s.Affine != nil {
		for i := range 12 {
			put(254, int16(1))
			put(280+4*i, float32(m[i/4][i%4]))
		}
	}
	for _, at := range tensor.Positions([]int{s.Size[2], s.Size[1], s.Size[0]}) {
		world := func(row [4]float64) float64 {
			return row[0]*float64(at[2]) + row[1]*float64(at[1]) + row[2]*float64(at[0]) + row[3]
		}
		file = le.AppendUint32(file, math.Float32bits(float32(value(world(m[0]), world(m[1]), world(m[2])))))
	}
	Write(path, string(file))
}

// Write saves a file, and creates its folder.
func Write(path, content string) {
	Check(os.MkdirAll(filepath.Dir(path), 0o777))
	Check(os.WriteFile(path, []byte(content), 0o666))
}

// Two ways to store the same 12×10×14 voxels of 1 mm.
var (
	RAS = Scan{[3]int{12, 10, 14}, &[3][4]float64{{1}, {0, 1}, {0, 0, 1}}}
	LIA = Scan{[3]int{12, 14, 10}, &[3][4]float64{{-1, 0, 0, 11}, {0, 0, 1}, {0, -1, 0, 13}}}
)

// Organs gives the image and the labels of a subject with a bright box on its left, of class 1, and one on its right.
func Organs(subject int) (image, labels func(r, a, s float64) float64) {
	labels = func(r, a, s float64) float64 {
		a -= float64(subject % 3)
		if a > 0.5 && a < 5.5 && s > 2.5+float64(subject%4) && s < 10.5 && math.Abs(math.Abs(r-5.5)-3) < 2 {
			return 1 + math.Floor(r/6)
		}
		return 0
	}
	return func(r, a, s float64) float64 { return 100*min(labels(r, a, s), 1) + 4*r + 5*math.Sin(7*r+3*a*s) }, labels
}

// Scans writes subjects into dir/images and dir/labels.
func Scans(dir string, storage Scan, subjects int) {
	for i := range subjects {
		image, labels := Organs(i)
		storage.Write(filepath.Join(dir, "images", fmt.Sprintf("v%d.nii", i)), image)
		storage.Write(filepath.Join(dir, "labels", fmt.Sprintf("v%d.nii", i)), labels)
	}
}
