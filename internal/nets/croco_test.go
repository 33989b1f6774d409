package nets

import (
	"testing"

	"github.com/stipple-ml/stipple/internal/testutil/parity"
	"github.com/stipple-ml/stipple/model"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

func croco(c CroCo, outputs int) parity.Network {
	return parity.Network{Build: func(s nn.Scope) task.Nodes {
		first, second := parity.Between(s, "first", 0, 1, 2, 29, 60, 3), parity.Between(s, "second", 0, 1, 2, 29, 60, 3)
		return task.Nodes{"field": c.Apply(s, first, second, outputs)}
	}}
}

func TestCroCoHasThePublishedSizes(t *testing.T) {
	small, base, large := size(512, 8, 16), size(768, 12, 12), size(1024, 24, 16)
	for want, sizes := range map[int][2]model.Transformer{139_403_682: {base, small}, 219_744_418: {base, base}, 437_417_890: {large, base}} {
		if got := croco(CroCo{Encoder: sizes[0], Decoder: sizes[1], Head: 256}, 2).Parameters(t); got != want {
			t.Errorf("%v has %d parameters, want %d", sizes, got, want)
		}
	}
}

// The golden file comes from reference/golden/transformers.py.
func TestCroCoMatchesPyTorch(t *testing.T) {
	const path = "testdata/croco.safetensors"
	parity.Check(t, path, "rotary", 1e-4, croco(CroCo{size(24, 3, 2), size(16, 4, 2), 8, nil}, 3))
	parity.Check(t, path, "table", 1e-4, croco(CroCo{size(24, 3, 2), size(16, 1, 1), 8, []int{3, 5}}, 3))
	parity.Check(t, path, "sinusoids", 1e-6, parity.Network{Build: func(s nn.Scope) task.Nodes {
		values := make([]float32, 3*5*16)
		sinusoids(5, 16)(nil, values)
		return task.Nodes{"table": parity.Input(s, "any", 1).Const(values, 3*5, 16)}
	}})
}
