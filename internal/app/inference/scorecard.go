package inference

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/find"
	"github.com/stipple-ml/stipple/internal/runlog/writers"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train/evaluate"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// A scorecard adds up an evaluation, and writes its tables.
type scorecard struct {
	Evaluation
	scoring tasks.Scoring
	metrics []task.Metric
	totals  task.Totals
	dir     string
	rows    *writers.Samples
	// splits and subjects are by ID.
	splits, subjects map[string]string
	cases            score.Cases
	tuner            tasks.Tuner // or nil
}

func newScorecard(r *recipe.Recipe, t *task.Task, entries []*dataset.Entry, dir string) (card *scorecard, err error) {
	scoring := r.Setup.Scoring()
	protocol := map[string]any{"task": r.Kind.Name}
	maps.Copy(protocol, scoring.Protocol)
	card = &scorecard{
		Evaluation: Evaluation{Protocol: protocol}, scoring: scoring,
		metrics: slices.Concat(t.Metrics, scoring.Metrics), totals: task.Totals{}, dir: dir,
	}
	if dir == "" {
		return card, nil
	}
	err = claimDestinations(r, entries, dir)
	if err == nil {
		card.rows, err = writers.CreateSamples(filepath.Join(dir, "samples.csv"))
	}
	return card, err
}

// describe says where the samples come from.
func (c *scorecard) describe(r *recipe.Recipe, f *find.Finder, entries []*dataset.Entry, splits map[string]string, own heldOuts) {
	c.splits = splits
	c.OutOfFold = slices.ContainsFunc(own, func(h *heldOut) bool { return len(h.found) != len(splits) })
	if own != nil { // a model does not keep data.group
		r = own[0].recipe
	}
	c.subjects = f.Subjects(r.Config, entries)
}

func (c *scorecard) add(s, prediction data.Sample, losses task.Totals) error {
	return c.record(scored{ID: s.ID, Totals: c.measure(s, prediction, losses)})
}

func (c *scorecard) measure(s, prediction data.Sample, losses task.Totals) task.Totals {
	if c.tuner != nil {
		c.tuner.Add(s, prediction)
	}
	return evaluate.Score(c.metrics, math.MaxInt32, s, prediction, losses)
}

func (c *scorecard) record(s scored) error {
	c.totals.Add(s.Totals)
	c.Samples++
	c.Seconds += (s.Seconds - c.Seconds) / float64(c.Samples)
	figures := score.Compute(c.metrics, s.Totals)
	c.cases.Add(c.subjects[s.ID], figures)
	if c.rows == nil {
		return nil
	}
	return c.rows.WriteWithSplit(s.ID, c.splits[s.ID], figures)
}

func (c *scorecard) conclude(err error, f *find.Finder, logf func(string, ...any)) (*Evaluation, error) {
	if c.rows != nil {
		err = errors.Join(err, c.rows.Close())
		for _, t := range score.Tables(c.metrics, c.totals) {
			err = errors.Join(err, writers.WriteTable(filepath.Join(c.dir, t.Name+".csv"), t))
		}
	}
	if err != nil {
		return nil, err
	}
	c.Problems, c.Metrics = len(f.Problems), score.Defined(score.Compute(c.metrics, c.totals))
	c.ByCase = c.cases.Intervals()
	if c.tuner != nil {
		c.Chosen = c.tuner.Choose()
	}
	if share, ok := c.Metrics[tasks.Coverage]; ok && share < 1 {
		f.Note("the predictions have a value at only %.4g%% of the known pixels, "+
			"so the metrics are not those of a dense method: %s", 100*share, c.Protocol["holes"])
	}
	err = reportFailures(f, c.Samples, logf)
	if !c.measured() {
		remedy := cmp.Or(c.scoring.Remedy, "the samples need some target that is not ignored")
		return nil, errors.Join(err, fault.Input("nothing could be measured: %s", remedy))
	}
	return &c.Evaluation, err
}

func (c *scorecard) measured() bool {
	if c.scoring.Needs == nil {
		return len(c.Metrics) > 0
	}
	return slices.ContainsFunc(c.scoring.Needs, func(name string) bool { _, defined := c.Metrics[name]; return defined })
}

// recordScale puts what the true disparities or depths were divided by in the protocol.
func (c *scorecard) recordScale(entries []*dataset.Entry) {
	var divisors []float64
	for _, e := range entries {
		if e.Divisor > 0 {
			divisors = append(divisors, e.Divisor)
		}
	}
	slices.Sort(divisors)
	if divisors != nil {
		c.Protocol["scale"] = slices.Compact(divisors)
	}
}
