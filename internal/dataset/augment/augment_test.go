package augment

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// dot is a volume with one bright voxel of class 1.
func dot(space []int, at int) data.Sample {
	values := make([]float32, ir.Size(space))
	values[at] = 1
	shape := slices.Concat(space, []int{1})
	return data.Sample{Fields: map[string]data.Field{"x": {Shape: shape, Values: values}, "y": {Kind: data.Labels, Shape: shape, Values: values}}}
}

func augmented(s data.Sample, seed uint64, settings string) data.Sample {
	c := testenv.Must(config.Parse("test", "augment: {contrast: 0, brightness: 0, shading: 0, chance: 1, flip: []}", strings.Fields(settings)...))
	return Standard(c, []string{"x"})(s, rand.New(rand.NewPCG(seed, 1)))
}

func TestForegroundCropsHaveIt(t *testing.T) {
	for seed := range uint64(20) {
		s := augmented(dot([]int{20, 20, 20}, 1234), seed, "data.dims=3 data.crop=4 augment.foreground=1")
		if seed > 0 && slices.Max(s.Fields["y"].Values) != 1 {
			t.Errorf("seed %d missed it", seed)
		}
	}
}

func TestLabelsFollowTheirImage(t *testing.T) {
	s := dot([]int{24, 24, 24}, 0)
	for i, at := range tensor.Positions(s.Space()) {
		s.Fields["x"].Values[i] = float32((at[0]/8 + at[1]/8 + at[2]/8) % 2)
	}
	for _, settings := range []string{"data.crop=16", "data.views=axial,coronal,sagittal data.crop=12,16"} {
		moved := 0
		for seed := range uint64(10) {
			got := augmented(s, seed, settings+" data.dims=3 augment.rotate=30 augment.scale=0.3 augment.shear=0.1 augment.elastic=2 augment.flip=x,y,z augment.transpose=true")
			for i, class := range got.Fields["y"].Values {
				v := got.Fields["x"].Values[i]
				if class != data.Ignore && math.Abs(float64(v-class)) > 0.6 {
					t.Fatalf("%s: a pixel of %v has the label %v", settings, v, class)
				} else if v > 0.01 && v < 0.99 {
					moved++
				}
			}
		}
		if moved == 0 {
			t.Error("nothing was interpolated")
		}
	}
}

func TestMirroringSwapsTwinsAndSagittalSlicesMergeThem(t *testing.T) {
	s, seen := dot([]int{1, 1, 1}, 0), map[string]bool{}
	s.Twins = []int{0, 2, 1}
	for seed := range uint64(30) {
		seen[fmt.Sprint(augmented(s, seed, "data.dims=3 data.views=axial,sagittal data.crop=1 augment.flip=x,y").Fields["y"].Values)] = true
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, []string{"[1 1]", "[2 1]"}) {
		t.Error(got)
	}
}

func TestEachChangeOfLightTouchesOnlyACopyOfTheInput(t *testing.T) {
	s := dot([]int{8, 8}, 9)
	s.Fields["x"] = data.Field{Shape: []int{8, 8, 3}, Values: golden.Noise(1, 192)}
	for key := range strings.FieldsSeq("contrast brightness shading gamma saturation hue blur noise") {
		got := augmented(s, 1, "data.crop=8 augment."+key+"=0.5")
		if x := got.Fields["x"].Values; slices.Equal(x, s.Fields["x"].Values) || !tensor.Finite(x...) || !slices.Equal(got.Fields["y"].Values, s.Fields["y"].Values) {
			t.Error(key)
		}
	}
	golden.Close(t, "the original", s.Fields["x"].Values, golden.Noise(1, 192), 0)
}

func ramp() data.Sample {
	values := []float32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}
	return data.Sample{Fields: map[string]data.Field{
		"image":  {Kind: data.Image, Shape: []int{3, 4, 1}, Values: values},
		"labels": {Kind: data.Labels, Shape: []int{3, 4, 1}, Values: slices.Clone(values)},
	}}
}

