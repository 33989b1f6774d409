package nets

import (
	"testing"

	"github.com/stipple-ml/stipple/internal/testutil/parity"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// The golden file comes from reference/golden/autoencoder.py.
func TestTheAutoencoderMatchesPyTorch(t *testing.T) {
	a := Autoencoder{Widths: []int{12, 64}, Blocks: 1, Attention: 1, Latent: 6}
	parity.Check(t, "testdata/autoencoder.safetensors", "autoencoder", 2e-4, parity.Network{Training: true, Build: func(s nn.Scope) task.Nodes {
		latent := a.Encode(s, parity.Between(s, "image", 0, 1, 2, 9, 12, 3))
		return task.Nodes{"latent": latent, "image": a.Decode(s, latent, 3)}
	}})
}
