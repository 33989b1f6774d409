package nets

import (
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/testutil/parity"
	"github.com/stipple-ml/stipple/model"
)

func tinyViT(family string, depth int) model.ViT {
	return model.ViT{Family: family, Transformer: size(12, depth, 2)}
}

func TestMistakesAreExplained(t *testing.T) {
	for want, n := range map[string]parity.Network{
		`no family of ViT named "dino"`: cellViT(CellViT{Encoder: tinyViT("dino", 4), Width: 4}, 0, 0, false),
		"Heads:2} gives 6":              croco(CroCo{size(12, 1, 2), size(8, 1, 2), 8, nil}, 2),
		"a multiple of 8, not 12":       croco(CroCo{size(8, 1, 2), size(8, 1, 2), 12, nil}, 2),
		"must be odd, not 4":            quickNAT(QuickNAT{4, 4, "none", 0}, 2, false),
		`excitation named "both"`:       quickNAT(QuickNAT{4, 3, "both", 0}, 2, false),
		"over 32 pixels a side":         depths(DepthNet{"resnet18", 1, 2}, 32),
		"least depth 3 must lie":        depths(DepthNet{"resnet18", 3, 2}, 64),
	} {
		if _, _, err := n.Trace(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}

func size(width, depth, heads int) model.Transformer {
	return model.Transformer{Width: width, Depth: depth, Heads: heads}
}
