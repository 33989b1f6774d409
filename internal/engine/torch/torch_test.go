package torch_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/conformance"
	"github.com/stipple-ml/stipple/internal/engine/torch"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/testutil/hostcc"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// open uses the first GPU if STIPPLE_TEST_DEVICE is cuda.
func open(t *testing.T, o torch.Options) *torch.Engine {
	l, err := torch.Load("")
	if err != nil {
		testenv.Lacks(t, "%v", err)
	}
	o.GPU = torch.CPU
	if testenv.Device() == "cuda" {
		o.GPU = 0
	}
	e, err := torch.New(l, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return e
}

func TestConformance(t *testing.T) {
	t.Log(open(t, torch.Options{}))
	conformance.Run(t, func(t *testing.T, r engine.Reducer) engine.Engine { return open(t, torch.Options{Reducer: r}) })
}

// Without a GPU, the generated kernels are built for the host.
func TestConformanceFused(t *testing.T) {
	conformance.Run(t, func(t *testing.T, r engine.Reducer) engine.Engine {
		o := torch.Options{Reducer: r, Fusion: true, Graphs: true, Warn: func(message string) { t.Error(message) }}
		if testenv.Device() != "cuda" {
			o.Compiler = hostcc.New(t)
			return open(t, o)
		}
		return replaying{open(t, o)}
	})
}

// A replaying engine first runs a program on zeros, so that the run that is checked is a graph's replay.
type replaying struct{ *torch.Engine }

func (e replaying) Compile(p *ir.Program) (engine.Plan, error) {
	plan, err := e.Engine.Compile(p)
	if err != nil || len(p.Updates) > 0 || slices.ContainsFunc(p.Nodes(), func(n *ir.Node) bool { return n.Op == ir.AllReduce }) {
		return plan, err
	}
	zeros := engine.Outputs(&ir.Program{Outputs: p.Inputs})
	return plan, errors.Join(plan.Run(zeros, engine.Outputs(p)), plan.Run(zeros, engine.Outputs(p)))
}

func TestExceptionsBecomeErrors(t *testing.T) {
	e := open(t, torch.Options{})
	g := ir.Graph{Layer: "head"}
	x := g.Named(ir.Var, "x", 2, 3)
	_, err := engine.RunOnce(e, &ir.Program{Outputs: []*ir.Node{g.Add(ir.Reshape, []int{7}, ir.Attr{}, x)}})
	if err == nil || !strings.Contains(err.Error(), "reshape in head: reshape failed") {
		t.Error(err)
	}
	testenv.Must(engine.RunOnce(e, &ir.Program{Outputs: []*ir.Node{x}}))
}
