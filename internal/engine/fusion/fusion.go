// Package fusion generates GPU kernels for all of a program but its convolutions, matrix products and a few other library calls.
//
// Chains of elementwise operations, views and reductions become loops, and loops that do not depend on each other share a launch.
// The source is CUDA C++ that an ordinary C++ compiler also builds, so that its numbers can be tested without a GPU.
package fusion

import (
	_ "embed"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Prelude comes before the source of every kernel.
//
//go:embed prelude.hpp
var Prelude string

// Threads is the size of every kernel's blocks.
const Threads = 256

// Alignment is in bytes. The memory of every node must be dense, and begin at a multiple of it.
const Alignment = 16

// A Schedule is the order in which a program runs. A Reshape is no step: it shares the memory of its [Base].
type Schedule struct {
	*ir.Program // as rewritten
	Steps       []Step
	// InPlace names the variable in whose memory a node is computed, which is then its update.
	InPlace map[*ir.Node]string
	// Workspace is the bytes of scratch memory that the kernels share. It must start as zeros.
	Workspace int
}

// A Step is either one node for the library, or one launch.
type Step struct {
	Node   *ir.Node
	Kernel *Kernel
	Reads  []*ir.Node
}

// A Kernel is a function named "fused", whose one parameter is a struct of the arguments' addresses.
type Kernel struct {
	Source    string
	Blocks    int
	Arguments []Argument
	Makes     []*ir.Node // the nodes that it writes, in whole or in part
}

// An Argument is an address: so many bytes into a node's memory, or with no node into the workspace.
type Argument struct {
	Node   *ir.Node
	Offset int
}

// Base is the node whose memory n has.
func Base(n *ir.Node) *ir.Node {
	for n.Op == ir.Reshape {
		n = n.Inputs[0]
	}
	return n
}

// Plan schedules a program.
func Plan(p *ir.Program) *Schedule {
	s := newScheduler(rewrite(p))
	s.run()
	return s.generate()
}
