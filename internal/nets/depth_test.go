package nets

import (
	"testing"

	"github.com/stipple-ml/stipple/internal/testutil/parity"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

func depths(d DepthNet, height int) parity.Network {
	return parity.Network{Training: true, Build: func(s nn.Scope) task.Nodes {
		return parity.Numbered(d.Apply(s, parity.Between(s, "image", 0, 1, 2, height, 34, 3)))
	}}
}

// The golden file comes from reference/golden/depth.py.
func TestDepthNetworksMatchPyTorch(t *testing.T) {
	const path = "testdata/depth.safetensors"
	parity.Check(t, path, "depth", 1e-3, depths(DepthNet{"resnet18", 0.5, 10}, 37))
	parity.Check(t, path, "pose", 1e-3, parity.Network{Training: true, Build: func(s nn.Scope) task.Nodes {
		earlier, later := parity.Between(s, "earlier", 0, 1, 2, 37, 34, 3), parity.Between(s, "later", 0, 1, 2, 37, 34, 3)
		return task.Nodes{"motion": PoseNet{"resnet18"}.Apply(s, earlier, later)}
	}})
}
