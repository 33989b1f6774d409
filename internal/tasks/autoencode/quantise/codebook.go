package quantise

import (
	"math"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/nn"
)

// A Codebook replaces each vector by the nearest of its codes. VQGAN's is learned, with 1024
// codes of width 256 and commitment 0.25. With EMA or restarts, the codes start as vectors
// of the first batch. All workers keep the same codes.
type Codebook struct {
	Codes int `key:"codes" min:"1" max:"65536"`
	Width int `key:"code_width" min:"1" max:"8192"`
	// Commitment weighs the loss that pulls vectors towards their codes.
	Commitment float64 `key:"commitment" min:"0"`
	// EMA makes each code the running mean of its vectors, instead of a parameter.
	EMA bool `key:"ema"`
	// Decay is the share of the running counts and means that each batch keeps.
	Decay float64 `key:"decay" min:"0" below:"1"`
	// Restart is the running count of vectors in a batch, below which a code moves to a
	// random one of them. 0 never restarts.
	Restart float64 `key:"restart" min:"0" max:"1"`
}

// A book is a codebook's variables. Each is [Codes, Width], but counts is [Codes, 1].
type book struct {
	Codebook
	scope  nn.Scope
	codes  graph.Node
	counts graph.Node // the zero Node with neither EMA nor restarts
	sums   graph.Node // with EMA
	offset graph.Node // of learned codes from their parameters, which only an optimiser may change
}

func (c Codebook) open(s nn.Scope) *book {
	b := &book{Codebook: c, scope: s.In("embedding")}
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

// quantise maps z, of [batch, h, w, Width], to its codes, whose gradient passes straight to z.
// It also returns their indices, of [batch, h, w, 1], and the loss summed over the samples.
func (c Codebook) quantise(s nn.Scope, z graph.Node) (quantised, indices, loss graph.Node) {
	b, vectors := c.open(s), graph.StopGradient(z)
	tracks := b.counts.Present() && b.scope.Training()
	var drawn graph.Node
	if tracks {
		drawn = b.draw(vectors)
		b.move(graph.Equal(graph.Sum(b.counts), z.Scalar(0)), drawn)
	}
	// The nearest code has the largest z·e - |e|²/2.
	products := graph.MatMul(graph.Reshape(vectors, -1, c.Width), graph.Permute(b.codes, 1, 0))
	nearness := graph.Add(products, graph.Reshape(graph.Scale(graph.Sum(square(b.codes), 1), -0.5), c.Codes))
	indices = graph.Reshape(graph.ArgMax(nearness), z.Shape()[:3]...)
	chosen := graph.Gather(b.codes, indices)
	if tracks {
		b.track(vectors, indices, drawn)
	}
	loss = graph.Scale(sumOfMeans(square(graph.Sub(graph.StopGradient(chosen), z))), c.Commitment)
	if !c.EMA {
		loss = graph.Add(loss, sumOfMeans(square(graph.Sub(chosen, vectors))))
	}
	return graph.Add(z, graph.StopGradient(graph.Sub(chosen, z))), graph.Reshape(indices, append(indices.Shape(), 1)...), loss
}

// track takes a batch into the running counts and means, and restarts the codes that have died.
func (b *book) track(vectors, indices, drawn graph.Node) {
	decayed := func(old, batch graph.Node) graph.Node {
		return graph.Add(graph.Scale(old, b.Decay), graph.Scale(graph.AllReduce(batch), 1-b.Decay))
	}
	b.counts = decayed(b.counts, graph.Reshape(graph.Bincount(indices, b.Codes), b.Codes, 1))
	if b.EMA {
		const smoothing = 1e-5
		total := graph.Sum(b.counts)
		b.sums = decayed(b.sums, graph.ScatterAdd(vectors, indices, b.Codes))
		smoothed := graph.Mul(graph.Shift(b.counts, smoothing), graph.Div(total, graph.Shift(total, smoothing*float64(b.Codes))))
		b.codes = graph.Div(b.sums, smoothed)
	}
	if b.Restart > 0 {
		b.move(graph.Less(b.counts, b.counts.Scalar(b.Restart)), drawn)
	}
	b.scope.SetBuffer("cluster_size", graph.Reshape(b.counts, b.Codes))
	if b.EMA {
		b.scope.SetBuffer("weight", b.codes)
		b.scope.SetBuffer("embed_avg", b.sums)
	} else {
		b.scope.SetBuffer("offset", b.offset)
	}
}

// move gives some codes new places, and a count of 1.
func (b *book) move(which, places graph.Node) {
	b.counts = graph.Where(which, which.Scalar(1), b.counts)
	if b.EMA {
		b.codes, b.sums = graph.Where(which, places, b.codes), graph.Where(which, places, b.sums)
		return
	}
	jump := graph.StopGradient(graph.Where(which, graph.Sub(places, b.codes), which.Scalar(0)))
	b.codes, b.offset = graph.Add(b.codes, jump), graph.Add(b.offset, jump)
}

// draw picks for each code a random vector of any worker's, with a little noise to keep codes apart.
//
// Each sample enters one vector for each code, with a random ticket. Workers can only add, so the
// winner is found as the mean weighted by ticket⁻⁶⁴, in two rounds to stay within float32.
// Now and then two tickets are close, and give a point between their vectors.
func (b *book) draw(vectors graph.Node) graph.Node {
	batch := vectors.Dim(0)
	pixels := float64(vectors.Dim(1) * vectors.Dim(2))
	random := b.scope.Random(batch, b.Codes)
	rows := graph.Add(graph.Scale(graph.Iota(random, 0), pixels), graph.Floor(graph.Scale(random, pixels)))
	noise := graph.Scale(graph.Shift(b.scope.Random(batch, b.Codes, b.Width), -0.5), 0.01*math.Sqrt(12/float64(b.Width)))
	entries := graph.Add(graph.Gather(graph.Reshape(vectors, -1, b.Width), rows), noise)

	overSamples := func(x graph.Node) graph.Node { return graph.AllReduce(graph.Sum(x, 0)) }
	tickets := graph.Shift(b.scope.Random(batch, b.Codes, 1), 0x1p-24)
	weights := graph.Div(tickets.Scalar(1), square(square(tickets)))
	weights = square(square(square(square(graph.Div(weights, overSamples(weights))))))
	return graph.Reshape(graph.Div(overSamples(graph.Mul(weights, entries)), overSamples(weights)), b.Codes, b.Width)
}

func square(x graph.Node) graph.Node { return graph.Mul(x, x) }

// sumOfMeans adds up each sample's mean.
func sumOfMeans(x graph.Node) graph.Node { return graph.Scale(graph.Mean(x), float64(x.Dim(0))) }
