package nets

import (
	"strconv"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/nets/blocks"
	"github.com/stipple-ml/stipple/nn"
)

// QuickNAT is the network of Roy, Conjeti, Navab and Wachinger (2019): dense blocks, with
// max-unpooling on the way up. It takes 2D images of any size. Its tensors have the names
// of the authors' PyTorch version, which has 64 filters, a kernel of 5, scse and dropout 0.2.
type QuickNAT struct {
	// Filters is the channels that each convolution gives.
	Filters int `key:"filters" min:"2" max:"1024"`
	// Kernel is the side of the larger convolutions. It is odd.
	Kernel int `key:"kernel" min:"1" max:"11"`
	// SE is the squeeze and excitation after each block: a gate for each channel (cse),
	// for each pixel (sse), the larger of both results (scse), or none.
	SE string `key:"se" oneof:"none cse sse scse"`
	// Dropout is the share of channels dropped after each block.
	Dropout float64 `key:"dropout" min:"0" below:"1"`
}

// Apply maps [batch, H, W, channels] to [batch, H, W, outputs].
func (q QuickNAT) Apply(s nn.Scope, input graph.Node, outputs int) graph.Node {
	blocks.Require(s, input.Rank() == 4, "QuickNAT takes 2D images, not shape %v", input.Shape())
	blocks.Require(s, q.Kernel%2 == 1, "QuickNAT's kernel must be odd, not %d", q.Kernel)
	const levels = 4
	var skips [levels]graph.Node
	var indices [levels]graph.Places
	x := graph.PadToMultiple(input, 1<<levels)
	for i := range levels {
		skips[i] = q.level(s.In("encode"+strconv.Itoa(i+1)), x)
		x, indices[i] = graph.MaxPoolPlaces(skips[i], 2, graph.Window{Stride: 2})
	}
	x = q.dense(s.In("bottleneck"), x)
	for n, name := range [levels]string{"decode4", "decode1", "decode2", "decode3"} { // the published order
		i := levels - 1 - n
		x = q.level(s.In(name), graph.Concat(-1, skips[i], graph.Unpool(x, indices[i])))
	}
	return graph.CropLike(nn.Conv{Out: outputs, Size: 1}.Apply(s.In("classifier").In("conv"), x), input)
}

func (q QuickNAT) level(s nn.Scope, x graph.Node) graph.Node {
	x = q.dense(s, x)
	switch se := s.In("SELayer"); q.SE {
	case "cse":
		x = channelSE(se, x)
	case "sse":
		x = spatialSE(se, x)
	case "scse":
		x = graph.Max(channelSE(se.In("cSE"), x), spatialSE(se.In("sSE"), x))
	default:
		blocks.Require(s, q.SE == "none" || q.SE == "", "there is no squeeze and excitation named %q", q.SE)
	}
	return nn.Dropout{Rate: q.Dropout, Channels: true}.Apply(s.In("dropout"), x)
}

// dense is a dense block: three convolutions that each see all before them, and share one PReLU slope.
func (q QuickNAT) dense(s nn.Scope, x graph.Node) graph.Node {
	slope := s.In("prelu").Param("weight", nn.Constant(0.25), 1)
	conv := func(n string, size int, x graph.Node) graph.Node {
		x = nn.BatchNorm{}.Apply(s.In("batchnorm"+n), x)
		x = graph.Where(graph.Less(x.Scalar(0), x), x, graph.Mul(x, slope))
		return nn.Conv{Out: q.Filters, Size: size, Pad: size / 2}.Apply(s.In("conv"+n), x)
	}
	a := conv("1", q.Kernel, x)
	b := conv("2", q.Kernel, graph.Concat(-1, x, a))
	return conv("3", 1, graph.Concat(-1, x, a, b))
}

// channelSE is squeeze-and-excitation (cSE).
func channelSE(s nn.Scope, x graph.Node) graph.Node {
	hidden := graph.ReLU(nn.Linear{Out: x.Dim(-1) / 2}.Apply(s.In("fc1"), graph.Mean(x, 1, 2)))
	return graph.Mul(x, graph.Sigmoid(nn.Linear{Out: x.Dim(-1)}.Apply(s.In("fc2"), hidden)))
}

// spatialSE is spatial squeeze-and-excitation (sSE).
func spatialSE(s nn.Scope, x graph.Node) graph.Node {
	return graph.Mul(x, graph.Sigmoid(nn.Conv{Out: 1, Size: 1}.Apply(s.In("conv"), x)))
}
