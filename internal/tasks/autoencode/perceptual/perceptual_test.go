package perceptual

import (
	"maps"
	"path/filepath"
	"testing"

	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/format/weights"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/internal/testutil/parity"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

func lpips(height, width int) parity.Network {
	return parity.Network{Training: true, Build: func(s nn.Scope) task.Nodes {
		return task.Nodes{"distance": LPIPS(s, parity.Between(s, "a", 0, 1, 2, height, width, 3), parity.Between(s, "b", 0, 1, 2, height, width, 3))}
	}}
}

// The golden file comes from reference/golden/metric_networks.py.
func TestDistancesMatchPyTorch(t *testing.T) {
	const path = "testdata/parity.safetensors"
	parity.Check(t, path, "lpips", 1e-4, lpips(16, 19))
	parity.Check(t, path, "resnet", 2e-5, parity.Network{Build: func(s nn.Scope) task.Nodes {
		return task.Nodes{"distance": OnResNet(s, "resnet18", parity.Between(s, "a", 0, 1, 2, 16, 19, 1), parity.Between(s, "b", 0, 1, 2, 16, 19, 1))}
	}})
}

// The linear weights are the package's own, and VGG-16's are seeded.
func TestLPIPSMatchesThePackageFromItsFiles(t *testing.T) {
	folder := t.TempDir()
	Python(t, "lpips", "oracles.metric_networks", "lpips", folder)
	load := func(name string) checkpoint.Tensors {
		return Must(weights.Load(t.Context(), filepath.Join(folder, name), nil))
	}
	n, tensors := lpips(64, 50), load("vgg16.pth")
	maps.Copy(tensors, load("vgg.pth"))
	_, variables, err := n.Trace()
	Check(err)
	if match := tensors.Match(variables[2:]); !match.Complete() || len(match.Unexpected) > 0 { // all but the inputs
		t.Fatal(match)
	}
	n.Weights = tensors
	golden.Close(t, "distance", n.Run(t, parity.Native(t))["distance"].Values, load("results.safetensors")["distance"].Values, 2e-5)
}
