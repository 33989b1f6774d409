package quantise

import (
	"math"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/nn"
)

// A Codebook is vector quantisation, as in VQ-VAE: it replaces each vector by the nearest of its codes. VQGAN's is
// learned, with 1024 codes of width 256 and commitment 0.25. With EMA or restarts, the codes start as vectors of the
// first batch. All workers keep the same codes.
type Codebook struct {
	Codes int `key:"codes" min:"1" max:"65536"`
	Width int `key:"code_width" min:"1" max:"8192"`
	// Commitment is the weight β of the commitment loss, which pulls vectors towards their codes.
	Commitment float64 `key:"commitment" min:"0"`
	// EMA makes each code the exponential moving average of its vectors, instead of a parameter.
	EMA bool `key:"ema"`
	// Decay is the decay of the moving averages of cluster sizes and vectors.
	Decay float64 `key:"decay" min:"0" below:"1"`
	// Restart is the dead-code threshold: a code whose average cluster size falls below it restarts at a random vector
	// of the batch. 0 never restarts.
	Restart float64 `key:"restart" min:"0" max:"1"`
}

// A codebookState holds a codebook's variables. Each is [Codes, Width], but counts is [Codes, 1].
type codebookState struct {
	Codebook
	scope  nn.Scope
	codes  graph.Node
	counts graph.Node // the zero Node with neither EMA nor restarts
	sums   graph.Node // with EMA
	offset graph.Node // added to learned codes by restarts, since only an optimiser may change a parameter
}

func (c Codebook) open(s nn.Scope) *codebookState {
	b := &codebookState{Codebook: c, scope: s.In("embedding")}
	init := nn.Uniform(1 / float64(c.Codes))
	if c.EMA {
		b.codes, b.sums = b.scope.Buffer("weight", init, c.Codes, c.Width), b.scope.Buffer("embed_avg", nn.Constant(0), c.Codes, c.Width)
	} else {
		b.codes = b.scope.Param("weight", init, c.Codes, c.Width)
	}
	if !c.EMA && c.Restart > 0 {
		b.offset = b.scope.Buffer("offset", nn.Constant(0), c.Codes, c.Width)
		b.codes = graph.Add(b.codes, b.offset)
	}
	if c.EMA || c.Restart > 0 {
		b.counts = graph.Reshape(b.scope.Buffer("cluster_size", nn.Constant(0), c.Codes), c.Codes, 1)
	}
	return b
}

// quantise maps z, of [batch, h, w, Width], to its codes, with the straight-through estimator.
// It also returns their indices, of [batch, h, w, 1], and the loss summed over the samples.
func (c Codebook) quantise(s nn.Scope, z graph.Node) (quantised, indices, loss graph.Node) {
	b, vectors := c.open(s), graph.StopGradient(z)
	updates := b.counts.Present() && b.scope.Training()
	var sampled graph.Node
	if updates {
		sampled = b.sampleVectors(vectors)
		b.reset(graph.Equal(graph.Sum(b.counts), z.Scalar(0)), sampled)
	}
	// The nearest code has the largest z·e - |e|²/2.
	products := graph.MatMul(graph.Reshape(vectors, -1, c.Width), graph.Permute(b.codes, 1, 0))
	scores := graph.Add(products, graph.Reshape(graph.Scale(graph.Sum(square(b.codes), 1), -0.5), c.Codes))
	indices = graph.Reshape(graph.ArgMax(scores), z.Shape()[:3]...)
	chosen := graph.Gather(b.codes, indices)
	if updates {
		b.update(vectors, indices, sampled)
	}
	loss = graph.Scale(sumOfMeans(square(graph.Sub(graph.StopGradient(chosen), z))), c.Commitment)
	if !c.EMA {
		loss = graph.Add(loss, sumOfMeans(square(graph.Sub(chosen, vectors))))
	}
	return graph.Add(z, graph.StopGradient(graph.Sub(chosen, z))), graph.Reshape(indices, append(indices.Shape(), 1)...), loss
}

