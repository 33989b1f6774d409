package model

import (
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/nets/blocks"
	"github.com/stipple-ml/stipple/nn"
)

// ViT is the vision transformer of Dosovitskiy et al. (2021) without its classifier. Its tensors have
// the names that timm gives them, or for SAM those of its authors. The published sizes, as width,
// depth and heads, are:
//
//	Small   384, 12,  6  vit256, dinov2
//	Base    768, 12, 12  vit, dinov2, sam
//	Large  1024, 24, 16  vit, dinov2, sam
//	Huge   1280, 32, 16  sam
type ViT struct {
	// Family says whose weights fit:
	//   - vit: Google's, with patches of 16 pixels, trained at 224.
	//   - vit256: CellViT's ViT-256, of the same shape, which resizes its positions as DINO does.
	//   - dinov2: patches of 14, trained at 518, with layer scale and ImageNet's statistics.
	//   - sam: Segment Anything's, with windows, relative positions and no class token, for up to 1024 pixels.
	Family string `key:"family" oneof:"vit vit256 dinov2 sam"`
	Transformer
	// DropPath is the share of samples that skip each branch of the last block. It rises from 0 at the first.
	DropPath float64 `key:"drop_path" min:"0" below:"1"`
	// AttentionDropout is the share of attention weights dropped. Unless it is 0, training stores them all.
	AttentionDropout float64 `key:"attention_dropout" min:"0" below:"1"`
}

type vitFamily struct {
	patch, grid          int     // the side of a patch, and that of the position embedding
	interpolateOffset    float64 // see [blocks.InterpolatePositions]
	normEpsilon          float64
	layerScale, imageNet bool
	windowed             bool
}

var vitFamilies = map[string]vitFamily{
	"vit":    {patch: 16, grid: 14, normEpsilon: 1e-12},
	"vit256": {patch: 16, grid: 14, normEpsilon: 1e-6, interpolateOffset: 0.1},
	"dinov2": {patch: 14, grid: 37, normEpsilon: 1e-6, layerScale: true, imageNet: true},
	"sam":    {patch: 16, grid: 64, normEpsilon: 1e-6, windowed: true},
}

// A vitStack is a ViT on one batch.
type vitStack struct {
	blocks.Stack
	vitFamily
	dropPath, dropout float64
	batch             int
}

func (v ViT) family(s nn.Scope) vitFamily {
	f, known := vitFamilies[v.Family]
	blocks.Require(s, known, "there is no family of ViT named %q", v.Family)
	return f
}

// Patch is the pixels along each side of a patch, or 0 for an unknown family.
func (v ViT) Patch() int { return vitFamilies[v.Family].patch }

// Features takes images of [batch, H, W, channels], with values from 0 to 1. maps are the patches'
// tokens after each quarter of the blocks, [batch, H/patch, W/patch, Width], rounded down and not
// normalised. summary is the normalised class token, [batch, Width], or for SAM the mean of its neck, [batch, 256].
func (v ViT) Features(s nn.Scope, images graph.Node) (maps []graph.Node, summary graph.Node) {
	blocks.Require(s, images.Rank() == 4, "a ViT takes 2D images, not shape %v", images.Shape())
	family := v.family(s)
	init := func(_, _ int) nn.Init { return blocks.SmallNormal }
	t := vitStack{
		Stack: blocks.NewStack(s, blocks.Size(v.Transformer), family.normEpsilon, init), vitFamily: family,
		dropPath: v.DropPath, dropout: v.AttentionDropout, batch: images.Dim(0),
	}
	if t.imageNet {
		images = blocks.NormaliseImageNet(images)
	} else {
		images = blocks.Signed(images)
	}
	patches := nn.Conv{Out: t.Width, Size: t.patch, Stride: t.patch}.Apply(s.In("patch_embed").In("proj"), images)
	if t.windowed {
		return t.sam(s, patches)
	}

	table := s.Param("pos_embed", blocks.SmallNormal, 1, 1+t.grid*t.grid, t.Width)
	class := graph.Add(s.Param("cls_token", blocks.SmallNormal, 1, 1, t.Width), graph.Slice(table, 1, 0, 1))
	table = graph.Reshape(graph.Slice(table, 1, 1, table.Dim(1)), t.grid, t.grid, t.Width)
	x := graph.Reshape(graph.Add(patches, blocks.InterpolatePositions(table, patches, t.interpolateOffset)), t.batch, -1, t.Width)
	x = graph.Concat(1, graph.Broadcast(class, t.batch, 1, t.Width), x)
	for i := range t.Depth {
		block := blocks.Item(s, "blocks", i)
		attn, mlp := block.In("attn"), block.In("mlp")
		x = t.addBranch(block, i, "ls1", x, t.SelfAttention(attn, t.Norm(block.In("norm1"), x), func(q, k, v graph.Node) graph.Node {
			return t.attend(attn, q, k, v, t.ScoreScale())
		}))
		x = t.addBranch(block, i, "ls2", x, t.MLP(mlp.In("fc1"), mlp.In("fc2"), t.Norm(block.In("norm2"), x)))
		for len(maps) < t.quartersAfter(i) {
			maps = append(maps, graph.Reshape(graph.Slice(x, 1, 1, x.Dim(1)), patches.Shape()...))
		}
	}
	return maps, t.Norm(s.In("norm"), graph.Reshape(graph.Slice(x, 1, 0, 1), t.batch, t.Width))
}

// quartersAfter counts the quarters of the stack that are complete after a block.
func (t vitStack) quartersAfter(block int) int { return 4 * (block + 1) / t.Depth }

// addBranch adds one of a block's two residual branches to its tokens, with layer scale and stochastic depth (drop path).
func (t vitStack) addBranch(s nn.Scope, block int, layerScale string, x, branch graph.Node) graph.Node {
	if t.layerScale {
		branch = graph.Mul(branch, s.In(layerScale).Param("gamma", nn.Constant(1), t.Width))
	}
	if rate := t.dropPath * float64(block) / float64(max(t.Depth-1, 1)); rate > 0 && s.Training() {
		ones := graph.Broadcast(x.Scalar(1), []int{t.batch, 1, 1, 1}[:x.Rank()]...)
		branch = graph.Mul(branch, nn.Dropout{Rate: rate}.Apply(s.In("drop_path"), ones))
	}
	return graph.Add(x, branch)
}

// attend is [graph.Attention] on [groups, tokens, heads, width], where each sample has as many groups,
// with dropout. No engine's fused attention can draw a run's random numbers, so that is spelt out.
func (t vitStack) attend(s nn.Scope, q, k, v graph.Node, scale float64) graph.Node {
	if t.dropout == 0 || !s.Training() {
		return graph.Attention(q, k, v, scale)
	}
	weights := graph.Softmax(graph.MatMul(graph.Permute(graph.Scale(q, scale), 0, 2, 1, 3), graph.Permute(k, 0, 2, 3, 1)))
	kept := nn.Dropout{Rate: t.dropout}.Apply(s.In("attn_drop"), graph.Reshape(weights, t.batch, -1))
	return graph.Permute(graph.MatMul(graph.Reshape(kept, weights.Shape()...), graph.Permute(v, 0, 2, 1, 3)), 0, 2, 1, 3)
}

// A Transformer is the size of a stack of attention blocks.
type Transformer struct {
	// Width is the channels of a token, Depth the blocks, and Heads the heads of each attention. Heads divides Width.
	Width int `key:"width" min:"1" max:"8192"`
	Depth int `key:"depth" min:"1" max:"128"`
	Heads int `key:"heads" min:"1" max:"128"`
}
