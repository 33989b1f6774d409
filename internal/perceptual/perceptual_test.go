package perceptual

import (
	"maps"
	"path/filepath"
	"testing"

	"github.com/stipple-ml/stipple/internal/checkpoint"
	"github.com/stipple-ml/stipple/internal/golden"
	. "github.com/stipple-ml/stipple/internal/testenv"
	"github.com/stipple-ml/stipple/internal/twin"
	"github.com/stipple-ml/stipple/internal/weights"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

func lpips(height, width int) twin.Network {
	return twin.Network{Training: true, Build: func(s nn.Scope) task.Nodes {
		return task.Nodes{"distance": LPIPS(s, twin.Between(s, "a", 0, 1, 2, height, width, 3), twin.Between(s, "b", 0, 1, 2, height, width, 3))}
	}}
}

// The golden file comes from reference/golden_judges.py.
func TestDistancesMatchTheirTwins(t *testing.T) {
	const path = "testdata/twins.safetensors"
	twin.Check(t, path, "lpips", 1e-4, lpips(16, 19))
	twin.Check(t, path, "resnet", 2e-5, twin.Network{Build: func(s nn.Scope) task.Nodes {
		return task.Nodes{"distance": OnResNet(s, "resnet18", twin.Between(s, "a", 0, 1, 2, 16, 19, 1), twin.Between(s, "b", 0, 1, 2, 16, 19, 1))}
	}})
}

// The linear weights are the package's own, and VGG-16's are seeded.
func TestLPIPSMatchesThePackageFromItsFiles(t *testing.T) {
	folder := t.TempDir()
	Python(t, "lpips", "judges.py", "lpips", folder)
	load := func(name string) checkpoint.Tensors {
		return Must(weights.Load(t.Context(), filepath.Join(folder, name), nil))
	}
	n, tensors := lpips(64, 50), load("vgg16.pth")
	maps.Copy(tensors, load("vgg.pth"))
	_, variables, err := n.Trace()
	Check(err)
	if match := tensors.Match(variables[2:]); !match.Complete() || len(match.Extra) > 0 { // all but the inputs
		t.Fatal(match)
	}
	n.Weights = tensors
	golden.Close(t, "distance", n.Run(t, twin.Native(t))["distance"].Values, load("results.safetensors")["distance"].Values, 2e-5)
}