// update updates the moving averages with a batch, and restarts dead codes.
func (b *codebookState) update(vectors, indices, sampled graph.Node) {
	decayed := func(old, batch graph.Node) graph.Node {
		return graph.Add(graph.Scale(old, b.Decay), graph.Scale(graph.AllReduce(batch), 1-b.Decay))
	}
	b.counts = decayed(b.counts, graph.Reshape(graph.Bincount(indices, b.Codes), b.Codes, 1))
	if b.EMA {
		const smoothing = 1e-5 // Laplace smoothing of the cluster sizes
		total := graph.Sum(b.counts)
		b.sums = decayed(b.sums, graph.ScatterAdd(vectors, indices, b.Codes))
		smoothed := graph.Mul(graph.Shift(b.counts, smoothing), graph.Div(total, graph.Shift(total, smoothing*float64(b.Codes))))
		b.codes = graph.Div(b.sums, smoothed)
	}
	if b.Restart > 0 {
		b.reset(graph.Less(b.counts, b.counts.Scalar(b.Restart)), sampled)
	}
	b.scope.SetBuffer("cluster_size", graph.Reshape(b.counts, b.Codes))
	if b.EMA {
		b.scope.SetBuffer("weight", b.codes)
		b.scope.SetBuffer("embed_avg", b.sums)
	} else {
		b.scope.SetBuffer("offset", b.offset)
	}
}

// reset resets some codes to new values, with a cluster size of 1.
func (b *codebookState) reset(which, values graph.Node) {
	b.counts = graph.Where(which, which.Scalar(1), b.counts)
	if b.EMA {
		b.codes, b.sums = graph.Where(which, values, b.codes), graph.Where(which, values, b.sums)
		return
	}
	jump := graph.StopGradient(graph.Where(which, graph.Sub(values, b.codes), which.Scalar(0)))
	b.codes, b.offset = graph.Add(b.codes, jump), graph.Add(b.offset, jump)
}

// sampleVectors picks for each code a random vector from any worker, with a little noise to keep codes apart.
//
// Each sample offers one candidate for each code, with a random key, and the smallest key wins. All-reduce can only
// sum, so the argmin is a soft one: the mean weighted by key⁻⁶⁴, in two rounds to stay within float32. Now and then two
// keys are close, and give a point between their candidates.
func (b *codebookState) sampleVectors(vectors graph.Node) graph.Node {
	batch := vectors.Dim(0)
	pixels := float64(vectors.Dim(1) * vectors.Dim(2))
	random := b.scope.Random(batch, b.Codes)
	rows := graph.Add(graph.Scale(graph.Iota(random, 0), pixels), graph.Floor(graph.Scale(random, pixels)))
	noise := graph.Scale(graph.Shift(b.scope.Random(batch, b.Codes, b.Width), -0.5), 0.01*math.Sqrt(12/float64(b.Width)))
	candidates := graph.Add(graph.Gather(graph.Reshape(vectors, -1, b.Width), rows), noise)

	sumOverBatch := func(x graph.Node) graph.Node { return graph.AllReduce(graph.Sum(x, 0)) }
	keys := graph.Shift(b.scope.Random(batch, b.Codes, 1), 0x1p-24)
	weights := graph.Div(keys.Scalar(1), square(square(keys)))
	weights = square(square(square(square(graph.Div(weights, sumOverBatch(weights))))))
	return graph.Reshape(graph.Div(sumOverBatch(graph.Mul(weights, candidates)), sumOverBatch(weights)), b.Codes, b.Width)
}

func square(x graph.Node) graph.Node { return graph.Mul(x, x) }

// sumOfMeans adds up each sample's mean.
func sumOfMeans(x graph.Node) graph.Node { return graph.Scale(graph.Mean(x), float64(x.Dim(0))) }
