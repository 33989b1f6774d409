package weights

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// Package model tries the real weights.
func TestTransformersNames(t *testing.T) {
	const layer = "vit.encoder.layer.11."
	row := func(x float32) tensor.Tensor { return tensor.Tensor{Shape: []int{1, 2}, Values: []float32{x, -x}} }
	tensors := checkpoint.Tensors{
		"classifier.bias": {}, "vit.layernorm.bias": {}, layer + "attention.output.dense.bias": {}, layer + "output.dense.bias": {},
		layer + "attention.attention.query.weight": row(1), layer + "attention.attention.key.weight": row(2),
		layer + "attention.attention.value.weight": row(3), layer + "attention.attention.query.bias": counting(1),
	}
	if got, err := withTimmNames(tensors); err != nil || !slices.Equal(slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(tensors))) {
		t.Errorf("with no class token, the names became %v: %v", got, err)
	}

	tensors["vit.embeddings.cls_token"] = tensor.Tensor{}
	got, err := withTimmNames(tensors)
	const want = "blocks.11.attn.proj.bias blocks.11.attn.qkv.weight blocks.11.attn.query.bias blocks.11.mlp.fc2.bias classifier.bias cls_token norm.bias"
	if names := strings.Join(slices.Sorted(maps.Keys(got)), " "); err != nil || names != want {
		t.Errorf("%s, want %s: %v", names, want, err)
	}
	if qkv := got["blocks.11.attn.qkv.weight"]; !slices.Equal(qkv.Shape, []int{3, 2}) || !slices.Equal(qkv.Values, []float32{1, -1, 2, -2, 3, -3}) {
		t.Errorf("joined into %v", qkv)
	}
}
