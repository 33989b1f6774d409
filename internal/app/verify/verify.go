// Package verify checks an imported network against PyTorch's results, on an engine.
package verify

import (
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/nets/imported"
)

// Network is [imported.Network.Verify]. It leaves the network's weights in the engine, so give it one of its own.
func Network(n *imported.Network, e engine.Engine) (imported.Agreement, error) {
	for name, value := range n.Weights() {
		if err := e.Set(name, value); err != nil {
			return imported.Agreement{}, err
		}
	}
	return n.Verify(func(p *ir.Program, inputs ...[]float32) ([][]float32, error) { return engine.RunOnce(e, p, inputs...) })
}
