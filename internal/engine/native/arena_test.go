package native

import (
	"errors"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/engine/lower"
	"github.com/stipple-ml/stipple/internal/ir"
)

func TestAPlanThatCannotFitIsRefusedAsItCompiles(t *testing.T) {
	const megabyte = 1 << 20
	g := &ir.Graph{}
	weight := ir.Wrap[graph.Node](g.Named(ir.Var, "weight", 2048, 2048)) // 16 MB, like each product
	cube := graph.MatMul(graph.MatMul(weight, weight), weight)
	p := &ir.Program{Outputs: []*ir.Node{ir.Unwrap(cube)}}
	if got := lower.PeakBytes(p); got != 16*megabyte {
		t.Errorf("the intermediate product takes %v bytes", got)
	}
	// The variable, both products, and the output's copy on the host.
	for memory, fits := range map[int64]bool{63 * megabyte: false, 80 * megabyte: true, 0: true} {
		e, err := New(Options{Threads: 1})
		if err != nil {
			t.Fatal(err)
		}
		e.memory = memory
		_, err = e.Compile(p)
		if fits != (err == nil) || !fits && (!errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), "predict.tile")) {
			t.Errorf("in %d MB: %v", memory/megabyte, err)
		}
		e.Close()
	}
}
