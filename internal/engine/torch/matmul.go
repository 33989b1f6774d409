package torch

import "github.com/stipple-ml/stipple/internal/ir"

func (p *plan) matMul(n *ir.Node) handle {
	if p.gpu != nil && p.options.TF32 && n.Autocast { // other products, such as those of geometry, need their digits
		p.configure(productTF32, true)
		defer p.configure(productTF32, false)
	}
	a, b := p.value(n.Inputs[0]), p.value(n.Inputs[1])
	if len(n.Inputs) > 2 {
		return p.op("linear", a, b, optional{p.value(n.Inputs[2])})
	}
	if n.TransposeA {
		a = p.op("transpose.int", a, -1, -2)
	}
	if n.TransposeB {
		b = p.op("transpose.int", b, -1, -2)
	}
	return p.op("matmul", a, b)
}
