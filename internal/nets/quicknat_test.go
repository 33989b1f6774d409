package nets

import (
	"testing"

	"github.com/stipple-ml/stipple/internal/testutil/parity"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

func quickNAT(q QuickNAT, classes int, training bool) parity.Network {
	return parity.Network{Training: training, Build: func(s nn.Scope) task.Nodes {
		return task.Nodes{"logits": q.Apply(s, parity.Input(s, "image", 2, 31, 32, 1), classes)}
	}}
}

func TestQuickNATHasThePublishedSize(t *testing.T) {
	for se, want := range map[string]int{"none": 3_517_296, "scse": 3_551_352} {
		if got := quickNAT(QuickNAT{64, 5, se, 0.2}, 33, true).Parameters(t); got != want {
			t.Errorf("%d parameters with %s, want %d", got, se, want)
		}
	}
}

func TestQuickNATMatchesPyTorch(t *testing.T) {
	const path = "testdata/quicknat.safetensors"
	parity.Check(t, path, "scse", 1e-3, quickNAT(QuickNAT{6, 5, "scse", 0}, 3, true))
	for se, kernel := range map[string]int{"cse": 3, "sse": 3, "none": 5} {
		parity.Check(t, path, se, 1e-4, quickNAT(QuickNAT{6, kernel, se, 0.2}, 3, false))
	}
}
