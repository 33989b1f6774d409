package train

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/dataset/loader"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/internal/train/program"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// A passRole is a pass's place in gradient accumulation. Each [loader.Part] is a micro-batch, and several
// are gone through twice: first only to add up the loss terms' counts, which needs no model.
type passRole struct {
	counting, dummy bool
	first, last     bool
}

func (r passRole) isOnly() bool { return r.first && r.last }

func (l *Learner) mode(role passRole) program.Mode {
	mode := program.Mode{Precision: l.config.Precision, DataParallel: l.World.Distributed(), Recompute: l.config.Train.Recompute}
	if role.dummy {
		mode.HasSamples = hasSamplesInput
	}
	return mode
}

// An accumulation is the program of one micro-batch: forward, loss and backward.
type accumulation struct {
	*program.Program
	changed []string // buffers
}

func (l *Learner) accumulation(p phase, role passRole, part loader.MicroBatch) (*accumulation, error) {
	return l.passes.Get(fmt.Sprint(p, role)+program.Signature(part.Fields), func() (*accumulation, error) {
		t := l.traceAccumulation(p, role, part)
		compiled, err := program.Compile(l.Engine, l.mode(role), t.totals, t.updates)
		return &accumulation{compiled, t.changed}, err
	})
}

// FLOPs counts the convolutions of this rank's shard of a batch.
func (l *Learner) FLOPs(u *Update) (total float64, err error) {
	for _, part := range u.Batch.MicroBatches {
		a, err := l.accumulation(l.phaseAt(u.Before), passRole{first: true, last: true}, part)
		if err != nil {
			return 0, err
		}
		if !part.Dummy {
			total += a.FLOPs()
		}
	}
	return total, nil
}

type tracedPass struct {
	*program.Builder
	role            passRole
	totals, updates task.Nodes
	changed         []string
}

// add sums a value into one of the update's variables.
func (t *tracedPass) add(name string, value graph.Node) {
	if !t.role.first {
		value = graph.Add(t.Var(name, value.Shape()...), value)
	}
	t.updates[name] = value
}

func (l *Learner) traceAccumulation(p phase, role passRole, part loader.MicroBatch) *tracedPass {
	t := &tracedPass{
		Builder: &program.Builder{Task: l.Task, Views: l.config.Data.Views}, role: role, totals: task.Nodes{}, updates: task.Nodes{},
	}
	if !role.first {
		// Buffers, such as running statistics, carry on from the previous micro-batch.
		first := l.traceAccumulation(p, passRole{first: true, last: true}, part)
		t.Storage = func(v *trace.Variable) string {
			if slices.Contains(first.changed, v.Name) {
				return pendingPrefix + v.Name
			}
			return v.Name
		}
	}
	for _, active := range p.active {
		t.Waiting = append(t.Waiting, !active)
	}
	t.Trains = func(path string) bool { return l.inTraining(p, path) }
	t.SyncBatchNorm = l.config.Train.SyncBN && l.World.Distributed()
	forward := t.Forward(part.Fields)

	terms := make([][]task.Term, len(p.active))
	var counts []graph.Node
	for i, active := range p.active {
		if active {
			terms[i] = t.Terms(forward, i, t.totals)
		}
		for _, term := range terms[i] {
			if slices.ContainsFunc(ir.Needed(ir.Unwrap(term.Count)), func(n *ir.Node) bool { return n.Op == ir.Var }) {
				t.Graph.Fail("the count of term %q depends on the model, but may depend only on the batch", term.Name)
			}
			counts = append(counts, term.Count)
		}
	}
	if len(counts) == 0 {
		t.Graph.Fail("no objective has a term at this step: give one a Start of 0")
	}
	// A variable keeps its shape, and an objective that starts brings more terms.
	globalCounts := graph.AllReduce(program.Vector(counts...))
	countsName := countsVar + strconv.Itoa(len(counts))
	if role.counting {
		t.add(countsName, globalCounts)
		t.totals = nil
		return t
	}
	if !role.isOnly() {
		globalCounts = t.Var(countsName, len(counts))
	}
	for _, m := range score.Tallied(l.Task.Metrics) {
		t.Graph.Layer = "metrics"
		maps.Copy(t.totals, m.Tally(forward))
	}
	for _, v := range t.Variables {
		if v.Changed {
			t.changed, t.updates[pendingPrefix+v.Name] = append(t.changed, v.Name), ir.Wrap[graph.Node](v.Node)
		}
	}
	names := l.addGradients(t, p, terms, globalCounts)
	if l.World.Distributed() {
		t.allReduceBuffers()
		if role.last {
			t.allReduceGradients(names)
		}
	}
	return t
}

// addGradients takes each objective's gradient for its own parameters only. It
// returns the variables that it adds to, in the order of the model.
func (l *Learner) addGradients(t *tracedPass, p phase, terms [][]task.Term, counts graph.Node) []string {
	gradients, zero := task.Nodes{}, counts.Scalar(0)
	var losses []graph.Node
	next := 0
	for i, objective := range l.Task.Objectives {
		t.Graph.Layer = "loss"
		loss := zero
		for _, term := range terms[i] {
			count := program.Element(counts, next)
			next++
			loss = graph.MulAdd(term.Sum, graph.Where(count, graph.Div(count.Scalar(1), count), zero), loss)
		}
		losses = append(losses, loss)
		if l.scalesLoss() {
			loss = graph.Mul(loss, t.Input(scaleInput))
		}

		var names []string
		var params []graph.Node
		for _, v := range l.Variables {
			if p.active[i] && !v.Buffer && optimises(objective, v.Name) && l.trains(p, v.Name) {
				names, params = append(names, v.Name), append(params, t.Var(v.Name, v.Shape...))
			}
		}
		for j, g := range graph.Grad(loss, params...) {
			if earlier := gradients[names[j]]; earlier.Present() {
				g = graph.Add(earlier, g)
			}
			gradients[names[j]] = g
		}
	}
	t.Graph.Layer = gradientsLayer
	t.add(lossVar, t.zeroIfDummy(graph.Sum(program.Vector(losses...))))
	added := []string{lossVar}
	for _, v := range l.Variables {
		if g := gradients[v.Name]; g.Present() {
			added = append(added, gradientPrefix+v.Name)
			t.add(gradientPrefix+v.Name, t.zeroIfDummy(g))
		}
	}
	return added
}

const gradientsLayer = "the sum of gradients"

// lossNames lists the metrics that some terms give.
func lossNames(terms task.Nodes) []string {
	totals := task.Totals{}
	for key := range terms {
		totals[key] = []float64{0, 1}
	}
	return slices.Sorted(maps.Keys(score.Losses(totals)))
}
