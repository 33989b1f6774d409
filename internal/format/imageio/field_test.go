package imageio_test

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

var inf, nan = float32(math.Inf(1)), float32(math.NaN())

const fields = "testdata/fields/"

func decodeField(file imageio.File, kind string, scale float64) (*imageio.Raster, error) {
	a, err := file.Decode()
	switch {
	case err != nil:
		return nil, err
	case kind == "flow":
		return a.Flow()
	case kind == "depth":
		return a.Depth(scale)
	}
	return a.Disparity(scale)
}

func readField(path, kind string, scale float64) (*imageio.Raster, error) {
	return decodeField(Must(imageio.Open(path)), kind, scale)
}

func floats(texts []string) (values []float32) {
	for _, text := range texts {
		values = append(values, float32(Must(strconv.ParseFloat(text, 32))))
	}
	return values
}

type fieldCase struct {
	File, Kind, Values string
	Scale              float64
}

func TestFieldsFromOtherLibraries(t *testing.T) {
	for _, c := range golden.Cases[fieldCase](t, fields+"cases.json") {
		want := floats(strings.Fields(c.Values))
		if r, err := readField(fields+c.File, c.Kind, c.Scale); err != nil || !slices.Equal(r.Shape, []int{5, 6, len(want) / 30}) || !slices.Equal(r.Values, want) {
			t.Errorf("%s as %s: %v, %v; want %v", c.File, c.Kind, r, err, want)
		}
	}
}

func TestWhatIsNoFieldIsRefused(t *testing.T) {
	for _, c := range []struct {
		file, kind string
		scale      float64
		want       string
	}{
		{"scaled-l.png", "disparity", 0, "8-bit disparity, which has no usual unit"},
		{"scaled-rgb.png", "disparity", 0, "no usual unit"},
		{"scaled-p.png", "disparity", 0, "no usual unit"},
		{"scaled-l.png", "depth", 0, "8-bit depth"},
		{"sintel.png", "disparity", 4, "3 channels that differ"},
		{"sintel.png", "depth", 0, "not a picture"},
		{"sintel.png", "flow", 0, "3 channels of uint8"},
		{"flow.flo", "disparity", 0, "2 channels"},
		{"disparity.pfm", "flow", 0, "1 channels of float32"},
		{"kitti.png", "depth", -1, "positive"},
		{"../seeds/turned.jpg", "depth", 1, "JPEG"},
		{"../seeds/one.nii", "depth", 1, "volume"},
	} {
		if _, err := readField(fields+c.file, c.kind, c.scale); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s as %s: %v, want %q", c.file, c.kind, err, c.want)
		}
	}
	for _, c := range golden.Cases[fieldCase](t, fields+"cases.json") {
		file := Must(imageio.Open(fields + c.File))
		for size := range len(file.Bytes) {
			if _, err := (imageio.File{Path: file.Path, Bytes: file.Bytes[:size]}).Decode(); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), c.File) {
				t.Fatalf("%d bytes of %s: %v", size, c.File, err)
			}
		}
	}
}

func TestWrittenFieldsReadBack(t *testing.T) {
	random, folder := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	for range 20 {
		for channels, kind := range map[int]string{1: "disparity", 2: "flow"} {
			r := &imageio.Raster{Shape: []int{5 + random.IntN(9), 5 + random.IntN(9), channels}}
			var want []float32
			for range r.Shape[0] * r.Shape[1] {
				pixel := []float32{1 + 250*random.Float32(), 1000*random.Float32() - 500}[:channels]
				if random.IntN(4) == 0 {
					pixel[random.IntN(channels)] = []float32{inf, -inf, nan}[random.IntN(3)]
				}
				r.Values = append(r.Values, pixel...)
				if !tensor.Finite(pixel...) {
					pixel = slices.Repeat([]float32{inf}, channels)
				}
				want = append(want, pixel...)
			}
			for _, extension := range []string{".pfm", ".npy", ".png", ".flo"}[:2+channels] {
				path, step := filepath.Join(folder, kind+extension), 0.0
				if extension == ".png" {
					step = map[string]float64{"disparity": 1.0 / 256, "flow": 1.0 / 64}[kind]
				}
				Check(imageio.WriteField(path, r))
				got := Must(readField(path, kind, 0))
				near := func(a, b float32) bool { return a == b || math.Abs(float64(a)-float64(b)) <= step/2 }
				if !slices.Equal(got.Shape, r.Shape) || !slices.EqualFunc(got.Values, want, near) {
					t.Fatalf("%s: %v, want %v", path, got, want)
				}
			}
		}
	}
	if err := imageio.WriteField(filepath.Join(folder, "a.flo"), &imageio.Raster{Shape: []int{1, 1, 1}, Values: []float32{1}}); !errors.Is(err, fault.ErrInput) {
		t.Error(err)
	}
}

