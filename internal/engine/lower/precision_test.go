package lower

import (
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
)

func TestWhatIsNarrow(t *testing.T) {
	var g ir.Graph
	variable := func(name string, shape ...int) graph.Node {
		return ir.Wrap[graph.Node](g.Named(ir.Var, name, shape...))
	}
	x := graph.Conv(variable("x", 2, 4, 2), variable("weights", 2, 2, 1), graph.Node{}, graph.Window{})
	norm := g.Add(ir.BatchNorm, x.Shape(), ir.Attr{Sync: true}, ir.Unwrap(x), ir.Unwrap(variable("scale", 2)), ir.Unwrap(variable("shift", 2)))
	y := graph.MaxPool(graph.ReLU(ir.Wrap[graph.Node](g.Add(ir.Pick, x.Shape(), ir.Attr{}, norm))), 2, graph.Window{})
	g.Layer = "loss"
	blurred := graph.Conv(graph.MulAdd(y, variable("scale", 2), y), y.Const([]float32{1, 1}, 1, 2, 1), graph.Node{}, graph.Window{})

	p := &ir.Program{Outputs: []*ir.Node{ir.Unwrap(graph.Sum(blurred))}}
	for _, n := range MixedPrecision(DataParallel(p, ""), ir.BFloat16).Nodes() {
		narrow := n.Layer == "" && (n.Op == ir.Conv || n.Op == ir.MaxPool)
		if wide := n.Layer == "loss" || n.Op == ir.AllReduce || n.Op == ir.Var; narrow && n.Type == ir.Float32 || wide && n.Type != ir.Float32 {
			t.Errorf("%s has type %d", n, n.Type)
		}
	}
}
