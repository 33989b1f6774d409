package train

import (
	"fmt"
	"maps"
	"strings"

	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset/loader"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/internal/train/optim"
	"github.com/stipple-ml/stipple/internal/train/program"
	"github.com/stipple-ml/stipple/task"
)

// A Learner makes updates. An update accumulates gradients and new buffer values over the micro-batches of
// a batch, then takes one optimiser step if every one is finite.
type Learner struct {
	Engine    engine.Engine
	World     cluster.World
	Task      *task.Task
	Variables []*trace.Variable

	config *config.Config
	groups []config.Group
	saved  map[string]bool // the engine's variables that belong in a checkpoint
	losses []string        // the names of the loss metrics

	passes         program.Cache[*accumulation]
	optimiserSteps program.Cache[*optimiserStep]
	checks         program.Cache[*program.Program]
}

// The engine's variables that only live within an update, or that latch its failure.
const (
	gradientPrefix = "gradient/"
	pendingPrefix  = "pending/"
	countsVar      = "update/counts"
	lossVar        = "update/loss"
	haltedVar      = "update/halted"
)

// NewLearner finds the model's variables by tracing it on an example, and initialises them.
func NewLearner(e engine.Engine, w cluster.World, t *task.Task, c *config.Config, example loader.MicroBatch) (*Learner, error) {
	l := &Learner{Engine: e, World: w, Task: t, config: c, groups: c.Optim.Resolved(), saved: map[string]bool{}}
	b := &program.Builder{Task: t, Views: c.Data.Views}
	totals := task.Nodes{}
	b.Trains = func(string) bool { return true }
	err := ir.Catch(func() {
		p := b.Forward(example.Fields)
		for objective := range t.Objectives {
			b.Terms(p, objective, totals)
		}
	})
	if err != nil {
		return nil, err
	}
	l.Variables, l.losses = b.Variables, lossNames(totals)
	if err := l.checkPatterns(); err != nil {
		return nil, err
	}
	for _, v := range l.Variables { // one at a time, so that the host never holds them all
		if err := l.Restore(checkpoint.Tensors{v.Name: v.Initial(c.Seed)}); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// Restore sets weights, and any optimiser state and EMA weights among the tensors.
// A weight that comes without its EMA starts a new one.
func (l *Learner) Restore(tensors checkpoint.Tensors) error {
	tensors = maps.Clone(tensors)
	for name, value := range tensors.WithPrefix("") {
		if _, averaged := tensors[checkpoint.EMA+name]; !averaged {
			tensors[checkpoint.EMA+name] = value
		}
	}
	for name, value := range tensors {
		if strings.HasPrefix(name, checkpoint.Best) || strings.HasPrefix(name, checkpoint.EMA) && l.config.Train.EMA == 0 {
			continue
		}
		if err := l.Engine.Set(name, value); err != nil {
			return err
		}
		l.saved[name] = true
	}
	return nil
}

// Tensors returns the weights, EMA weights and optimiser state that pass a filter.
func (l *Learner) Tensors(keep func(name string) bool) (checkpoint.Tensors, error) {
	tensors := checkpoint.Tensors{}
	for name := range l.saved {
		if keep(name) {
			var err error
			tensors[name], err = l.Engine.Get(name)
			if err != nil {
				return nil, err
			}
		}
	}
	return tensors, nil
}

const scaleInput = "loss scale"

func (l *Learner) scalesLoss() bool { return l.config.Precision == "fp16" }

// skipsNonFinite reports whether training goes on past an update that is not finite. The next update then
// depends on knowing that.
func (l *Learner) skipsNonFinite() bool { return l.config.Train.NonFinite == "skip" || l.scalesLoss() }

// OptimState is the optimisers' state on the host.
type OptimState struct {
	Applied    int             `json:"applied"` // updates that were not skipped
	StepCounts map[string]int  `json:"cohorts"` // likewise, by subgroup
	Plateaus   []optim.Plateau `json:"plateaus"`
	Scale      LossScale       `json:"loss_scale"`
}

// An Update has been handed to the engine. Its results are ready after a Sync.
type Update struct {
	Batch  *loader.Batch
	Before config.Clock
	LRs    []float64 // by group

	from        loader.Position
	parts       []program.Feed
	stepOutputs program.Feed
	subgroups   []subgroup
	scaled      bool
	scalars     program.Feed // the clock and the loss scale
}

// Update starts an update, and counts it in state. If it turns out not to be finite it has changed nothing
// in the engine, and [Update.Revert] corrects state.
func (l *Learner) Update(batch *loader.Batch, now config.Clock, state *OptimState) (*Update, error) {
	u := &Update{Batch: batch, Before: now, scaled: l.scalesLoss(), scalars: program.Clock(now)}
	p := l.phaseAt(now)
	if u.scaled {
		u.scalars[scaleInput] = tensor.Tensor{Values: []float32{float32(state.Scale.value())}}
	}
	parts, last, err := l.accumulate(p, batch, u.scalars)
	if err != nil {
		return nil, err
	}
	u.parts = parts
	c, err := l.optimiserSteps.Get(fmt.Sprint(p), func() (*optimiserStep, error) { return l.buildOptimiserStep(p, last.changed) })
	if err != nil {
		return nil, err
	}
	u.subgroups = c.subgroups
	u.stepOutputs, err = c.Run(l.stepScalars(u, state), u.scalars)
	if err != nil {
		return nil, err
	}
	u.count(state, 1)
	return u, nil
}

// accumulate starts the forward and backward passes of a batch, which write only to scratch variables.
func (l *Learner) accumulate(p phase, batch *loader.Batch, scalars program.Feed) (parts []program.Feed, last *accumulation, err error) {
	for _, counting := range []bool{true, false} {
		for i, part := range batch.MicroBatches {
			role := passRole{counting: counting, dummy: part.Dummy, first: i == 0, last: i == len(batch.MicroBatches)-1}
			if role.counting && role.isOnly() {
				continue
			}
			last, err = l.accumulation(p, role, part)
			if err != nil {
				return nil, nil, err
			}
			results, err := last.Run(part.Fields, scalars, noSamples)
			if err != nil {
				return nil, nil, err
			}
			if !part.Dummy {
				parts = append(parts, results)
			}
		}
	}
	return parts, last, nil
}

// stepScalars works out the learning rates, bias corrections and EMA decay that an optimiser step takes.
func (l *Learner) stepScalars(u *Update, state *OptimState) program.Feed {
	state.Plateaus = append(state.Plateaus, make([]optim.Plateau, max(len(l.groups)-len(state.Plateaus), 0))...)
	for i, g := range l.groups {
		u.LRs = append(u.LRs, optim.LearningRate(g.Optimiser, u.Before, state.Applied, state.Plateaus[i]))
	}
	decay := l.config.Train.EMA
	if l.config.Train.EMAWarmup {
		decay = min(decay, float64(1+state.Applied)/float64(10+state.Applied))
	}
	values := []float32{float32(1 - decay)}
	for _, c := range u.subgroups {
		scalars := optim.Scalars(l.groups[c.group].Optimiser, u.LRs[c.group], state.StepCounts[c.name])
		values = append(values, scalars[:]...)
	}
	return program.Feed{stepScalarsInput: tensor.Tensor{Shape: []int{len(values)}, Values: values}}
}

func (u *Update) count(state *OptimState, n int) {
	if state.StepCounts == nil {
		state.StepCounts = map[string]int{}
	}
	state.Applied += n
	for _, c := range u.subgroups {
		state.StepCounts[c.name] += n
		if state.StepCounts[c.name] == 0 {
			delete(state.StepCounts, c.name)
		}
	}
}

// Revert takes an update that was not applied out of the step counts.
func (u *Update) Revert(state *OptimState) { u.count(state, -1) }

// Applied reports whether the update reached the weights.
func (u *Update) Applied() bool { return u.stepOutputs[appliedOutput].Values[0] != 0 }

// gradientNorm is over all parameters that learn, before clipping.
func (u *Update) gradientNorm() float64 { return float64(u.stepOutputs[normOutput].Values[0]) }

// Totals has the loss terms and tallies of this rank's shard.
func (u *Update) Totals() task.Totals {
	totals := task.Totals{}
	for _, results := range u.parts {
		totals.Add(program.Totals(results))
	}
	return totals
}
