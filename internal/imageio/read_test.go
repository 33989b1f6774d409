package imageio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"image/color"
	"image/jpeg"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/fault"
)

func encode(t testing.TB, im image.Image) File {
	var out bytes.Buffer
	if err := EncodePNG(&out, im); err != nil {
		t.Fatal(err)
	}
	return File{"test.png", out.Bytes()}
}

var twoPixels = image.Rect(0, 0, 2, 1)

func TestValuesAreReadAsStored(t *testing.T) {
	for name, c := range map[string]struct {
		im            image.Image
		image, labels []float32
	}{
		"16 bits":     {Grey([]float32{1, 60001}, 1, 2), []float32{1, 60001}, []float32{1, 60001}},
		"transparent": {&image.NRGBA{Pix: []byte{9, 9, 9, 0, 200, 200, 200, 1}, Stride: 8, Rect: twoPixels}, []float32{9, 9, 9, 200, 200, 200}, []float32{9, 200}},
		"palette": {
			&image.Paletted{Pix: []byte{1, 0}, Stride: 2, Rect: twoPixels, Palette: color.Palette{color.NRGBA{1, 2, 3, 0}, color.NRGBA{4, 5, 6, 255}}},
			[]float32{4, 5, 6, 1, 2, 3}, []float32{1, 0},
		},
	} {
		file := encode(t, c.im)
		if got, err := file.Image(); err != nil || !slices.Equal(got.Values, c.image) {
			t.Errorf("%s as an image: %v, %v", name, got, err)
		}
		if got, err := file.Labels(); err != nil || !slices.Equal(got.Values, c.labels) {
			t.Errorf("%s as labels: %v, %v", name, got, err)
		}
	}
}

func TestJPEGsAreImagesButNotLabels(t *testing.T) {
	var out bytes.Buffer
	if err := jpeg.Encode(&out, &image.RGBA{Pix: bytes.Repeat([]byte{200, 100, 50, 255}, 2), Stride: 8, Rect: twoPixels}, nil); err != nil {
		t.Fatal(err)
	}
	file := File{"misnamed.png", out.Bytes()}
	if got, err := file.Image(); err != nil || len(got.Values) != 6 || got.Values[0] < 195 || got.Values[2] > 55 {
		t.Error(got, err)
	}
	if _, err := file.Labels(); err == nil || !strings.Contains(err.Error(), "is a JPEG") {
		t.Error(err)
	}
}

func TestAHugeHeaderIsRefusedUnread(t *testing.T) {
	file := encode(t, Grey([]float32{0}, 1, 1))
	binary.BigEndian.PutUint64(file.Bytes[16:], 100_000<<32|100_000)
	binary.BigEndian.PutUint32(file.Bytes[29:], crc32.ChecksumIEEE(file.Bytes[12:29]))
	if _, err := file.Image(); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), "[100000 100000 1]") {
		t.Error(err)
	}
}

// fuzz starts from the files in testdata/seeds that match a pattern. They are synthetic.
// Whatever decodes must have all its values.
func fuzz(f *testing.F, pattern string) {
	paths, _ := filepath.Glob(filepath.Join("testdata", "seeds", pattern))
	for _, path := range paths {
		file, err := Open(path)
		if err == nil {
			_, err = file.Decode()
		}
		if err != nil {
			f.Fatal(err)
		}
		f.Add(file.Bytes)
		f.Add(file.Bytes[:len(file.Bytes)/2])
	}
	if len(paths) == 0 {
		f.Fatal("no seeds")
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		file := File{"fuzz", content}
		a, err := file.Decode()
		if err != nil && !errors.Is(err, fault.ErrInput) {
			t.Fatal(err)
		} else if err != nil || a.Len() > 1<<16 {
			return
		}
		count := 0
		if a.Each(func(float64) { count++ }); count != a.Len() {
			t.Errorf("%d values in shape %v", count, a.Shape)
		}
		for _, convert := range []func() (*Raster, error){file.Image, file.Labels} {
			if r, err := convert(); err == nil && len(r.Values) != r.Shape[0]*r.Shape[1]*r.Shape[2] {
				t.Errorf("%d values in shape %v", len(r.Values), r.Shape)
			}
		}
	})
}

func FuzzPNG(f *testing.F)   { fuzz(f, "*.png") }
func FuzzJPEG(f *testing.F)  { fuzz(f, "*.jpg") }
func FuzzTIFF(f *testing.F)  { fuzz(f, "*.tif") }
func FuzzPNM(f *testing.F)   { fuzz(f, "*.p?m") }
func FuzzNumPy(f *testing.F) { fuzz(f, "*.np?") }
func FuzzNIfTI(f *testing.F) { fuzz(f, "*.nii*") }
func FuzzMGH(f *testing.F)   { fuzz(f, "*.mg?") }
