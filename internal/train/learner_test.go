package train

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset/loader"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

func TestOptimisersMatchPyTorch(t *testing.T) {
	fit := &task.Task{
		Inputs: []string{"target"},
		Forward: func(s nn.Scope, _ task.Nodes) task.Nodes {
			return task.Nodes{"y": graph.Mul(s.Param("weight", nn.Constant(0), 4, 3), s.Param("bias", nn.Constant(0), 3))}
		},
		Objectives: []task.Objective{{Loss: func(p task.Pass) []task.Term {
			residual := graph.Sub(p.Outputs["y"], p.Batch["target"])
			return []task.Term{{Sum: graph.Sum(graph.Mul(residual, residual))}}
		}}},
	}
	target := func(step int) data.Sample {
		return data.Sample{Fields: map[string]data.Field{"target": {Shape: []int{4, 3}, Values: golden.Noise(2+step, 12)}}}
	}
	for _, c := range golden.Cases[struct {
		Optim   string
		Tensors map[string][]float64
	}](t, "testdata/optimisers.json") {
		settings := testenv.Must(config.Parse("test", "{train: {ema: 0.8, ema_warmup: false}, optim: {lr: 0.05, schedule: constant, "+c.Optim+"}}"))
		l := testenv.Must(newLearner(t, cluster.World{}, fit, settings, target(0)))
		testenv.Check(l.Restore(checkpoint.Tensors{
			"weight": {Shape: []int{4, 3}, Values: golden.Noise(0, 12)}, "bias": {Shape: []int{3}, Values: golden.Noise(1, 3)},
		}))
		var state OptimState
		for step := range 12 {
			testenv.Must(l.Update(&loader.Batch{MicroBatches: []loader.MicroBatch{testenv.Must(loader.Stack(target(step)))}}, config.Clock{Step: step, Length: 12}, &state))
		}
		for name, want := range c.Tensors {
			golden.Close(t, c.Optim+": "+name, testenv.Must(l.Engine.Get(name)).Values, want, 1e-5)
		}
	}
}

func TestGradientAccumulationGivesTheSameUpdate(t *testing.T) {
	// 12 samples in batches of 7 end each epoch with a short one. SGD does not hide a wrong scale, as Adam would.
	run := func(parts int) *harness {
		r := &harness{task: regression(false), data: newSamples(12)}
		r.train(t, "train.batch=7", "optim.name=sgd", fmt.Sprint("train.accumulate=", parts))
		return r
	}
	whole := run(1)
	for _, parts := range []int{2, 3, 7} {
		split := run(parts)
		for name, want := range whole.saved.Tensors {
			golden.Close(t, name, split.saved.Tensors[name].Values, want.Values, 1e-5)
		}
		for _, metric := range []string{"loss", "loss_fit", "grad_norm", "epoch_loss"} {
			golden.Close(t, metric, split.column("train", metric), whole.column("train", metric), 1e-5)
		}
	}
}

func TestBatchNormStatisticsMoveOncePerMicroBatch(t *testing.T) {
	same := slices.Repeat(newSamples(1), 4)
	mean := func(settings ...string) []float32 {
		return (&harness{task: regression(true), data: same}).train(t, append(settings, "optim.lr=0")...)["body.norm.running_mean"].Values
	}
	golden.Close(t, "running mean", mean("train.steps=2", "train.accumulate=2"), mean("train.steps=4"), 1e-6)
}

func TestFrozenGroupsKeepWeightsAndStatistics(t *testing.T) {
	r := &harness{task: regression(true), data: newSamples(8)}
	groups := "optim.groups=[{params: [body], freeze: {until: 1epoch}}, {params: [head], name: sgd, freeze: {from: 4}}]"
	initial := (&harness{task: r.task, data: r.data}).train(t, "train.steps=1", "optim.lr=0", "optim.groups=[{params: [body], freeze: true}]")
	for i, want := range []string{"head", "body head", "body"} {
		after := r.train(t, groups, fmt.Sprint("train.steps=", 2*(i+1)))
		if got := changed(initial, after); got != want {
			t.Errorf("epoch %d changed %q, want %q", i+1, got, want)
		}
		initial = after
	}
	if got := r.saved.State.Optim.StepCounts["group 0, objectives 0"]; got != 4 {
		t.Errorf("Adam counts %d updates for a group that had 4", got)
	}
}

