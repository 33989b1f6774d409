package train

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/train/evaluate"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// lastMetric, as validate.metric, makes the newest weights the best.
const lastMetric = "last"

// A criterion is the figure that picks the best weights, stops a run early and
// drives plateau schedules.
type criterion struct {
	set, figure string
	sign        float64 // makes higher better
	variant     int     // whose weights are kept
	identity    string  // changes when scores stop being comparable
}

func (l *loop) newCriterion() (criterion, error) {
	settings := l.Config.Validate
	c := criterion{set: "train"}
	sets := []string{"train"}
	for _, set := range l.Validation {
		c.set, sets = set.Name, append(sets, set.Name)
	}
	if len(l.Validation) > 1 {
		c.set, sets = averageSet, append(sets, averageSet)
	}
	c.set = cmp.Or(settings.Set, c.set)
	if !slices.Contains(sets, c.set) {
		return c, l.Config.Errorf("validate.set", "names an %v", fault.Unknown("set", c.set, sets))
	}

	plateau := slices.ContainsFunc(l.Learner.groups, func(g config.Group) bool { return *g.Schedule.Name == "plateau" })
	needsScore := settings.Patience > 0 || plateau
	c.variant = max(slices.IndexFunc(l.variants, func(v evaluate.Variant) bool { return v.Suffix == emaSuffix }), 0)
	switch {
	case settings.Metric != "":
		c.figure = settings.Metric
	case c.set != "train":
		c.figure = score.Variant(cmp.Or(l.Learner.Task.Best, "loss"), l.variants[c.variant].Suffix)
	case needsScore:
		c.figure = "loss"
	default:
		c.figure = lastMetric
	}
	if c.figure == lastMetric && needsScore {
		return c, l.Config.Errorf("validate.metric", "is last, but validate.patience and plateau schedules need a "+
			"figure to watch")
	}
	if err := l.findFigure(&c); err != nil {
		return c, err
	}
	switch settings.Mode {
	case "max":
		c.sign = 1
	case "min":
		c.sign = -1
	}
	c.identity = fmt.Sprint(c.set, " ", c.figure, " ", c.sign)
	for _, set := range l.Validation {
		if c.figure != lastMetric && (c.set == set.Name || c.set == averageSet) {
			c.identity += " " + set.Digest
		}
	}
	return c, nil
}

// findFigure checks that the figure will exist, and sets its direction and variant.
func (l *loop) findFigure(c *criterion) error {
	metrics, variants := l.Learner.Task.Metrics, l.variants
	if c.set == "train" {
		metrics = score.Tallied(metrics)
		variants = variants[:1]
	}
	signs := map[string]float64{}
	for _, name := range l.Learner.losses {
		signs[name] = -1
	}
	for _, m := range metrics {
		for name := range m.Figures(task.Totals{}) {
			signs[name] = 1
			if m.LowerIsBetter {
				signs[name] = -1
			}
		}
	}
	known := []string{lastMetric}
	for i, v := range variants {
		for _, name := range slices.Sorted(maps.Keys(signs)) {
			figure := score.Variant(name, v.Suffix)
			known = append(known, figure)
			if figure == c.figure {
				c.sign = signs[name]
				if c.set != "train" {
					c.variant = i
				}
			}
		}
	}
	if !slices.Contains(known, c.figure) {
		return l.Config.Errorf("validate.metric", "names an %v", fault.Unknown("figure", c.figure, known))
	}
	return nil
}

// judge draws the consequences of a validation. The first always sets a best; after
// that only a strictly better number does.
func (l *loop) judge(figures task.Figures, diverged bool) error {
	c, best := l.watch, l.Best
	value, measured := figures[c.figure]
	if !measured {
		value = math.NaN()
	}
	changed := best.Step >= 0 && best.Monitor != c.identity
	if changed {
		l.Recorder.Logf("the validation data or metric has changed, so the search for the best weights starts again")
		if err := l.Recorder.BackUpModel(); err != nil {
			return err
		}
		best = Best{Step: -1}
	}
	beats := func(old *float64, margin float64) bool {
		return tensor.Finite(value) && (old == nil || c.sign*(value-*old) > margin)
	}

	if best.Step < 0 || best.Diverged || !diverged && (c.figure == lastMetric || beats(best.Value, 0)) {
		prefix := l.variants[c.variant].Predictor.Prefix
		weights, err := l.Learner.Tensors(func(name string) bool {
			return strings.HasPrefix(name, prefix) && !strings.HasPrefix(name, checkpoint.Optimiser)
		})
		if err != nil {
			return err
		}
		l.bestWeights, l.saveDue = weights.WithPrefix(prefix), true
		best.Step = l.Step
		best.Diverged = diverged
		best.Monitor = c.identity
		best.Set = c.set
		best.Metric = c.figure
		best.LowerIsBetter = c.sign < 0
		if tensor.Finite(value) && !diverged {
			best.Value = &value
		}
	}
	best.WaitCount++
	if beats(best.EarlyStopBest, l.Config.Validate.MinDelta) {
		best.EarlyStopBest, best.WaitCount = &value, 0
	}
	l.Best = best
	for i := range l.Optim.Plateaus {
		if changed {
			l.Optim.Plateaus[i].Best = nil
		}
		l.Optim.Plateaus[i].Observe(l.Learner.groups[i].Schedule, c.sign*value)
	}
	return nil
}
