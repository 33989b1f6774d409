package segment

import (
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine/native"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/internal/train/program"
	"github.com/stipple-ml/stipple/task"
)

func TestPixelWeights(t *testing.T) {
	if got := medianFrequency([]int{100, 0, 10, 5}); !slices.Equal(got, []float64{0.1, 1, 1, 2}) {
		t.Error(got)
	}
	e := testenv.Must(native.New(native.Options{Threads: 1}))
	defer e.Close()
	row := func(values ...float32) tensor.Tensor { return tensor.Tensor{Shape: []int{1, 1, 6, 1}, Values: values} }
	feed, b := program.Feed{labels: row(0, 0, 0, 1, 1, data.Ignore), "weights": row(3, 1, 1, 1, 1, 1)}, &program.Builder{}
	p, s := b.Begin(feed), &lossSettings{ClassWeights: []float64{0.5, 4}, Edge: 2}
	weights := graph.Sum(s.weigh(p, graph.OneHot(graph.Reshape(p.Batch[labels], -1, 1), 2), 2), 1)
	got := testenv.Must(testenv.Must(program.Compile(e, program.Mode{}, task.Nodes{"w": weights}, nil)).Run(feed))
	testenv.Check(e.Sync())
	golden.Close(t, "weights", got["w"].Values, []float32{1.5, 0.5, 2.5, 6, 4, 0}, 0)
}
