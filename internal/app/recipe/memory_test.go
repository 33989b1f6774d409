package recipe

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/internal/train/program"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

const megabyte = 1 << 20

func segmenting(overrides string) *Recipe {
	const yaml = "{task: segment, model: {widths: [8]}, data: {channels: 1024, classes: 2, crop: 16}, train: {batch: 8}}"
	return Must(New(config.Parse("test", yaml, strings.Fields(overrides)...)))
}

// layers chains linear layers of 4 MB, each of which takes 1 MB for a sample of 16×16. Its loss has one more.
func layers(count int) *task.Task {
	linear := func(s nn.Scope, x graph.Node) graph.Node {
		return graph.MatMul(x, s.Param("weight", nn.Constant(0), 1024, 1024))
	}
	return &task.Task{
		Inputs: []string{"x"},
		Forward: func(s nn.Scope, inputs task.Nodes) task.Nodes {
			x := graph.Reshape(inputs["x"], -1, 1024)
			for i := range count {
				x = linear(s.In(strconv.Itoa(i)), x)
			}
			return task.Nodes{"y": x}
		},
		Objectives: []task.Objective{{Loss: func(p task.Pass) []task.Term {
			return []task.Term{{Name: "judged", Sum: graph.Sum(linear(p.Scope.In("judge"), p.Outputs["y"]))}}
		}}},
	}
}

func TestTrainingIsRefusedExactlyWhenItsPartsDoNotFit(t *testing.T) {
	sample := program.Feed{"x": tensor.Tensor{Shape: []int{1, 16, 16, 1024}}}
	for _, c := range []struct {
		overrides string
		example   program.Feed
		budget    Budget
		megabytes int64
		want      string
	}{
		{"", nil, Budget{Ranks: 1}, 72, "training (weights 12 MB, gradients 12 MB, optimiser state 24 MB, activations 24 MB) " +
			"needs at least 72 MB of memory, and there is 72 MB: lower the model's size (model.widths)"},
		{"", sample, Budget{Ranks: 1}, 96, "weights 16 MB"},
		{"", nil, Budget{Ranks: 4}, 54, "activations 6 MB"},
		{"train.ema=0.9", nil, Budget{Ranks: 1, Checkpoints: true}, 132, "EMA 12 MB, a checkpoint's copy 48 MB"},
		{"optim.name=sgd", nil, Budget{Ranks: 1}, 60, "optimiser state 12 MB"},
		{"optim.name=sgd optim.momentum=0", nil, Budget{Ranks: 1}, 48, "gradients 12 MB, activations"},
		{"optim.name=rmsprop optim.centered=true optim.momentum=0.5", nil, Budget{Ranks: 1}, 84, "optimiser state 36 MB"},
		{"optim.groups=[{params:['0'],freeze:true}]", nil, Budget{Ranks: 1}, 52, "gradients 8 MB, optimiser state 16 MB, activations 16 MB"},
		{"train.accumulate=3", nil, Budget{Ranks: 1}, 57, "activations 9 MB"},
		{"train.recompute=true", nil, Budget{Ranks: 1}, 56, "activations 8 MB"},
		{"precision=bf16", nil, Budget{Ranks: 1}, 60, "activations 12 MB"},
		{"data.crop=64", nil, Budget{Ranks: 1}, 432, "raise train.accumulate, lower data.crop or the model's size (model.widths), or set train.recompute"},
	} {
		r := segmenting(c.overrides)
		c.budget.Bytes = c.megabytes * megabyte
		if err := r.CheckTrainingMemory(layers(3), c.example, c.budget); err != nil {
			t.Errorf("%s: %v", c.overrides, err)
		}
		c.budget.Bytes--
		if err := r.CheckTrainingMemory(layers(3), c.example, c.budget); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v, want %s", c.overrides, err, c.want)
		}
	}
}

func TestATraceThatCouldNeverRunIsCutShort(t *testing.T) {
	if _, _, err := segmenting("").Trace(layers(1<<40), false); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), "fewer layers") {
		t.Error(err)
	}
	err := ir.Catch(func() { new(program.Builder).Input("overflowing", 1<<32, 1<<32) })
	if err == nil || !strings.Contains(err.Error(), "no memory holds") {
		t.Error(err)
	}
}

func TestTheDefaultCacheShrinksWithTheMemory(t *testing.T) {
	for _, c := range []struct {
		overrides       string
		megabytes, want int
	}{{"", 2048, 256}, {"", 65536, 2048}, {"", 0, 2048}, {"data.cache_mb=1000", 2048, 1000}} {
		if got := segmenting(c.overrides).CacheMB(int64(c.megabytes) * megabyte); got != c.want {
			t.Errorf("%+v: %d MB", c, got)
		}
	}
}
