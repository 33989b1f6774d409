package nets

import (
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/native"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/internal/testutil/parity"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// The golden file comes from reference/golden/recurrent.py.
func TestRecurrentMatchesPyTorch(t *testing.T) {
	for _, c := range []struct {
		name        string
		reach, axes int
	}{{"stereo", 3, 1}, {"flow", 2, 2}, {"started", 1, 1}} {
		build := func(s nn.Scope) task.Nodes {
			first, second := parity.Between(s, "first", 0, 1, 2, 13, 22, 3), parity.Between(s, "second", 0, 1, 2, 13, 22, 3)
			var start graph.Node
			if c.name == "started" {
				start = parity.Between(s, "start", 2, 6, 2, 13, 22, c.axes)
			}
			network := Recurrent{Width: 6, Hidden: 8, Levels: 2, Reach: c.reach, Updates: 2}
			match := network.Apply(s, first, second, start, c.axes)
			if got, want := len(match.Intermediate), len(network.Supervision()); got != want {
				t.Errorf("there are %d earlier estimates, but %d are described", got, want)
			}
			results := parity.Numbered(match.Intermediate)
			results["field"], results["uncertainty"] = match.Field, match.Uncertainty
			return results
		}
		parity.Check(t, "testdata/recurrent.safetensors", c.name, 1e-4, softened(parity.Network{Build: build, Training: true}))
	}
}

func TestProposalsFindAnObjectThatMovedFar(t *testing.T) {
	const height, width, channels = 16, 30, 16
	for axes, moved := range map[int][2]int{1: {11, 0}, 2: {11, -3}} {
		a := golden.Noise(1, height*width*channels)
		b, object := slices.Clone(a), golden.Noise(2, 7*7*channels)
		for y := range 7 {
			row := object[y*7*channels:][:7*channels]
			copy(a[((5+y)*width+3)*channels:], row)
			copy(b[((5+y+moved[1])*width+3+moved[0])*channels:], row)
		}
		var g ir.Graph
		zero := g.Named(ir.Input, "shift", 1, height, width, axes)
		features := func(values []float32) graph.Node {
			return l2Normalise(ir.Wrap[graph.Node](zero).Const(values, 1, height, width, channels))
		}
		e := Must(native.New(native.Options{}))
		defer e.Close()
		p := &ir.Program{Inputs: []*ir.Node{zero}, Outputs: []*ir.Node{ir.Unwrap(propose(features(a), features(b), ir.Wrap[graph.Node](zero), 12))}}
		got := Must(engine.RunOnce(e, p, make([]float32, height*width*axes)))[0]
		centre, background := got[(8*width+6)*axes:][:axes], got[(8*width+26)*axes:][:axes]
		if !slices.Equal(centre, []float32{float32(moved[0]), float32(moved[1])}[:axes]) || !slices.Equal(background, make([]float32, axes)) {
			t.Errorf("the object moves by %v and the background by %v, want %v and nothing", centre, background, moved[:axes])
		}
	}
}
