package torch

import (
	"maps"
	"slices"

	"github.com/stipple-ml/stipple/internal/engine/fusion"
	"github.com/stipple-ml/stipple/internal/ir"
)

// A Kernel launches a [fusion.Kernel].
type Kernel func(blocks int, addresses []uintptr)

// A Compiler builds generated kernels. It is called on the library's thread.
type Compiler interface {
	Build(sources []string) ([]Kernel, error)
}

// fuse schedules a program with generated kernels, and builds them. If that fails, it gives nil and the engine goes on without.
func (e *Engine) fuse(p *ir.Program) *fusion.Schedule {
	s := fusion.Plan(p)
	missing := map[string]bool{}
	for _, step := range s.Steps {
		if step.Kernel != nil && e.kernels[step.Kernel.Source] == nil {
			missing[step.Kernel.Source] = true
		}
	}
	sources := slices.Sorted(maps.Keys(missing))
	err := e.job(func() {
		kernels, err := e.compiler.Build(sources)
		if err != nil {
			panic(failure{err})
		}
		for i, source := range sources {
			e.kernels[source] = kernels[i]
		}
	})
	if err != nil {
		e.options.Fusion = false
		e.warn("kernel fusion", err)
		return nil
	}
	return s
}

// unfused is the schedule in which libtorch runs every node.
func unfused(p *ir.Program) *fusion.Schedule {
	s := &fusion.Schedule{Program: p}
	for _, n := range p.Nodes() {
		s.Steps = append(s.Steps, fusion.Step{Node: n, Reads: n.Inputs})
	}
	return s
}

func (p *plan) launch(k *fusion.Kernel) {
	for _, n := range k.Makes {
		if name := p.InPlace[n]; name != "" {
			p.store(n, p.vars[name].handle)
		} else if p.values[n.ID] == nil {
			p.store(n, p.empty(typeOf(n), n.Shape...))
		}
	}
	addresses := make([]uintptr, len(k.Arguments))
	for i, a := range k.Arguments {
		addresses[i] = p.denseAddress(a.Node) + uintptr(a.Offset)
	}
	p.kernels[k.Source](k.Blocks, addresses)
}

// denseAddress first lays a result of libtorch's out as kernels expect, if it is not.
func (p *plan) denseAddress(n *ir.Node) uintptr {
	if n == nil {
		return p.address(p.workspace)
	}
	t := &p.values[n.ID][0]
	if p.fromLibrary[n] && len(n.Inputs) > 0 {
		dense := p.contiguous(*t)
		if p.address(dense)%fusion.Alignment != 0 {
			dense = p.clone(dense)
		}
		p.free(*t)
		*t = p.keep(dense)
	}
	return p.address(*t)
}

// A tiered plan is fused only once it has run a few times. Compiling takes seconds, which
// would not pay where each image has a size of its own.
type tiered struct {
	*plan
	source *ir.Program
}

func (t *tiered) Run(inputs, outputs [][]float32) error {
	if t.source != nil && t.runs == t.options.FuseAfter {
		if err := t.promote(); err != nil {
			return err
		}
	}
	return t.plan.Run(inputs, outputs)
}

func (t *tiered) promote() error {
	source := t.source
	t.source = nil
	if !t.options.Fusion {
		return nil
	}
	next, err := t.compile(source, true)
	if err == nil {
		t.Close()
		t.plan = next
	}
	return err
}
