package inference

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/stipple-ml/stipple/internal/app/platform"
	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/find"
	"github.com/stipple-ml/stipple/internal/dataset/survey"
	"github.com/stipple-ml/stipple/internal/runlog/console"
	"github.com/stipple-ml/stipple/internal/runlog/inventory"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train/evaluate"
	"github.com/stipple-ml/stipple/internal/train/predict"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// An Evaluation is what stipple eval prints.
type Evaluation struct {
	Samples  int `json:"samples"`
	Problems int `json:"problems,omitempty"` // with samples that were left out
	// Seconds is the mean time that the model took for a sample, apart from files and metrics.
	Seconds float64      `json:"seconds_per_sample,omitempty"`
	Metrics task.Figures `json:"metrics"`
	// ByCase has the mean of each metric over the samples, with its interval.
	ByCase   map[string]score.Interval `json:"by_case,omitempty"`
	Protocol map[string]any            `json:"protocol"`

	// OutOfFold says that the samples were held out by different models. Chosen has the settings that [Options.Tune] found.
	OutOfFold bool     `json:"-"`
	Chosen    []string `json:"-"`
}

// Evaluate scores models, or a folder of predictions, on its one input. With none, it takes the validation samples of the
// models' runs, and predicts each by the models that were validated on it. With Out, it also writes the metrics of each sample,
// the tables and the predictions. If only some samples fail, it returns both the metrics of the others and an error.
// Ranks share the samples out, and only rank 0 gets the metrics.
func Evaluate(ctx context.Context, o Options) (_ *Evaluation, err error) {
	out := console.New(o.Messages)
	defer out.Finish()
	given := o
	var ensemble recipe.Ensemble
	if o.Model != "" {
		ensemble, err = recipe.ReadEnsemble(o.Model)
		if err != nil {
			return nil, err
		}
	}
	var own heldOuts
	if len(o.Inputs) == 0 {
		own, err = openHeldOuts(&o, ensemble.Members)
		if err != nil {
			return nil, err
		}
	}
	if o.Predictions != "" {
		if err := platform.RequireSingleProcess(); err != nil {
			return nil, err
		}
		return scoreFiles(ctx, o, ensemble.Members, own, out)
	} else if o.Tune {
		ensemble.Settings = nil
	}
	models, p, err := loadMembers(ctx, ensemble, o.Overrides, out.Logf)
	if err != nil {
		return nil, err
	}
	defer func() { err = p.Exit(err) }()
	m, w := models[0], p.World
	out = quiet(w, out)
	if err := m.OpenMetrics(ctx, w, m.Engine, out); err != nil {
		return nil, err
	}
	f := m.finder(m.Kind.Schema)
	entries, splits, err := m.listLabelled(ctx, w, f, o, ensemble.Members, own, out.Logf)
	if err := agree(w, entries, err); err != nil {
		return nil, err
	} else if entries == nil {
		return nil, w.SyncError(reportFailures(f, 0, out.Logf))
	}
	if err := w.SyncError(m.CheckScorable(entries)); err != nil {
		return nil, err
	}
	tables := o.Out
	if !w.IsRankZero() {
		tables = ""
	}
	card, err := newScorecard(m.Recipe, m.Task, entries, tables)
	if err == nil && w.IsRankZero() {
		err = recordSource(given, models, true)
	}
	if err := w.SyncError(err); err != nil {
		return nil, err
	}
	card.describe(m.Recipe, f, entries, splits, own)
	if o.Tune && m.Hooks.OnCrossValidation != nil {
		card.tuner = m.Hooks.OnCrossValidation()
	}
	card.recordScale(entries)
	noteInheritedScale(m.Recipe, o, f, entries)
	b := &batch{Model: m, world: w, console: out, finder: f, out: o.Out, score: card.record, skippable: func(err error) bool { return errors.Is(err, fault.ErrInput) }}
	b.do = func(e *dataset.Entry, results tasks.Results, into *outcome) error {
		return evaluateCase(ctx, own.validating(e, models), e, card, results, o.Out, into)
	}
	err = b.run(entries)
	card.Protocol["flip"] = m.Predict.Flip
	card.Protocol["tile"] = predict.Tile(m.Recipe.Config)
	card.Protocol["overlap"] = m.Predict.Overlap
	var result *Evaluation
	if w.IsRankZero() {
		result, err = card.conclude(err, f, out.Logf)
	}
	return result, w.SyncError(err)
}

func evaluateCase(ctx context.Context, models []*Model, e *dataset.Entry, card *scorecard, results tasks.Results, out string, o *outcome) error {
	m := models[0]
	job, c, err := newJob(models, m.Kind.Schema, e)
	if err != nil {
		return err
	}
	v := evaluate.Variant{Predictor: m.Predictor, Flip: job.Flip, MCSamples: job.MCSamples, Others: job.Members[1:]}
	s, began := c.Sample(), time.Now()
	prediction, losses, err := v.Predict(ctx, s, config.Clock{Step: math.MaxInt32})
	if err != nil {
		return err
	}
	seconds := time.Since(began).Seconds()
	o.Scores = append(o.Scores, scored{s.ID, card.measure(s, prediction, losses), seconds})
	if out == "" {
		return nil
	}
	return m.write(results, out, c, prediction)
}

// listLabelled gives the usable samples, and their splits by ID.
func (m *Model) listLabelled(
	ctx context.Context, w cluster.World, f *find.Finder, o Options, members []string, own heldOuts, logf func(string, ...any),
) (entries []*dataset.Entry, splits map[string]string, err error) {
	var where string
	if own != nil {
		where = "that " + own[0].run + " was validated on"
		if len(own) > 1 {
			where = "that were held out, each by the models that held it out"
		}
		entries, splits, err = own.find(ctx, f, &m.Data)
	} else {
		var parts dataset.Parts
		parts, err = f.Parts(find.SourceAt(o.Inputs[0], m.Data.Root))
		if err == nil {
			where, entries = "in "+parts.ForEvaluation().Name, parts.ForEvaluation().List()
		}
		if err := agree(w, entries, err); err != nil {
			return nil, nil, err
		}
		err = survey.Run(ctx, w, f.Schema, entries, &m.Data)
		splits = splitsOf(members, entries)
	}
	if err != nil {
		return nil, nil, err
	}
	entries = survey.Compatible(f.Listing, survey.Usable(f.Listing, entries), &m.Data)
	if entries != nil {
		logf("evaluating the %d samples %s", len(entries), where)
	}
	warnIfTrainedOn(o.Model, entries, splits, logf)
	return entries, splits, nil
}

func warnIfTrainedOn(model string, entries []*dataset.Entry, splits map[string]string, logf func(string, ...any)) {
	seen := slices.DeleteFunc(slices.Clone(entries), func(e *dataset.Entry) bool { return splits[e.ID] != inventory.Train })
	if len(seen) > 0 {
		logf("warning: the run was trained on %d of them: for its validation samples alone, run stipple eval %s", len(seen), model)
	}
}

// noteInheritedScale tells when data is read in the unit of the model's training data.
func noteInheritedScale(r *recipe.Recipe, o Options, f *find.Finder, entries []*dataset.Entry) {
	given := slices.ContainsFunc(o.Overrides, func(setting string) bool { return strings.HasPrefix(setting, "data.scale=") })
	if o.Model != "" && len(o.Inputs) > 0 && !given && dataset.UseDataScale(entries) {
		f.Note("whole numbers are divided by %v, the model's data.scale: set data.scale if this data has another unit",
			r.Data.Scale)
	}
}
