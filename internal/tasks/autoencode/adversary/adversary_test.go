package adversary

import (
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/nets"
	"github.com/stipple-ml/stipple/internal/tasks/autoencode/quantise"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/internal/testutil/parity"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

func TestTheDiscriminatorHasThePublishedSize(t *testing.T) {
	discriminating := func(side int) parity.Network {
		return parity.Network{Build: func(s nn.Scope) task.Nodes {
			return task.Nodes{"logits": Discriminator{Width: 64, Layers: 3}.Logits(s, parity.Input(s, "image", 1, side, 256, 3))}
		}}
	}
	if got := discriminating(64).Parameters(t); got != 2_765_633 {
		t.Errorf("%d parameters", got)
	}
	if results, _, err := discriminating(24).Trace(); err != nil || !slices.Equal(results["logits"].Shape(), []int{1, 1, 30, 1}) {
		t.Error(results, err)
	}
	if _, _, err := discriminating(23).Trace(); err == nil || !strings.Contains(err.Error(), "needs 24 pixels") {
		t.Error(err)
	}
}

// The golden file comes from reference/golden/autoencoder.py.
const path = "testdata/parity.safetensors"

func TestTheDiscriminatorMatchesPyTorch(t *testing.T) {
	d := Discriminator{Width: 4, Layers: 3, Loss: "vanilla"}
	parity.Check(t, path, "vanilla", 1e-4, parity.Network{Training: true, Build: func(s nn.Scope) task.Nodes {
		realLogits := d.Logits(s, parity.Between(s, "genuine", 0, 1, 2, 32, 27, 3))
		fake := d.Logits(s, parity.Between(s, "fake", 0, 1, 2, 32, 27, 3))
		return task.Nodes{"fake": fake, "loss": graph.Scale(d.DiscriminatorLoss(realLogits, fake), 0.5)}
	}})
}

func TestGeneratorAndDiscriminatorMatchPyTorch(t *testing.T) {
	const batch = 2
	a := nets.Autoencoder{Widths: []int{6, 12}, Blocks: 1, Latent: 5}
	q := quantise.Quantiser{Codebook: quantise.Codebook{Codes: 7, Width: 6, Commitment: 0.25}, Hypotheses: 4, SecondCodebook: true}
	d := Discriminator{Width: 4, Layers: 1, Loss: "hinge"}
	parity.Check(t, path, "both", 2e-4, parity.Network{Training: true, Build: func(s nn.Scope) task.Nodes {
		images, ends := parity.Between(s, "image", 0, 1, batch, 12, 10, 3), s.In("generator").In("autoencoder")
		quantised := q.Apply(s.In("generator").In("quantiser"), a.Encode(ends, images))
		reconstructed := a.Decode(ends, quantised.Best, 3)
		realLogits, fake := d.Logits(s.In("discriminator"), images), d.Logits(s.In("discriminator"), reconstructed)

		reconstruction := graph.Scale(graph.Mean(graph.Abs(graph.Sub(reconstructed, images))), 2*batch) // as between images from -1 to 1
		weight := AdaptiveWeight(ends.In("decoder").In("conv_out"), reconstruction, GeneratorLoss(fake), batch)
		total := graph.MulAdd(graph.Scale(weight, 0.8), GeneratorLoss(fake), reconstruction)
		for _, term := range quantised.Terms {
			total = graph.Add(total, term.Sum)
		}
		return task.Nodes{"generator": graph.Scale(total, 1.0/batch), "discriminator": graph.Scale(d.DiscriminatorLoss(realLogits, fake), 1.0/batch), "weight": weight}
	}})
}

func TestTheAdaptiveWeightCoversAllWorkers(t *testing.T) {
	balancing := func(training bool, begin, end int) parity.Network {
		return parity.Network{Training: training, Build: func(s nn.Scope) task.Nodes {
			reconstructed := nn.Conv{Out: 2, Size: 1}.Apply(s.In("last"), graph.Slice(parity.Input(s, "x", 3, 2, 2, 3), 0, begin, end))
			faint := graph.Scale(GeneratorLoss(reconstructed), 1e-3) // so that the 1e-4 beside its gradient matters
			return task.Nodes{"weight": AdaptiveWeight(s.In("last"), graph.Scale(graph.Sum(graph.Abs(reconstructed)), 0.01), faint, end-begin)}
		}}
	}
	whole := balancing(true, 0, 3).Run(t, parity.Native(t))["weight"].Values
	for _, part := range parity.DataParallel(t, balancing(true, 0, 1), balancing(true, 1, 3)) {
		golden.Close(t, "a worker's weight", part["weight"].Values, whole, 1e-5)
	}
	if idle := balancing(false, 0, 3).Run(t, parity.Native(t))["weight"].Values; idle[0] != 0 || whole[0] <= 0 || whole[0] >= 1e4 {
		t.Errorf("%v in training and %v in evaluation", whole, idle)
	}
}
