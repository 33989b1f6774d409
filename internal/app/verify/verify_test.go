package verify

import (
	"testing"

	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/nets/imported"
	"github.com/stipple-ml/stipple/internal/testutil/parity"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func agrees(t *testing.T, n *imported.Network) {
	parity.OnEachEngine(t, func(t *testing.T, e engine.Engine) {
		got, err := Network(n, e)
		t.Logf("eval %.1e, train %.1e, gradients %.1e, buffers %.1e", got.Eval, got.Train, got.Gradients, got.Buffers)
		if err != nil || got.Train == 0 || max(got.Eval, got.Train, got.Buffers) > 1e-4 || got.Gradients > 1e-3 {
			t.Errorf("it differs from PyTorch: %v", err)
		}
	})
}

func TestFixturesAgreeWithPyTorch(t *testing.T) {
	for _, name := range []string{"unet", "tokens", "pitfalls", "both_modes", "operators"} {
		t.Run(name, func(t *testing.T) {
			agrees(t, Must(imported.Open(Repository("internal/nets/imported/testdata/"+name+".pt2"))))
		})
	}
}
