package train

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/internal/train/optim"
	"github.com/stipple-ml/stipple/task"
)

// A phase is what learns in an update. Each has its own programs.
type phase struct {
	active []bool // by objective
	frozen []bool // by group
}

func (l *Learner) phaseAt(now config.Clock) (p phase) {
	for _, o := range l.Task.Objectives {
		p.active = append(p.active, now.Step >= o.Start)
	}
	for _, g := range l.groups {
		p.frozen = append(p.frozen, optim.Frozen(g.Freeze, now))
	}
	return p
}

// optimises reports whether an objective updates a parameter, or anything within a scope.
func optimises(o task.Objective, path string) bool {
	return len(o.Networks) == 0 || slices.ContainsFunc(o.Networks, func(network string) bool {
		return path == "" || optim.Matches(network, path) || optim.Matches(path, network)
	})
}

// trains reports whether a parameter or scope learns in a phase.
func (l *Learner) trains(p phase, path string) bool {
	for i, o := range l.Task.Objectives {
		if p.active[i] && optimises(o, path) {
			return !p.frozen[optim.GroupOf(l.groups, path)]
		}
	}
	return false
}

// inTraining reports whether a layer is in training or evaluation mode: that of its parameters, if it has
// any.
func (l *Learner) inTraining(p phase, path string) bool {
	owned := false
	for _, v := range l.Variables {
		if !v.Buffer && (path == "" || strings.HasPrefix(v.Name, path+".")) {
			owned = true
			if l.trains(p, v.Name) {
				return true
			}
		}
	}
	return !owned && l.trains(p, path)
}

// checkFreezing looks ahead for a time at which nothing would learn.
func (l *Learner) checkFreezing(now config.Clock) error {
	for _, g := range l.groups {
		then := now
		if g.Freeze != nil && g.Freeze.From != nil && g.Freeze.From.Unit != config.Seconds && now.Length > 0 {
			then.Step = max(int(now.Updates(*g.Freeze.From)), now.Step)
			then.Epoch += float64(then.Step-now.Step) / float64(now.PerEpoch)
		}
		if then.Step < now.Length && len(l.subgroupsIn(l.phaseAt(then))) == 0 {
			return l.config.Errorf("optim", "freezes every parameter at step %d, so there would be nothing to train", then.Step)
		}
	}
	return nil
}

// checkPatterns refuses a pattern that matches nothing, which is nearly always a typo.
func (l *Learner) checkPatterns() error {
	var scopes []string
	for _, v := range l.Variables {
		if top, _, _ := strings.Cut(v.Name, "."); !slices.Contains(scopes, top) {
			scopes = append(scopes, top)
		}
	}
	anyParam := func(fits func(name string) bool) bool {
		return slices.ContainsFunc(l.Variables, func(v *trace.Variable) bool { return !v.Buffer && fits(v.Name) })
	}
	unmatched := func(pattern string) bool {
		return !anyParam(func(name string) bool { return optim.Matches(pattern, name) })
	}
	lists := map[string][]string{"optim.no_decay": l.config.Optim.NoDecay}
	for i, g := range l.config.Optim.Groups {
		lists[fmt.Sprint("optim.groups.", i, ".params")], lists[fmt.Sprint("optim.groups.", i, ".no_decay")] = g.Params, g.NoDecay
	}
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		for _, pattern := range lists[key] {
			usual := pattern == config.Vectors && strings.HasSuffix(key, "no_decay") // a model need have none
			if unmatched(pattern) && !usual {
				return l.config.Errorf(key, "has %q, which matches no parameter: the model's parts are %s",
					pattern, strings.Join(scopes, ", "))
			}
		}
	}
	for i := range l.config.Optim.Groups {
		if !anyParam(func(name string) bool { return optim.GroupOf(l.groups, name) == i }) {
			return l.config.Errorf(fmt.Sprint("optim.groups.", i), "gets no parameter, because earlier groups take them "+
				"all: move it up")
		}
	}
	for _, o := range l.Task.Objectives {
		if i := slices.IndexFunc(o.Networks, unmatched); i >= 0 {
			return fmt.Errorf("objective %q updates %q, but the model's parts are %s",
				o.Name, o.Networks[i], strings.Join(scopes, ", "))
		}
	}
	return nil
}
