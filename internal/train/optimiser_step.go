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
	stepScalarsInput = "rates" // 1 - the EMA's decay, then [optim.ScalarCount] for each subgroup
	appliedOutput    = "applied"
	forwardOutput    = "forward" // whether the loss and the buffers were finite
	normOutput       = "gradient norm"
)

// An optimiserStep is the program that ends an update: unscale, clip, optimiser.step() and the EMA. It
// writes nothing unless the loss, the buffers and the gradients are all finite.
type optimiserStep struct {
	*program.Program
	subgroups []subgroup
}

// A subgroup is the parameters of one parameter group that the same objectives update. They share a step
// count, which Adam's bias correction needs.
type subgroup struct {
	name       string
	group      int
	objectives string // their numbers; subgroups with the same ones are clipped by one norm
	params     []*trace.Variable
}

func (l *Learner) subgroupsIn(p phase) (subgroups []subgroup) {
	for _, v := range l.Variables {
		if v.Buffer || !l.trains(p, v.Name) {
			continue
		}
		c := subgroup{group: optim.GroupOf(l.groups, v.Name)}
		for i, o := range l.Task.Objectives {
			if optimises(o, v.Name) {
				c.objectives += fmt.Sprint(" ", i)
			}
		}
		c.name = fmt.Sprintf("group %d, objectives%s", c.group, c.objectives)
		at := slices.IndexFunc(subgroups, func(other subgroup) bool { return other.name == c.name })
		if at < 0 {
			at, subgroups = len(subgroups), append(subgroups, c)
		}
		subgroups[at].params = append(subgroups[at].params, v)
	}
	return subgroups
}

func (l *Learner) buildOptimiserStep(p phase, changed []string) (*optimiserStep, error) {
	b, c := &program.Builder{}, &optimiserStep{subgroups: l.subgroupsIn(p)}
	if len(c.subgroups) == 0 {
		return nil, l.config.Errorf("optim", "freezes every parameter, so there is nothing to train")
	}
	scalars := b.Input(stepScalarsInput, 1+len(c.subgroups)*optim.ScalarCount)
	gradients, squares := l.clippedGradients(b, c.subgroups)

	buffers, forward := l.pendingBuffers(b, changed)
	applied := graph.Mul(forward, finite(squares))
	updates := task.Nodes{}
	if !l.skipsNonFinite() {
		// The host hears of a failure some updates later. Those must not be applied either.
		applied = graph.Where(b.Var(haltedVar), scalars.Scalar(0), applied)
		updates[haltedVar] = graph.Equal(applied, scalars.Scalar(0))
	}
	set := func(name string, value graph.Node) {
		updates[name] = graph.Where(applied, value, b.Var(name, value.Shape()...))
		l.saved[name] = true
	}

	for i, subgroup := range c.subgroups {
		var params []*optim.Param
		for _, v := range subgroup.params {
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
				param.Scalars[r] = program.Element(scalars, 1+i*optim.ScalarCount+r)
			}
			params = append(params, param)
		}
		optim.Update(l.groups[subgroup.group].Optimiser, applied, params)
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
			set(checkpoint.EMA+v.Name, graph.MulAdd(graph.Sub(weight, average), program.Element(scalars, 0), average))
		}
	}
	outputs := task.Nodes{appliedOutput: applied, forwardOutput: forward, normOutput: graph.Sqrt(squares)}
	var err error
	c.Program, err = program.Compile(l.Engine, program.Mode{}, outputs, updates)
	return c, err
}

func finite(x graph.Node) graph.Node {
	return graph.Less(graph.ReduceMax(graph.Abs(x)), x.Scalar(math.Inf(1)))
}

// pendingBuffers gives the new values of the changed buffers, and whether they and the loss are all finite.
func (l *Learner) pendingBuffers(b *program.Builder, changed []string) (buffers task.Nodes, forward graph.Node) {
	buffers = task.Nodes{}
	checked := []graph.Node{b.Var(lossVar)}
	for _, v := range l.Variables {
		if slices.Contains(changed, v.Name) {
			buffers[v.Name] = b.Var(pendingPrefix+v.Name, v.Shape...)
			checked = append(checked, buffers[v.Name])
		}
	}
	return buffers, finite(program.Vector(checked...))
}

// clippedGradients unscales and clips. It also returns the squared global norm before clipping.
func (l *Learner) clippedGradients(b *program.Builder, subgroups []subgroup) (gradients task.Nodes, squares graph.Node) {
	gradients = task.Nodes{}
	var sums []graph.Node
	for i, first := range subgroups {
		if slices.IndexFunc(subgroups, func(c subgroup) bool { return c.objectives == first.objectives }) < i {
			continue
		}
		var names []string
		var raw []graph.Node
		for _, c := range subgroups {
			for _, v := range c.params {
				if c.objectives == first.objectives {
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
