package model

import (
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stipple-ml/stipple/internal/format/weights"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/internal/testutil/parity"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

func features(r ResNet, shape ...int) parity.Network {
	return parity.Network{Build: func(s nn.Scope) task.Nodes { return parity.Numbered(r.Features(s, parity.Input(s, "image", shape...))) }}
}

func TestResNetsHaveTorchvisionsSizes(t *testing.T) {
	const narrowClassifier, wideClassifier = 513_000, 2_049_000
	for r, want := range map[ResNet]int{
		"resnet18": 11_689_512 - narrowClassifier, "resnet34": 21_797_672 - narrowClassifier,
		"resnet50": 25_557_032 - wideClassifier, "resnet101": 44_549_160 - wideClassifier, "resnet152": 60_192_808 - wideClassifier,
	} {
		if got := features(r, 1, 8, 8, 3).Parameters(t); got != want {
			t.Errorf("%s has %d parameters, want %d", r, got, want)
		}
	}
}

// The golden files come from reference/golden/segmenters.py.
func TestResNetsMatchPyTorch(t *testing.T) {
	const path = "testdata/resnet.safetensors"
	parity.Check(t, path, "resnet50", 1e-4, features("resnet50", 1, 33, 20, 2))
	unet := func(channels int, training bool, widths ...int) parity.Network {
		return parity.Network{Training: training, Build: func(s nn.Scope) task.Nodes {
			image := parity.Between(s, "image", 0, 1, 2, 37, 34, channels)
			return task.Nodes{"logits": ResNetUNet{Encoder: "resnet18", Widths: widths}.Apply(s, image, 3)}
		}}
	}
	parity.Check(t, path, "colour", 1e-3, unet(3, true, 16, 8, 8))
	parity.Check(t, path, "grey", 1e-4, unet(1, false, 8, 8, 8, 4, 4))
}

func TestResNetsMatchTimmOnRealWeights(t *testing.T) {
	for _, test := range []struct {
		ResNet
		channels int
	}{{"resnet18", 3}, {"resnet18", 1}, {"resnet50", 4}} {
		name, channels := string(test.ResNet)+".a1_in1k", strconv.Itoa(test.channels)
		t.Run(name+" "+channels, func(t *testing.T) {
			Downloads(t)
			theirs := filepath.Join(t.TempDir(), "features.safetensors")
			Python(t, "timm", "oracles.run_timm", name, "96", "75", channels, theirs)

			n := features(test.ResNet, 1, 96, 75, test.channels)
			_, variables, err := n.Trace()
			Check(err)
			fitted := weights.Match(Must(weights.Load(t.Context(), "hf:timm/"+name, nil)), variables[1:]) // all but the input
			if !fitted.Complete() || !slices.Equal(fitted.Unexpected, []string{"fc.bias", "fc.weight"}) {
				t.Fatal(fitted)
			}
			n.Weights = fitted.Matched
			got := n.Run(t, parity.Native(t))
			for level, want := range Must(weights.Load(t.Context(), theirs, nil)) {
				golden.Close(t, "level "+level, got[level].Values, want.Values, 5e-5)
			}
		})
	}
}
