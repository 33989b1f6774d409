package fid

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/format/weights"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/internal/testutil/parity"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// The golden files come from reference/golden/metric_networks.py.
const path = "testdata/parity.safetensors"

var network = parity.Network{Build: func(s nn.Scope) task.Nodes {
	return task.Nodes{"features": inception(s, parity.Input(s, "image", 1, 107, 75, 3))}
}}

// picture is enlarged along one axis and shrunk along the other.
func picture() tensor.Tensor {
	image := parity.Seeded(&trace.Variable{Name: "input.image", Shape: []int{120, 400, 3}})
	for i, x := range image.Values {
		image.Values[i] = x/2 + 0.5
	}
	return image
}

func TestInceptionMatchesPyTorch(t *testing.T) { parity.Check(t, path, "inception", 2e-5, network) }

func TestResizingMatchesPyTorchAndPillow(t *testing.T) {
	parity.Check(t, path, "resizing", 1e-5, parity.Network{Build: func(s nn.Scope) task.Nodes {
		results := task.Nodes{}
		for _, r := range []Resize{Bilinear, Clean} {
			results[string(r)] = parity.Input(s, "unused", 1).Const(r.prepare(picture()).Values, side, side, 3)
		}
		return results
	}})
}

func TestFeaturesMatchThePackageFromItsFile(t *testing.T) {
	folder := t.TempDir()
	Python(t, "pytorch_fid", "oracles.metric_networks", "inception", folder)
	tensors, want := Must(weights.Load(t.Context(), filepath.Join(folder, "inception.pth"), nil)), Must(weights.Load(t.Context(), filepath.Join(folder, "results.safetensors"), nil))
	parity.OnEachEngine(t, func(t *testing.T, e engine.Engine) {
		n := Must(Open(e, "inception.pth", tensors))
		defer n.Close()
		for _, r := range []Resize{Bilinear, Clean} {
			golden.Close(t, string(r), Must(n.Features(picture(), r)), want[string(r)].Values, 2e-5)
		}
		grey, colour := tensor.Tensor{Shape: []int{1, 2, 1}, Values: []float32{0, 1}}, tensor.Tensor{Shape: []int{1, 2, 3}, Values: []float32{0, 0, 0, 1, 1, 1}}
		golden.Close(t, "grey", Must(n.Features(grey, Clean)), Must(n.Features(colour, Clean)), 0)
	})
}

func TestOtherWeightsAreRefused(t *testing.T) {
	_, variables, err := network.Trace()
	Check(err)
	torchvision := checkpoint.Tensors{"fc.bias": {Shape: []int{1000}}}
	for _, v := range variables {
		torchvision[v.Name] = tensor.Tensor{Shape: v.Shape}
	}
	for want, tensors := range map[string]checkpoint.Tensors{"their.pth does not fit": {}, "their.pth is not the Inception network of 2015": torchvision} {
		if _, err := Open(parity.Native(t), "their.pth", tensors); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}

// sets are drawn from two distributions.
func sets(countA, countB, width int) (a, b [][]float32) {
	squares := golden.Noise(2, countB*width)
	for i, x := range squares {
		squares[i] = x * x
	}
	return slices.Collect(slices.Chunk(golden.Noise(1, countA*width), width)), slices.Collect(slices.Chunk(squares, width))
}

func TestDistancesMatchThePackage(t *testing.T) {
	for _, c := range golden.Cases[struct {
		A, B, Width     int
		Frechet, Kernel float64
	}](t, "testdata/distances.json") {
		a, b := sets(c.A, c.B, c.Width)
		tolerance := 1e-10
		if min(c.A, c.B) <= c.Width { // the package takes roots of eigenvalues that are 0 but for rounding
			tolerance = 1e-6
		}
		golden.Close(t, fmt.Sprint(c), []float64{Must(Frechet(a, b))}, []float64{c.Frechet}, tolerance)
		golden.Close(t, fmt.Sprint(c), []float64{squaredMMD(a, b)}, []float64{c.Kernel}, 1e-10)
	}
}

func TestFrechetIsRealWithFewerSamplesThanFeatures(t *testing.T) {
	a, _ := sets(10, 0, 2048)
	moved := make([][]float32, len(a))
	for i, row := range a {
		moved[i] = slices.Clone(row)
		moved[i][7] += 2
	}
	golden.Close(t, "to itself, and moved by 2", []float64{Must(Frechet(a, a)), Must(Frechet(a, moved))}, []float64{0, 4}, 1e-6)
}

func TestSubsetsEstimateTheKernelDistanceOfTheWholeSets(t *testing.T) {
	a, b := sets(600, 40, 8)
	whole := Must(KID(a[:400], b))
	golden.Close(t, "small sets", []float64{whole}, []float64{squaredMMD(a[:400], b)}, 0)
	golden.Close(t, "subsets", []float64{Must(KID(a, b))}, []float64{squaredMMD(a, b)}, 0.05)
}

func TestUnusableFeaturesAreRefused(t *testing.T) {
	good := [][]float32{{1}, {2}}
	for _, bad := range [][][]float32{nil, {{1}}, {{1}, {1, 2}}, {{1}, {float32(math.NaN())}}} {
		for _, distance := range []func(a, b [][]float32) (float64, error){Frechet, KID} {
			if d, err := distance(good, bad); err == nil {
				t.Errorf("%v gives %v", bad, d)
			}
		}
	}
}
