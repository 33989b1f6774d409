package nets

import (
	"testing"

	"github.com/stipple-ml/stipple/internal/testutil/parity"
	"github.com/stipple-ml/stipple/model"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

func cellViT(c CellViT, types, tissues int, training bool) parity.Network {
	return parity.Network{Training: training, Build: func(s nn.Scope) task.Nodes {
		maps, tissue := c.Apply(s, parity.Between(s, "image", 0, 1, 2, 29, 32, 3), types, tissues)
		if !tissue.Present() {
			return task.Nodes{"maps": maps}
		}
		return task.Nodes{"maps": maps, "tissue": tissue}
	}}
}

func TestCellViTHasThePublishedSizes(t *testing.T) {
	for want, encoder := range map[int]model.ViT{
		46_750_349:  {Family: "vit256", Transformer: size(384, 12, 6)},
		699_741_149: {Family: "sam", Transformer: size(1280, 32, 16)},
	} {
		if got := cellViT(CellViT{Encoder: encoder, Width: 64}, 6, 19, false).Parameters(t); got != want {
			t.Errorf("%v has %d parameters, want %d", encoder, got, want)
		}
	}
}

// The golden file comes from reference/golden/transformers.py.
func TestCellViTMatchesPyTorch(t *testing.T) {
	const path = "testdata/cellvit.safetensors"
	parity.Check(t, path, "vit256", 1e-4, cellViT(CellViT{Encoder: tinyViT("vit256", 4), Width: 4}, 3, 5, true))
	parity.Check(t, path, "dinov2", 1e-4, cellViT(CellViT{Encoder: tinyViT("dinov2", 4), Width: 4, Dropout: 0.2}, 0, 0, false))
}
