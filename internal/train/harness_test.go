package train

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset/loader"
	"github.com/stipple-ml/stipple/internal/engine/native"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

type samples []data.Sample

func (s samples) Len() int                          { return len(s) }
func (s samples) Sample(i int) (data.Sample, error) { return s[i], nil }

// newSamples makes inputs x, targets y, and masks that keep very different numbers of pixels.
func newSamples(n int) (all samples) {
	for i := range n {
		mask := make([]float32, 16)
		copy(mask, slices.Repeat([]float32{1}, 1+i*7%16))
		all = append(all, data.Sample{ID: fmt.Sprint("sample", i), Fields: map[string]data.Field{
			"x":    {Shape: []int{4, 4, 2}, Values: golden.Noise(i, 32)},
			"y":    {Shape: []int{4, 4, 1}, Values: golden.Noise(100+i, 16)},
			"mask": {Shape: []int{4, 4, 1}, Values: mask},
		}})
	}
	return all
}

// regression is a small task with a masked loss and a loss per sample.
func regression(normalise bool) *task.Task {
	return &task.Task{
		Inputs: []string{"x"},
		Forward: func(s nn.Scope, in task.Nodes) task.Nodes {
			x := nn.Conv{Out: 5, Size: 3, Pad: 1}.Apply(s.In("body").In("conv"), in["x"])
			if normalise {
				x = nn.BatchNorm{}.Apply(s.In("body").In("norm"), x)
			}
			x = nn.Dropout{Rate: 0.3}.Apply(s.In("body").In("dropout"), graph.ReLU(x))
			return task.Nodes{"y": nn.Conv{Out: 1, Size: 1}.Apply(s.In("head"), x)}
		},
		Objectives: []task.Objective{{Loss: func(p task.Pass) []task.Term {
			y, mask := p.Outputs["y"], p.Batch["mask"]
			residual := graph.Where(mask, graph.Sub(y, p.Batch["y"]), y.Scalar(0))
			return []task.Term{{Name: "fit", Sum: graph.Sum(graph.Mul(residual, residual)), Count: graph.Sum(mask)}, {Name: "size", Sum: graph.Scale(graph.Sum(graph.Abs(y)), 0.01)}}
		}}},
	}
}

// A harness runs the loop in memory.
type harness struct {
	world     cluster.World
	task      *task.Task
	data      samples
	val       []Set
	callbacks []task.Callback
	diagnosis *Diagnosis

	saved   *Snapshot
	records []task.Record
	logged  string
	outcome Outcome
}

func (r *harness) Save(s *Snapshot) error {
	r.saved = &Snapshot{Tensors: s.Tensors}
	return json.Unmarshal(testenv.Must(json.Marshal(s.State)), &r.saved.State)
}
func (r *harness) BackUpModel() error                 { return nil }
func (r *harness) Samples(string, int) (Table, error) { return nopRecorder{}, nil }
func (r *harness) Validated(int) error                { return nil }
func (r *harness) Logf(format string, args ...any)    { r.logged += fmt.Sprintf(format+"\n", args...) }
func (r *harness) ShowProgress(config.Clock, float64) {}
func (r *harness) Write(record task.Record) error {
	r.records = append(r.records, record)
	return nil
}

const baseConfig = "{train: {steps: 6, batch: 4}, optim: {lr: 0.05, schedule: constant}, log: {every: 1}, validate: {every: 2}}"

func newLearner(t *testing.T, w cluster.World, kind *task.Task, c *config.Config, example data.Sample) (*Learner, error) {
	options := native.Options{}
	if w.Distributed() {
		options.Reducer = w
	}
	e := testenv.Must(native.New(options))
	t.Cleanup(e.Close)
	return NewLearner(e, w, kind, c, testenv.Must(loader.Stack(example)))
}

// try trains, from the harness's last snapshot if it has one.
func (r *harness) try(t *testing.T, settings ...string) error {
	c, n := testenv.Must(config.Parse("test", baseConfig, settings...)), len(r.data)
	learner, err := newLearner(t, r.world, r.task, c, r.data[0])
	if err != nil {
		return err
	}
	sampler := testenv.Must(loader.NewSampler(c, slices.Repeat([]int{1}, n), slices.Repeat([]float64{1}, n)))
	loop, err := New(Run{
		Config: c, Learner: learner, Loader: &loader.Loader{Sampler: sampler, Data: r.data, Accumulate: c.Train.Accumulate, World: r.world},
		Validation: r.val, Resume: r.saved, Recorder: r, Sinks: []task.Sink{r}, Callbacks: r.callbacks, Diagnosis: r.diagnosis,
	})
	if err == nil {
		r.outcome, err = loop.Train(context.Background())
	}
	return err
}

func (r *harness) train(t *testing.T, settings ...string) checkpoint.Tensors {
	t.Helper()
	if err := r.try(t, settings...); err != nil {
		t.Fatal(err)
	}
	return r.saved.Tensors
}

// column lists one metric of one split, in order.
func (r *harness) column(split, metric string) (values []float64) {
	for _, record := range r.records {
		if value, ok := record.Figures[metric]; ok && record.Split == split {
			values = append(values, value)
		}
	}
	return values
}

// changed lists the first parts of the names of the weights that differ.
func changed(a, b checkpoint.Tensors) string {
	var parts []string
	for name, value := range a.WithPrefix("") {
		if !slices.Equal(value.Values, b[name].Values) {
			parts = append(parts, strings.Split(name, ".")[0])
		}
	}
	slices.Sort(parts)
	return strings.Join(slices.Compact(parts), " ")
}

type callback func(task.Event) error

func (c callback) Notify(e task.Event) error { return c(e) }
