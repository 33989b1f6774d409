package lower

import (
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
)

func TestABucketsAllReduceOverlapsTheBackwardPass(t *testing.T) {
	var g ir.Graph
	variable := func(name string, shape ...int) graph.Node {
		return ir.Wrap[graph.Node](g.Named(ir.Var, name, shape...))
	}
	first, second := variable("first", 2, 2, 1), variable("second", 2, 2, 1)
	y := graph.Conv(graph.Conv(variable("x", 1, 4, 2), first, graph.Node{}, graph.Window{}), second, graph.Node{}, graph.Window{})
	gradients, p := graph.Grad(graph.Sum(y), second, first), &ir.Program{}
	g.Layer = "buckets"
	for _, gradient := range gradients {
		flat := ir.Unwrap(graph.Reshape(gradient, -1))
		p.Outputs = append(p.Outputs, g.Add(ir.AllReduce, flat.Shape, ir.Attr{Bucket: true}, flat))
	}
	var order []ir.Op
	for _, n := range DataParallel(p, "").Nodes() {
		if n.Op == ir.AllReduce || n.Op == ir.ConvGradWeight {
			order = append(order, n.Op)
		}
	}
	if want := []ir.Op{ir.ConvGradWeight, ir.AllReduce, ir.ConvGradWeight, ir.AllReduce}; !slices.Equal(order, want) {
		t.Errorf("the order is %v, want %v", order, want)
	}
}
