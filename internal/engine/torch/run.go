package torch

import (
	"github.com/stipple-ml/stipple/internal/engine/fusion"
	"github.com/stipple-ml/stipple/internal/ir"
)

func (p *plan) runOnCPU(inputs, outputs [][]float32) {
	for i, n := range p.Inputs {
		p.transfer(p.constants[n], inputs[i], n.Shape, true)
	}
	for i, t := range p.execute() {
		if outputs[i] != nil {
			p.transfer(t, outputs[i], p.Outputs[i].Shape, false)
		}
	}
}

// runOnGPU only queues work: one upload, the run or its replay, and a download of each output.
func (p *plan) runOnGPU(inputs, outputs [][]float32) {
	g, sent, received := p.gpu, p.starts[len(inputs)], 0
	for _, output := range outputs {
		received += len(output)
	}
	f := g.begin(max(sent, received, 1))
	defer func() { // even after a failure, the memory is in use until the upload is done
		_ = catch(func() { g.end(f) })
	}()
	for i, values := range inputs {
		copy(f.floats()[p.starts[i]:], values)
	}
	if sent > 0 {
		g.driver.call("cuMemcpyHtoDAsync_v2", p.address(p.inbox), f.address, uintptr(4*sent), g.stream)
	}
	p.configure(cudnnBenchmark, p.options.Autotune && len(p.Updates) > 0)
	if p.worthCapturing() {
		p.capture()
	}
	var results []handle
	if p.recording == nil {
		results = p.execute()
	} else {
		for _, action := range p.recording.actions {
			action()
		}
		results = p.recording.outputs
	}
	to := f.address
	for i, output := range outputs {
		if output != nil {
			g.driver.call("cuMemcpyDtoHAsync_v2", to, p.address(results[i]), uintptr(4*len(output)), g.stream)
			to, f.outputs = to+uintptr(4*len(output)), append(f.outputs, output)
		}
	}
}

// execute takes every step, and updates the variables. It returns the outputs as dense, temporary tensors.
func (p *plan) execute() []handle {
	defer p.dropValues()
	for i, step := range p.Steps {
		p.current = i
		for _, x := range step.Reads {
			p.await(x)
		}
		if step.Kernel != nil {
			p.launch(step.Kernel)
		} else {
			p.step(step.Node)
		}
		p.release()
		for _, x := range step.Reads {
			if p.lastStep[x.ID] == i {
				p.free(p.values[x.ID]...)
				p.values[x.ID] = nil
			}
		}
	}
	p.current = -1
	return p.finish()
}

func (p *plan) step(n *ir.Node) {
	switch n.Op {
	case ir.Var:
		p.store(n, p.vars[n.Name].handle)
	case ir.Const, ir.Input:
		p.store(n, p.constants[n])
	case ir.Pick: // takes the reference over, so that the result is freed with its own last use
		results := p.values[n.Inputs[0].ID]
		p.values[n.ID], results[n.Output] = []handle{results[n.Output]}, 0
	default:
		p.store(n, p.compute(n)...)
	}
}

func (p *plan) store(n *ir.Node, results ...handle) {
	for _, t := range results {
		p.values[n.ID] = append(p.values[n.ID], p.keep(t))
	}
}

func (p *plan) dropValues() {
	for id, results := range p.values {
		p.free(results...)
		p.values[id] = nil
	}
	clear(p.waits)
}

// finish copies into the variables whatever was not computed there, since a graph needs them to keep their addresses.
// A result that may share a variable's memory is copied out first.
func (p *plan) finish() (outputs []handle) {
	take := func(n *ir.Node) handle {
		p.await(n)
		p.await(fusion.Base(n))
		if !p.owned(n) {
			return p.clone(p.value(n))
		}
		return p.contiguous(p.value(n))
	}
	for _, n := range p.Outputs {
		outputs = append(outputs, take(n))
	}
	var variables, values []handle
	for _, u := range p.Updates {
		if p.InPlace[u.Value] == u.Name {
			continue
		}
		if v, t := p.vars[u.Name].handle, take(u.Value); p.address(t) != p.address(v) {
			variables, values = append(variables, v), append(values, t)
		}
	}
	if len(variables) > 0 {
		p.ops(0, "_foreach_copy_", variables, values, false)
	}
	return outputs
}
