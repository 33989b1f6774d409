package torch

import (
	"slices"
	"unsafe"

	"github.com/stipple-ml/stipple/internal/ir"
)

// The kernels for scaled dot-product attention, as at::SDPBackend numbers them. They take [batch, heads, tokens, width].
const (
	onCPU              = -1
	flashAttention     = 1
	efficientAttention = 2
	cudnnAttention     = 3
)

// backend is the kernel that PyTorch would pick, or else the memory-efficient one, which takes any operands.
// Its choice assumes that no gradient is wanted, which on some GPUs matters for wide heads.
func (p *plan) backend(q, k, v handle, n *ir.Node) int {
	const wide = 128
	if p.gpu == nil {
		return onCPU
	} else if n.Type == ir.Float32 || commonWidth(n) > wide {
		return efficientAttention
	}
	choice := int(p.words(1, "_fused_sdp_choice", q, k, v, nil, 0.0, false, optional{n.Scale}, false)[0])
	if choice == cudnnAttention && p.symbol("aoti_torch_cuda__scaled_dot_product_cudnn_attention") == 0 {
		return efficientAttention
	}
	return choice
}

func (p *plan) attention(n *ir.Node) []handle {
	in := func(i int) handle { return p.byHead(n.Inputs[i], commonWidth(n)) }
	q, k, v, scale := in(0), in(1), in(2), optional{n.Scale}
	var results []handle
	switch p.backend(q, k, v, n) {
	case onCPU:
		results = p.ops(2, "_scaled_dot_product_flash_attention_for_cpu", q, k, v, 0.0, false, nil, scale)
	case flashAttention:
		results = p.attentionShim("flash", q, k, v, 0.0, int32(0), int32(0), &n.Scale)
	case cudnnAttention:
		results = p.attentionShim("cudnn", q, k, v, uintptr(0), int32(1), 0.0, int32(0), int32(0), &n.Scale)
	default:
		results = p.ops(4, "_scaled_dot_product_efficient_attention", q, k, v, nil, true, 0.0, false, scale)
	}
	return []handle{p.byToken(results[0], n.Shape), results[1]}
}

// attentionShim calls a kernel by its own C function, since the dispatcher's cannot return numbers among tensors.
func (p *plan) attentionShim(kernel string, args ...any) []handle {
	name := "aoti_torch_cuda__scaled_dot_product_" + kernel + "_attention"
	var call func(...any) int32
	p.symbol(name).Bind(&call)
	results := make([]handle, 9)
	for i := range results {
		args = append(args, &results[i])
	}
	p.check(name, uintptr(call(args...)))
	results = slices.Delete(results, 4, 6) // the numbers of tokens
	p.temporary = append(p.temporary, results...)
	return results
}

func (p *plan) attentionGrad(n *ir.Node) (results []handle) {
	in := func(i int) handle { return p.byHead(n.Inputs[i], commonWidth(n)) }
	tokens := func(i int) int { return ir.Size(n.Inputs[i].Shape[1 : len(n.Inputs[i].Shape)-2]) }
	q, k, v, y, logSumExp, dy, scale := in(0), in(1), in(2), in(3), p.value(n.Inputs[4]), in(5), optional{n.Scale}
	var absent handle
	p.check("making an absent tensor", p.undefined.Call(uintptr(unsafe.Pointer(&absent))))
	p.adopt(absent)
	seed := p.empty(int64Type) // only dropout reads it
	switch p.backend(q, k, v, n) {
	case onCPU:
		results = p.ops(3, "_scaled_dot_product_flash_attention_for_cpu_backward", dy, q, k, v, y, logSumExp, 0.0, false, nil, scale)
	case flashAttention:
		results = p.ops(3, "_scaled_dot_product_flash_attention_backward", dy, q, k, v, y, logSumExp, absent, absent,
			tokens(0), tokens(1), 0.0, false, p.empty(int64Type, 2), seed, scale)
	case cudnnAttention:
		results = p.ops(3, "_scaled_dot_product_cudnn_attention_backward", dy, q, k, v, y, logSumExp, seed, seed, absent, absent, absent,
			tokens(0), tokens(1), 0.0, false, scale)
	default:
		results = p.ops(4, "_scaled_dot_product_efficient_attention_backward", dy, q, k, v, absent, y, logSumExp, seed, seed,
			0.0, []bool{true, true, true, false}, false, scale)[:3]
	}
	for i, t := range results {
		results[i] = p.byToken(t, n.Inputs[i].Shape)
	}
	return results
}

// commonWidth suits the fused kernels: the CPU's wants one width for all, and CUDA's a multiple of 8.
func commonWidth(n *ir.Node) int {
	q, v := n.Inputs[0].Shape, n.Inputs[2].Shape
	return (max(q[len(q)-1], v[len(v)-1]) + 7) / 8 * 8
}

// byHead turns [batch, tokens..., heads, channels] into [batch, heads, tokens, width], padded
// with zeros. It is dense by token, since the kernels assume much about strides and alignment.
func (p *plan) byHead(n *ir.Node, width int) handle {
	last := len(n.Shape) - 1
	t := p.value(n)
	if missing := width - n.Shape[last]; missing > 0 {
		t = p.op("cat", []handle{t, p.zeros(typeOf(n), append(slices.Clone(n.Shape[:last]), missing)...)}, last)
	}
	flat := p.reshape(p.contiguous(t), -1)
	return p.op("transpose.int", p.reshape(flat, n.Shape[0], -1, n.Shape[last-1], width), 1, 2)
}

func (p *plan) byToken(t handle, shape []int) handle {
	return p.reshape(p.op("narrow", p.op("transpose.int", t, 1, 2), 3, 0, shape[len(shape)-1]), shape...)
}