func TestAugmentationReachesEveryCropAndKeepsFieldsTogether(t *testing.T) {
	c := testenv.Must(config.Parse("test", "{data: {crop: [2, 3]}, augment: {flip: [x, y], transpose: true, contrast: 0, brightness: 0, shading: 0}}"))
	r, seen := rand.New(rand.NewPCG(1, 1)), map[string]bool{}
	for range 1000 {
		s := Standard(c, []string{"image"})(ramp(), r)
		if !slices.Equal(s.Fields["image"].Values, s.Fields["labels"].Values) || !slices.Equal(s.Space(), c.Data.Crop) {
			t.Fatal(s)
		}
		seen[fmt.Sprint(s.Fields["labels"].Values)] = true
	}
	if want := (2*2 + 1*3) * 4; len(seen) != want {
		t.Errorf("%d different crops, want %d", len(seen), want)
	}
}

func TestLightingChangesOnlyACopyOfTheInput(t *testing.T) {
	c := testenv.Must(config.Parse("test", "{data: {crop: [3, 4]}, augment: {flip: []}}"))
	original := ramp()
	s := Standard(c, []string{"image"})(original, rand.New(rand.NewPCG(1, 1)))
	want := s.Fields["labels"].Values
	if slices.Equal(s.Fields["image"].Values, want) || !slices.Equal(original.Fields["image"].Values, want) {
		t.Error(s, original)
	}
}

// TestTargetsStayTrueUnderEveryChange warps a pair of ramps, whose values say where each pixel came from.
func TestTargetsStayTrueUnderEveryChange(t *testing.T) {
	const side = 48
	c := testenv.Must(config.Parse("test", `{data: {crop: 16}, augment: {flip: [x, y], transpose: true, chance: 0.7,
  rotate: 180, scale: 0.5, shear: 0.3, elastic: 3, contrast: 0, brightness: 0, shading: 0}}`))
	for kind, shift := range map[data.Kind][]float32{data.Disparity: {3}, data.Flow: {2, -1}, data.Directions: {2, -1}} {
		from, motion := data.Field{Shape: []int{side, side, 2}}, append(slices.Clone(shift), 0)[:2]
		if kind == data.Disparity {
			motion[0] = -motion[0]
		}
		for i := range side * side {
			from.Values = append(from.Values, float32(i%side), float32(i/side))
		}
		target := data.Field{Kind: kind, Shape: []int{side, side, len(shift)}, Values: slices.Repeat(shift, side*side)}
		for seed := range uint64(40) {
			s := Standard(c, nil)(data.Sample{Fields: map[string]data.Field{"from": from, "target": target}}, rand.New(rand.NewPCG(seed, 1)))
			const centre = 8*16 + 8
			v := append(slices.Clone(s.Fields["target"].Values[centre*len(shift):][:len(shift)]), 0)[:2]
			if kind == data.Disparity {
				v[0] = -v[0]
			}
			at := func(pixel, axis int) float32 { return s.Fields["from"].Values[2*pixel+axis] }
			var moved [2]float64 // in the original's pixels
			for axis := range moved {
				moved[axis] = float64(v[0]*(at(centre+1, axis)-at(centre, axis)) + v[1]*(at(centre+16, axis)-at(centre, axis)))
			}
			if kind == data.Directions { // they keep only their direction
				scale := math.Hypot(2, 1) / math.Hypot(moved[0], moved[1])
				moved[0], moved[1] = moved[0]*scale, moved[1]*scale
			}
			golden.Close(t, fmt.Sprint("kind ", kind, ", seed ", seed), moved[:], motion, 1e-3)
		}
	}
}

func TestForegroundCropsFindInstancesWhereThereAreNoClasses(t *testing.T) {
	s := dot([]int{40, 40}, 1234)
	s.Fields["y"] = data.Field{Kind: data.Instances, Shape: s.Fields["y"].Shape, Values: s.Fields["y"].Values}
	for seed := range uint64(10) {
		if slices.Max(augmented(s, seed+1, "data.crop=4 augment.foreground=1").Fields["y"].Values) != 1 {
			t.Errorf("seed %d missed it", seed)
		}
	}
}
