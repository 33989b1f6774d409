package model

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/twin"
	"github.com/stipple-ml/stipple/task"
)

func numbered(list []graph.Node) task.Nodes {
	nodes := task.Nodes{}
	for i, x := range list {
		nodes[strconv.Itoa(i)] = x
	}
	return nodes
}

func TestMistakesAreExplained(t *testing.T) {
	for want, n := range map[string]twin.Network{
		`no ResNet named "resnet19"`:    features("resnet19", 1, 8, 8, 3),
		`no family of ViT named "dino"`: tokens(tinyViT("dino", 4), 1, 32, 32),
		"at most 1024 pixels":           tokens(tinyViT("sam", 4), 1, 32, 1040),
		"heads that divide its width":   tokens(ViT{Family: "vit", Transformer: Transformer{10, 4, 3}}, 1, 32, 32),
		"Heads:2} gives 6":              croco(CroCo{Transformer{12, 1, 2}, Transformer{8, 1, 2}, 8, nil}, 2),
		"a multiple of 8, not 12":       croco(CroCo{Transformer{8, 1, 2}, Transformer{8, 1, 2}, 12, nil}, 2),
		"takes 2D images":               features("resnet18", 1, 8, 8, 8, 3),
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
