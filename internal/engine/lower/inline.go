package lower

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// CountUsers counts the nodes that take each node, and one more for a result.
func CountUsers(nodes, results []*ir.Node) map[*ir.Node]int {
	users := map[*ir.Node]int{}
	for _, n := range results {
		users[n] = 1
	}
	for _, n := range nodes {
		for i, x := range n.Inputs {
			if slices.Index(n.Inputs, x) == i {
				users[x]++
			}
		}
	}
	return users
}

// A Cost is what one element of a node takes, with all that is inlined into it.
type Cost struct {
	Ops, Reads int // not counting what is broadcast to it
	Code       int // all its operations
}

// A Fuser is an engine's part in [Fuser.Inline].
type Fuser struct {
	// Terms is how many elements of each input make one of the node's, or 0 if no loop can compute it in passing.
	Terms func(n *ir.Node) int
	// Evaluations is how often user computes each element of its input x, or 0 if it needs x in memory.
	Evaluations func(user, x *ir.Node) int
	// Pays decides. once is set if inlining would compute nothing twice.
	Pays func(n *ir.Node, cost Cost, once bool) bool
}

var transcendental = []ir.Op{
	ir.Exp, ir.Log, ir.Sqrt, ir.Sin, ir.Cos, ir.Sigmoid, ir.ELU, ir.Softplus, ir.Swish, ir.GELU, ir.Tanh, ir.SwishGrad, ir.GELUGrad, ir.Random,
}

func ownOps(n *ir.Node) int {
	switch {
	case slices.Contains(transcendental, n.Op):
		return 4
	case n.Op >= ir.Reshape && n.Op <= ir.Flip:
		return 0
	}
	return 1
}

// Inline is producer-consumer fusion. It picks the nodes that get no memory, and are computed within each loop that needs them.
// The nodes in stored always get memory.
func (f Fuser) Inline(nodes, stored []*ir.Node, users map[*ir.Node]int) map[*ir.Node]bool {
	inMemory, repeated := map[*ir.Node]bool{}, map[*ir.Node]bool{}
	for _, n := range stored {
		inMemory[n] = true
	}
	for _, n := range nodes {
		for _, x := range n.Inputs {
			times := f.Evaluations(n, x)
			inMemory[x], repeated[x] = inMemory[x] || times == 0, repeated[x] || times > 1
		}
	}

	inline, costs := map[*ir.Node]bool{}, map[*ir.Node]Cost{}
	for _, n := range nodes {
		terms := f.Terms(n)
		if terms == 0 || inMemory[n] {
			continue
		}
		cost := Cost{Ops: terms * ownOps(n), Code: terms * ownOps(n)}
		for _, x := range n.Inputs {
			of := costs[x]
			if !inline[x] {
				of = Cost{Reads: 1}
			}
			cost.Code += terms * of.Code
			if 2*ir.Size(x.Shape) > ir.Size(n.Shape) && x.Op != ir.Broadcast {
				cost.Ops, cost.Reads = cost.Ops+terms*of.Ops, cost.Reads+terms*of.Reads
			}
		}
		costs[n], inline[n] = cost, f.Pays(n, cost, users[n] == 1 && !repeated[n])
	}
	return inline
}
