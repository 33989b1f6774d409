package model

import (
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/testutil/parity"
)

func TestMistakesAreExplained(t *testing.T) {
	for want, n := range map[string]parity.Network{
		`no ResNet named "resnet19"`:    features("resnet19", 1, 8, 8, 3),
		`no family of ViT named "dino"`: tokens(tinyViT("dino", 4), 1, 32, 32),
		"at most 1024 pixels":           tokens(tinyViT("sam", 4), 1, 32, 1040),
		"heads that divide its width":   tokens(ViT{Family: "vit", Transformer: Transformer{10, 4, 3}}, 1, 32, 32),
		"takes 2D images":               features("resnet18", 1, 8, 8, 8, 3),
	} {
		if _, _, err := n.Trace(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}