func TestOtherLibrariesReadWrittenFields(t *testing.T) {
	disparity := &imageio.Raster{Shape: []int{2, 3, 1}, Values: []float32{1.999, 0, -3, 300, nan, inf}}
	flow := &imageio.Raster{Shape: []int{2, 2, 2}, Values: []float32{0.01, -2, 600, -600, nan, 1, 0, 0}}
	cases := []struct {
		name   string
		field  *imageio.Raster
		stored []float32
	}{
		{"d.png", disparity, []float32{512, 1, 1, 65535, 0, 0}},
		{"d.pfm", disparity, []float32{1.999, 0, -3, 300, inf, inf}},
		{"d.npy", disparity, []float32{1.999, 0, -3, 300, inf, inf}},
		{"f.png", flow, []float32{32769, 32640, 1, 65535, 0, 1, 0, 0, 0, 32768, 32768, 1}},
		{"f.pfm", flow, []float32{0.01, -2, 0, 600, -600, 0, inf, inf, 0, 0, 0, 0}},
		{"f.flo", flow, []float32{0.01, -2, 600, -600, 1e10, 1e10, 0, 0}},
	}
	args, folder := []string{"read"}, t.TempDir()
	for _, c := range cases {
		args = append(args, filepath.Join(folder, c.name))
		Check(imageio.WriteField(args[len(args)-1], c.field))
	}
	var read [][]string
	Check(json.Unmarshal(Python(t, "cv2", "oracles.exchange_fields", args...), &read))
	for i, c := range cases {
		golden.Close(t, c.name, floats(read[i]), c.stored, 0)
	}
}

// Each file's largest value is known roughly, from its data set's description.
func TestPublishedFields(t *testing.T) {
	for _, c := range []struct {
		set, file, kind  string
		scale, low, high float64
	}{
		{"middlebury_eval3", "ArtL/disp0GT.pfm", "disparity", 0, 50, 58},
		{"middlebury_stereo", "val/disparity/cones.png", "disparity", 4, 55, 55},
		{"middlebury_flow", "val/flow/Hydrangea.flo", "flow", 0, 10, 12},
		{"kitti_flow", "flow_gt.png", "flow", 0, 170, 200},
	} {
		largest, unknown := 0.0, 0
		for _, v := range Must(readField(filepath.Join(Data(t, c.set), c.file), c.kind, c.scale)).Values {
			if v == inf {
				unknown++
			} else {
				largest = max(largest, math.Abs(float64(v)))
			}
		}
		if !(largest >= c.low && largest <= c.high) || unknown == 0 {
			t.Errorf("%s: up to %v, with %d unknown", c.file, largest, unknown)
		}
	}
}

// A pixel is wholly finite or wholly +Inf, and only flow is negative.
func FuzzFields(f *testing.F) {
	for _, c := range golden.Cases[fieldCase](f, fields+"cases.json") {
		f.Add(Must(os.ReadFile(fields+c.File)), c.Scale)
	}
	f.Fuzz(func(t *testing.T, content []byte, scale float64) {
		file := imageio.File{Path: "fuzz", Bytes: content}
		if a, err := file.Decode(); err != nil || a.Len() > 1<<16 {
			return
		}
		for kind, channels := range map[string]int{"disparity": 1, "depth": 1, "flow": 2} {
			r, err := decodeField(file, kind, scale)
			if err != nil {
				continue
			}
			if len(r.Values) != r.Shape[0]*r.Shape[1]*channels {
				t.Fatalf("%d values of %s in shape %v", len(r.Values), kind, r.Shape)
			}
			for pixel := range slices.Chunk(r.Values, channels) {
				if !tensor.Finite(pixel...) && slices.Min(pixel) != inf || channels == 1 && pixel[0] < 0 {
					t.Fatalf("%s of %v", kind, pixel)
				}
			}
		}
	})
}
