package parity

import (
	"testing"

	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/native"
	"github.com/stipple-ml/stipple/internal/engine/torch"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/internal/train/program"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// A Network is graph code under test.
type Network struct {
	Build    func(s nn.Scope) task.Nodes
	Training bool
	// Weights replace the [Seeded] values of the variables that they name.
	Weights map[string]tensor.Tensor
	// FirstSample is where the batch begins within a larger one, for its random numbers.
	FirstSample int
}

// Trace returns the network's results and variables, or its mistake.
func (n Network) Trace() (results task.Nodes, variables []*trace.Variable, err error) {
	record := &trace.Trace{Trains: func(string) bool { return n.Training }}
	err = ir.Catch(func() { results = n.Build(trace.Wrap[nn.Scope](trace.Place{Trace: record})) })
	return results, record.Variables, err
}

// Parameters counts what the network learns.
func (n Network) Parameters(t *testing.T) (count int) {
	t.Helper()
	_, variables, err := n.Trace()
	if err != nil {
		t.Fatal(err)
	}
	for _, v := range variables {
		if !v.Buffer && !isInput(v) {
			count += ir.Size(v.Shape)
		}
	}
	return count
}

// Run computes the network's results.
func (n Network) Run(t *testing.T, e engine.Engine) program.Feed {
	t.Helper()
	results, variables, err := n.Trace()
	if err != nil {
		t.Fatal(err)
	}
	for _, v := range variables {
		value, given := n.Weights[v.Name]
		if !given {
			value = Seeded(v)
		}
		testenv.Check(e.Set(v.Name, value))
	}
	compiled := testenv.Must(program.Compile(e, program.Mode{DataParallel: true}, results, nil))
	defer compiled.Close()
	keys := program.Feed{}
	for _, input := range compiled.Inputs { // only the keys of random numbers
		values := make([]float32, ir.Size(input.Shape))
		for i := range values {
			values[i] = float32(2*n.FirstSample + i)
		}
		keys[input.Name] = tensor.Tensor{Shape: input.Shape, Values: values}
	}
	values := testenv.Must(compiled.Run(keys))
	testenv.Check(e.Sync())
	return values
}

// DataParallel runs each network as one worker, on the native engine.
func DataParallel(t *testing.T, networks ...Network) []program.Feed {
	results := make([]program.Feed, len(networks))
	cluster.InProcess(len(networks), func(w cluster.World) {
		e := testenv.Must(native.New(native.Options{Threads: 1, Reducer: w.Transport}))
		defer e.Close()
		results[w.Rank] = networks[w.Rank].Run(t, e)
	})
	return results
}

// Native returns an engine that lasts as long as the test.
func Native(t *testing.T) engine.Engine {
	e := testenv.Must(native.New(native.Options{}))
	t.Cleanup(e.Close)
	return e
}

// OnEachEngine runs a test on the native engine, and on libtorch where there is one.
func OnEachEngine(t *testing.T, test func(*testing.T, engine.Engine)) {
	t.Run("native", func(t *testing.T) { test(t, Native(t)) })
	t.Run("torch", func(t *testing.T) {
		library, err := torch.Load("")
		if err != nil {
			testenv.Lacks(t, "%v", err)
		}
		options := torch.Options{GPU: torch.CPU}
		if testenv.Device() == "cuda" {
			options.GPU, options.Fusion, options.Warn = 0, true, func(message string) { t.Error(message) }
		}
		e := testenv.Must(torch.New(library, options))
		defer e.Close()
		test(t, e)
	})
}
