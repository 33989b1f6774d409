package nn

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/trace"
)

// The shapes are those of the same layers in PyTorch.
func TestShapesOfResultsAndParameters(t *testing.T) {
	for want, apply := range map[string]func(Scope, graph.Node) graph.Node{
		"[2 4 5 6] weight[6 1 3 3] bias[6]": ConvND{Out: 6, Groups: 6, Size: []int{3}, Stride: []int{2}, Pad: []int{1}}.Apply,
		"[2 8 6 4] weight[4 3 1 5]":         ConvND{Out: 4, Groups: 2, Size: []int{1, 5}, NoBias: true}.Apply,
		"[2 18 12 9] weight[6 3 3 3] bias[9]": ConvTransposeND{
			Out: 9, Groups: 3, Size: []int{3}, Stride: []int{2, 1}, OutputPad: []int{1, 0},
		}.Apply,
		"[2 8 10 6]":                   InstanceNorm{}.Apply,
		"[2 8 10 6] weight[6] bias[6]": InstanceNorm{Affine: true}.Apply,
		"[2 8 10 6] weight[1]":         PReLU{}.Apply,
		"[2 8 10 6] weight[6]":         PReLU{Channels: true}.Apply,

		"conv: 6 channels in and 8 out do not make 4 equal groups": ConvND{Out: 8, Groups: 4, Size: []int{1}}.Apply,
		"conv: only a transposed convolution has output padding":   ConvND{Out: 8, Size: []int{1}, OutputPad: []int{1}}.Apply,
	} {
		var record trace.Trace
		var got strings.Builder
		err := ir.Catch(func() {
			x := ir.Wrap[graph.Node](record.Graph.Named(ir.Input, "x", 2, 8, 10, 6))
			fmt.Fprint(&got, apply(trace.Wrap[Scope](trace.Place{Trace: &record}), x).Shape())
			for _, v := range record.Variables {
				fmt.Fprint(&got, " ", v.Name, v.Shape)
			}
		})
		if err != nil {
			got.WriteString(err.Error())
		}
		if got.String() != want {
			t.Errorf("got %s, want %s", &got, want)
		}
	}
}
