package train

import (
	"fmt"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/internal/train/optim"
	"github.com/stipple-ml/stipple/internal/train/program"
	"github.com/stipple-ml/stipple/task"
)

const (
	ratesInput    = "rates" // the EMA's share, then [optim.ScalarCount] for each cohort
	appliedOutput = "applied"
	forwardOutput = "forward" // whether the loss and the buffers were finite
	normOutput    = "gradient norm"
)

// A commit is the program that ends an update.
type commit struct {
	*program.Program
	cohorts []cohort
}

// A cohort is the parameters of one group that the same objectives update. They
// have had the same number of updates, which Adam's bias correction needs.
type cohort struct {
	name   string
	group  int
	player string // the objectives; gradients are clipped together within one
	params []*trace.Variable
}

func (l *Learner) cohortsIn(p phase) (cohorts []cohort) {
	for _, v := range l.Variables {
		if v.Buffer || !l.trains(p, v.Name) {
			continue
		}
		c := cohort{group: optim.GroupOf(l.groups, v.Name)}
		for i, o := range l.Task.Objectives {
			if reaches(o, v.Name) {
				c.player += fmt.Sprint(" ", i)
			}
		}
		c.name = fmt.Sprintf("group %d, objectives%s", c.group, c.player)
		at := slices.IndexFunc(cohorts, func(other cohort) bool { return other.name == c.name })
		if at < 0 {
			at, cohorts = len(cohorts), append(cohorts, c)
		}
		cohorts[at].params = append(cohorts[at].params, v)
	}
	return cohorts
}

func (l *Learner) buildCommit(p phase, changed []string) (*commit, error) {
	b, c := &program.Builder{}, &commit{cohorts: l.cohortsIn(p)}
	if len(c.cohorts) == 0 {
		return nil, l.config.Errorf("optim", "freezes every parameter, so there is nothing to train")
	}
	rates := b.Input(ratesInput, 1+len(c.cohorts)*optim.ScalarCount)
	gradients, squares := l.clippedGradients(b, c.cohorts)

	buffers := task.Nodes{}
	checked := []graph.Node{b.Var(lossVar)}
	for _, v := range l.Variables {
		if slices.Contains(changed, v.Name) {
			buffers[v.Name] = b.Var(pendingPrefix+v.Name, v.Shape...)
			checked = append(checked, buffers[v.Name])
		}
	}
	finite := func(x graph.Node) graph.Node { return graph.Less(graph.ReduceMax(graph.Abs(x)), x.Scalar(math.Inf(1))) }
	forward := finite(program.Vector(checked...))
	applied := graph.Mul(forward, finite(squares))
	updates := task.Nodes{}
	if !l.mayGoOn() {
		// The host hears of a failure some updates later. Those must not be applied either.
		applied = graph.Where(b.Var(haltedVar), rates.Scalar(0), applied)
		updates[haltedVar] = graph.Equal(applied, rates.Scalar(0))
	}
	set := func(name string, value graph.Node) {
		updates[name] = graph.Where(applied, value, b.Var(name, value.Shape()...))
		l.saved[name] = true
	}

	for i, cohort := range c.cohorts {
		var params []*optim.Param
		for _, v := range cohort.params {
			key := func(state string) string {
				if state == "" {
					return v.Name
				}
				return checkpoint.Optimiser + state + "/" + v.Name
			}
			param := &optim.Param{
				Name: v.Name, Gradient: gradients[v.Name],
				Get: func(state string) graph.Node { return b.Var(key(state), v.Shape...) },
				Set: func(state string, value graph.Node) { updates[key(state)], l.saved[key(state)] = value, true },
			}
			for r := range param.Scalars {
				param.Scalars[r] = program.Element(rates, 1+i*optim.ScalarCount+r)
			}
			params = append(params, param)
		}
		optim.Update(l.groups[cohort.group].Optimiser, applied, params)
	}
	for _, v := range l.Variables {
		if buffers[v.Name].Present() {
			set(v.Name, buffers[v.Name])
		}
		if l.config.Train.EMA > 0 {
			weight := updates[v.Name]
			average := b.Var(checkpoint.EMA+v.Name, v.Shape...)
			if !weight.Present() {
				weight = b.Var(v.Name, v.Shape...)
			}
			set(checkpoint.EMA+v.Name, graph.MulAdd(graph.Sub(weight, average), program.Element(rates, 0), average))
		}
	}
	verdict := task.Nodes{appliedOutput: applied, forwardOutput: forward, normOutput: graph.Sqrt(squares)}
	var err error
	c.Program, err = program.Compile(l.Engine, program.Mode{}, verdict, updates)
	return c, err
}

// clippedGradients also returns the sum of all their squares before clipping.
func (l *Learner) clippedGradients(b *program.Builder, cohorts []cohort) (gradients task.Nodes, squares graph.Node) {
	gradients = task.Nodes{}
	var sums []graph.Node
	for i, first := range cohorts {
		if slices.IndexFunc(cohorts, func(c cohort) bool { return c.player == first.player }) < i {
			continue
		}
		var names []string
		var raw []graph.Node
		for _, c := range cohorts {
			for _, v := range c.params {
				if c.player == first.player {
					g := b.Var(gradientPrefix+v.Name, v.Shape...)
					if l.scalesLoss() {
						g = graph.Div(g, b.Input(scaleInput))
					}
					names, raw = append(names, v.Name), append(raw, g)
				}
			}
		}
		clipped, sum := optim.Clip(raw, l.config.Optim.ClipValue, l.config.Optim.ClipNorm)
		for j, name := range names {
			gradients[name] = clipped[j]
		}
		sums = append(sums, sum)
	}
	return gradients, graph.Sum(program.Vector(sums...))
}