// minimax is adversarial, like a GAN: a wants a·b small and b, from step 2, wants it large.
func minimax() *task.Task {
	product := func(p task.Pass) graph.Node {
		return graph.Mul(p.Outputs["a"], p.Scope.In("b").Param("value", nn.Constant(3)))
	}
	one := func(p task.Pass) graph.Node { return p.Step.Scalar(1) }
	return &task.Task{
		Inputs: []string{"x"},
		Forward: func(s nn.Scope, _ task.Nodes) task.Nodes {
			return task.Nodes{"a": s.In("a").Param("value", nn.Constant(2))}
		},
		Objectives: []task.Objective{
			{Networks: []string{"a"}, Loss: func(p task.Pass) []task.Term {
				return []task.Term{{Sum: product(p), Count: one(p)}, {Name: "clock", Sum: graph.MulAdd(p.Step, p.Step.Scalar(100), p.Epoch), Count: one(p)}}
			}},
			{Name: "b", Networks: []string{"b"}, Start: 2, Loss: func(p task.Pass) []task.Term {
				return []task.Term{{Sum: graph.Neg(product(p)), Count: one(p)}}
			}},
		},
	}
}

func TestEachObjectiveUpdatesOnlyItsOwnNetworks(t *testing.T) {
	r := &harness{task: minimax(), data: newSamples(8)}
	got := r.train(t, "train.steps=4", "optim={name: sgd, momentum: 0, lr: 0.1, schedule: constant, groups: [{params: [b], lr: 1}]}")
	// a: 2 → 1.7 → 1.4 → 1.1 → 0.66, and b: 3 → 3 → 3 → 4.4 → 5.5.
	golden.Close(t, "a and b", append(got["a.value"].Values, got["b.value"].Values...), []float64{0.66, 5.5}, 1e-6)
	golden.Close(t, "b's loss", r.column("train", "loss_b"), []float64{-4.2, -4.84}, 1e-6)
	golden.Close(t, "step and epoch", r.column("train", "loss_clock"), []float64{0, 100.5, 201, 301.5}, 0)
	golden.Close(t, "b's rate", r.column("train", "lr/b"), []float64{1, 1, 1, 1}, 0)
}

func TestObjectivesAreClippedSeparately(t *testing.T) {
	r := &harness{task: minimax(), data: newSamples(8)}
	got := r.train(t, "train.steps=3", "optim={name: sgd, momentum: 0, lr: 1, schedule: constant, clip_norm: 0.25}")
	golden.Close(t, "a and b", append(got["a.value"].Values, got["b.value"].Values...), []float64{1.25, 3.25}, 1e-5)
}

func TestABatchWithNoValidPixelIsFine(t *testing.T) {
	r := &harness{task: regression(true), data: newSamples(4)}
	for _, s := range r.data {
		clear(s.Fields["mask"].Values)
		s.Fields["y"].Values[0] = float32(math.Inf(1))
	}
	r.train(t, "train.accumulate=2")
	if fit := r.column("train", "loss_fit"); !math.IsNaN(fit[0]) || !slices.Equal(r.column("train", "loss"), r.column("train", "loss_size")) {
		t.Errorf("a term with no pixels gave %v", fit)
	}
}

func TestMistakesInATaskAreErrors(t *testing.T) {
	for want, loss := range map[string]func(task.Pass) []task.Term{
		"depends on the model": func(p task.Pass) []task.Term {
			return []task.Term{{Sum: graph.Sum(p.Outputs["y"]), Count: graph.Sum(p.Outputs["y"])}}
		},
		"must be single numbers": func(p task.Pass) []task.Term { return []task.Term{{Sum: p.Outputs["y"]}} },
		"layer head: head.weight is used with shape [1 5 1 1] and with shape [1 2 1 1]": func(p task.Pass) []task.Term {
			return []task.Term{{Sum: graph.Sum(nn.Conv{Out: 1, Size: 1}.Apply(p.Scope.In("head"), p.Batch["x"]))}}
		},
	} {
		r := &harness{task: regression(false), data: newSamples(4)}
		r.task.Objectives[0].Loss = loss
		if err := r.try(t); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestFreezingALayersParametersFreezesItsStatistics(t *testing.T) {
	got := (&harness{task: regression(true), data: newSamples(8)}).train(t, "optim.freeze=true", `optim.groups=[{params: [head], freeze: false}, {params: ["*.weight", "*.bias"]}]`)
	golden.Close(t, "running mean", got["body.norm.running_mean"].Values, make([]float64, 5), 0)
}

func TestGroupsThatWouldDoNothingAreRefused(t *testing.T) {
	for setting, want := range map[string]string{
		"optim.groups=[{params: [1d]}]":                          "matches no parameter",
		`optim.groups=[{params: ["*.running_mean"]}]`:            "matches no parameter",
		"optim.groups=[{params: [body]}, {params: [body.conv]}]": "optim.groups.1 gets no parameter",
		"optim.freeze.from=2epochs":                              "freezes every parameter at step 4",
	} {
		r := &harness{task: regression(true), data: newSamples(8)}
		if err := r.try(t, setting); err == nil || !strings.Contains(err.Error(), want) || r.saved != nil {
			t.Errorf("%s gave %v", setting, err)
		}
	}
}
