package nets

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/nets/blocks"
	"github.com/stipple-ml/stipple/model"
	"github.com/stipple-ml/stipple/nn"
)

// CroCo is the stereo and flow network of Weinzaepfel et al. (2023): one encoder for both images,
// a decoder with cross-attention from the first to the second, and a DPT head. Its tensors have the
// published names. The published sizes, as width, depth and heads, all have a Head of 256:
//
//	            Encoder       Decoder
//	Base+Small   768, 12, 12  512,  8, 16
//	Base+Base    768, 12, 12  768, 12, 12
//	Large+Base  1024, 24, 16  768, 12, 12
type CroCo struct {
	Encoder model.Transformer `key:"encoder"`
	Decoder model.Transformer `key:"decoder"`
	// Head is the channels in which the head fuses its levels, a multiple of 8.
	Head int `key:"head" min:"8" max:"8192"`
	// Table is empty for the rotary positions of CroCo v2. For v1, it is the rows and columns
	// of the stored tables of positions: 14 and 14 after pre-training.
	Table []int `key:"table" min:"1" max:"1024" items:"0 2"`
}

const crocoPatch = 16

// Apply maps two images of [batch, H, W, channels], with values from 0 to 1, to [batch, H, W, outputs]
// on the first one's grid. They may have any size, but are padded to multiples of 32.
func (c CroCo) Apply(s nn.Scope, first, second graph.Node, outputs int) graph.Node {
	blocks.Require(s, first.Rank() == 4 && slices.Equal(first.Shape(), second.Shape()),
		"CroCo takes two 2D images of one size, not shapes %v and %v", first.Shape(), second.Shape())
	blocks.Require(s, len(c.Table) == 0 || len(c.Table) == 2, "the table needs rows and columns, not %v", c.Table)
	encoder := c.newStack(s, c.Encoder)
	decoder := c.newStack(s, c.Decoder)
	batch := first.Dim(0)
	ofFirst := func(both graph.Node) graph.Node { return graph.Slice(both, 0, 0, batch) }

	both := graph.PadToMultiple(blocks.NormaliseImageNet(graph.Concat(0, first, second)), 2*crocoPatch)
	patches := nn.Conv{
		Out: encoder.Width, Size: crocoPatch, Stride: crocoPatch, Init: xavier(both.Dim(-1)*crocoPatch*crocoPatch, encoder.Width),
	}
	both = c.addPositionEmbedding(s, "enc_pos_embed", patches.Apply(s.In("patch_embed").In("proj"), both))
	var levels []graph.Node
	for i := range encoder.Depth {
		both = encoder.block(blocks.Item(s, "enc_blocks", i), both, graph.Node{})
		if i == encoder.Depth-1 {
			both = encoder.Norm(s.In("enc_norm"), both)
		}
		levels = append(levels, ofFirst(both))
	}

	both = c.addPositionEmbedding(s, "dec_pos_embed", decoder.Linear(s.In("decoder_embed"), both, decoder.Width))
	x := ofFirst(both)
	other := graph.Slice(both, 0, batch, 2*batch)
	for i := range decoder.Depth {
		x = decoder.block(blocks.Item(s, "dec_blocks", i), x, other)
		if i == decoder.Depth-1 {
			x = decoder.Norm(s.In("dec_norm"), x)
		}
		levels = append(levels, x)
	}

	var taps [4]graph.Node
	spacing := (decoder.Depth + 2) / 3
	for i := range taps {
		taps[i] = levels[max(len(levels)-1-(3-i)*spacing, 0)]
	}
	return graph.CropLike(dpt(s.In("head").In("dpt"), taps, c.Head, outputs), first)
}

func xavier(in, out int) nn.Init { return nn.Uniform(math.Sqrt(6 / float64(in+out))) }

func (c CroCo) addPositionEmbedding(s nn.Scope, name string, x graph.Node) graph.Node {
	if len(c.Table) == 0 {
		return x
	}
	rows, cols, width := c.Table[0], c.Table[1], x.Dim(-1)
	table := s.Buffer(name, sinusoids(cols, width), rows*cols, width)
	return graph.Add(x, blocks.InterpolatePositions(graph.Reshape(table, rows, cols, width), x, 0))
}

type crocoStack struct {
	blocks.Stack
	rotary bool
}

func (c CroCo) newStack(s nn.Scope, size model.Transformer) crocoStack {
	t := blocks.NewStack(s, blocks.Size(size), 1e-6, xavier)
	blocks.Require(s, t.HeadWidth()%4 == 0, "positions need heads whose width is a multiple of 4, but %+v gives %d",
		size, t.HeadWidth())
	return crocoStack{t, len(c.Table) == 0}
}

// block maps tokens of [batch, H, W, Width] to the same shape. An encoder's has no other image.
func (t crocoStack) block(s nn.Scope, x, other graph.Node) graph.Node {
	x = graph.Add(x, t.SelfAttention(s.In("attn"), t.Norm(s.In("norm1"), x), t.attend))
	norm := "norm2"
	if other.Present() {
		cross := s.In("cross_attn")
		q := t.Project(cross.In("projq"), t.Norm(s.In("norm2"), x), 1)
		y := t.Norm(s.In("norm_y"), other)
		x = graph.Add(x, t.Merge(cross, t.attend(q, t.Project(cross.In("projk"), y, 1), t.Project(cross.In("projv"), y, 1))))
		norm = "norm3"
	}
	return graph.Add(x, t.MLP(s.In("mlp").In("fc1"), s.In("mlp").In("fc2"), t.Norm(s.In(norm), x)))
}

func (t crocoStack) attend(q, k, v graph.Node) graph.Node {
	if t.rotary {
		q, k = applyRoPE(q), applyRoPE(k)
	}
	return graph.Attention(q, k, v, t.ScoreScale())
}
