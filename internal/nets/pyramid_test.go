package nets

import (
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/testutil/parity"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// The golden file comes from reference/golden/pyramid.py.
func TestPyramidMatchesPyTorch(t *testing.T) {
	for _, c := range []struct {
		name        string
		widths      []int
		reach, axes int
		training    bool
	}{
		{"stereo", []int{6, 8, 36}, 4, 1, true},
		{"flow", []int{6, 8, 10}, 2, 2, true},
		{"predicting", []int{6, 8}, 1, 2, false},
	} {
		build := func(s nn.Scope) task.Nodes {
			first, second := parity.Between(s, "first", 0, 1, 2, 13, 22, 3), parity.Between(s, "second", 0, 1, 2, 13, 22, 3)
			match := Pyramid{Widths: c.widths, Hidden: 12, Reach: c.reach}.Apply(s, first, second, c.axes)
			results := parity.Numbered(match.Intermediate)
			results["field"], results["uncertainty"] = match.Field, match.Uncertainty
			return results
		}
		parity.Check(t, "testdata/pyramid.safetensors", c.name, 1e-4, softened(parity.Network{Build: build, Training: c.training}))
	}
}

// softened shrinks the logits of the soft argmax, which would otherwise magnify rounding at every level.
func softened(n parity.Network) parity.Network {
	_, variables, err := n.Trace()
	testenv.Check(err)
	n.Weights = map[string]tensor.Tensor{}
	for _, v := range variables {
		if strings.Contains(v.Name, ".choose.") || strings.HasSuffix(v.Name, ".sharpness") {
			weights := parity.Seeded(v)
			for i := range weights.Values {
				weights.Values[i] /= 8
			}
			n.Weights[v.Name] = weights
		}
	}
	return n
}
