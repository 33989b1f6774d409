package weights

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/ir/trace"
)

// counting returns a tensor of 1, 2, 3 and so on.
func counting(shape ...int) tensor.Tensor {
	t := tensor.Tensor{Shape: shape}
	for i := range ir.Size(shape) {
		t.Values = append(t.Values, float32(i+1))
	}
	return t
}

func encoder(scope string, channels, width int) []*trace.Variable {
	return []*trace.Variable{
		{Name: scope + "conv.weight", Shape: []int{2, channels, 1, 1}},
		{Name: scope + "layer.conv.weight", Shape: []int{2, width, 1, 1}},
	}
}

var pretrained = checkpoint.Tensors{"conv.weight": counting(2, 3, 1, 1), "layer.conv.weight": counting(2, 3, 1, 1), "fc.bias": counting(5)}

func TestMatch(t *testing.T) {
	head := []*trace.Variable{{Name: "head.conv.weight", Shape: []int{2, 3, 1, 1}}}
	for _, test := range []struct {
		variables []*trace.Variable
		partial   bool
		want      string
	}{
		{encoder("", 3, 3), false, "2 fit; 1 unexpected: fc.bias"},
		{slices.Concat(encoder("encoder.", 3, 3), head), false, "under encoder, 2 fit; 1 missing: head.conv.weight; 1 unexpected: fc.bias"},
		{slices.Concat(encoder("axial.encoder.", 3, 3), encoder("coronal.encoder.", 1, 3)), false,
			"under axial.encoder, coronal.encoder, 4 fit; 1 unexpected: fc.bias; adapted to the input's channels: coronal.encoder.conv.weight"},
		{encoder("", 3, 6), true, "1 fit; 1 unexpected: fc.bias; 1 mismatched: layer.conv.weight ([2 3 1 1] in the file, [2 6 1 1] in the model)"},
		{slices.Concat(encoder("", 3, 3), head), true, "2 fit; 1 missing: head.conv.weight; 1 unexpected: fc.bias"},
		{[]*trace.Variable{{Name: "other"}}, false, "0 fit; 1 missing: other; 3 unexpected: conv.weight, fc.bias, layer.conv.weight"},
	} {
		if got := Match(pretrained, test.variables); got.String() != test.want || got.Partial != test.partial {
			t.Errorf("%s (partial: %v), want %s", got, got.Partial, test.want)
		}
	}
}

func TestTheFirstKernelTakesAnyChannels(t *testing.T) {
	for channels, want := range map[int][]float32{
		1: {6, 15},
		2: {1.5, 3, 6, 7.5},
		3: {1, 2, 3, 4, 5, 6},
		4: {0.75, 1.5, 2.25, 0.75, 3, 3.75, 4.5, 3},
		6: {0.5, 1, 1.5, 0.5, 1, 1.5, 2, 2.5, 3, 2, 2.5, 3},
	} {
		if got := Match(pretrained, encoder("", channels, 3)).Matched["conv.weight"].Values; !slices.Equal(got, want) {
			t.Errorf("%d channels: %v, want %v", channels, got, want)
		}
	}
}

func TestRename(t *testing.T) {
	tensors := checkpoint.Tensors{"a.1.w": {}, "a.10.w": {}, "a.1.b": {}, "z": {}}
	for want, rules := range map[string]map[string]string{
		"a.1.b a.1.w a.10.w z":     nil,
		"a.10.w x.b x.w z":         {"a.1": "x"},
		"10.w bias x.w z":          {"a.": "", "a.1.": "x.", "a.1.b": "bias"},
		"m.a.1.b m.a.1.w m.z n.w":  {"": "m", "a.10": "n"},
		"a.1.w a.10.b a.10.w last": {"a.1": "a.10", "a.10": "a.1", "z": "last"},
	} {
		renamed, err := Rename(tensors, rules)
		if got := strings.Join(slices.Sorted(maps.Keys(renamed)), " "); err != nil || got != want {
			t.Errorf("%v gives %s, want %s: %v", rules, got, want, err)
		}
	}
	_, err := Rename(tensors, map[string]string{"a.1": "a.10"})
	refused(t, err, `"a.1.w" and "a.10.w" would both become "a.10.w"`)
	_, err = Rename(tensors, map[string]string{"a": "b", "y": "x"})
	refused(t, err, `rule for "y" applies to no tensor`)
}
