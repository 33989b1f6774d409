// Package compare sets runs side by side, for the terminal, a spreadsheet and the dashboard.
package compare

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/task"
)

// A Table has what differs between some runs, and how well each did.
type Table struct {
	Keys    []string `json:"keys"`    // the settings that differ
	Metrics []string `json:"figures"` // the main ones, led by those that picked the best weights
	Groups  []*Group `json:"groups"`
}

// A Group is the folds or seeds of one experiment. With several, it has the mean and the sample
// standard deviation of each metric that all of them have.
type Group struct {
	Entries []*Entry     `json:"entries"`
	Mean    task.Figures `json:"mean,omitempty"`
	StdDev  task.Figures `json:"deviation,omitempty"`
}

// An Entry is one run, at its best step.
type Entry struct {
	Name  string `json:"name"`
	State string `json:"state"`
	history.Best
	Metrics task.Figures `json:"figures"`

	settings map[string]string
	planned  []string
}

// Runs compares some runs. It keeps their order, except to bring a group together.
func Runs(runs []*history.Run) *Table {
	t := &Table{Keys: []string{}, Metrics: []string{}}
	for _, r := range runs {
		result := r.Result()
		e := &Entry{r.Name, r.Status.State, result.Best, result.Metrics, map[string]string{}, r.Status.Planned}
		delete(e.Metrics, "epoch")
		for _, s := range r.Settings {
			e.settings[s.Key] = s.Value
			if !slices.Contains(t.Keys, s.Key) {
				t.Keys = append(t.Keys, s.Key)
			}
		}
		if i := slices.IndexFunc(t.Groups, func(g *Group) bool { return e.isReplicateOf(g.Entries[0]) }); i >= 0 {
			t.Groups[i].Entries = append(t.Groups[i].Entries, e)
		} else {
			t.Groups = append(t.Groups, &Group{Entries: []*Entry{e}})
		}
	}
	entries := t.entries()
	t.Keys = slices.DeleteFunc(t.Keys, func(key string) bool { return shared(entries, key) })
	t.Metrics = append(t.Metrics, slices.DeleteFunc(t.allMetrics(), func(name string) bool { return t.rank(name) > rankLoss })...)
	for _, g := range t.Groups {
		g.summarise()
	}
	return t
}

func (t *Table) entries() (all []*Entry) {
	for _, g := range t.Groups {
		all = append(all, g.Entries...)
	}
	return all
}

func shared(entries []*Entry, key string) bool {
	return !slices.ContainsFunc(entries, func(e *Entry) bool { return e.settings[key] != entries[0].settings[key] })
}

// isReplicateOf reports whether two runs differ only in their seed or fold, in what was planned
// from that fold's data, and in settings that change no result.
func (e *Entry) isReplicateOf(other *Entry) bool {
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(e.settings)), maps.Keys(other.settings)) {
		planned := slices.Contains(e.planned, key) && slices.Contains(other.planned, key)
		incidental := config.Within(key, "seed", "data.fold", "threads", "data.cache_mb", "data.prefetch", "log", "checkpoint")
		if e.settings[key] != other.settings[key] && !incidental && !planned {
			return false
		}
	}
	return e.Set == other.Set
}

func (g *Group) summarise() {
	if len(g.Entries) < 2 {
		return
	}
	g.Mean, g.StdDev = task.Figures{}, task.Figures{}
	for name := range g.Entries[0].Metrics {
		var values []float64
		for _, e := range g.Entries {
			if value, ok := e.Metrics[name]; ok {
				values = append(values, value)
			}
		}
		if len(values) == len(g.Entries) {
			g.Mean[name], g.StdDev[name] = stat.MeanStdDev(values, nil)
		}
	}
}

// The kinds of metric, in the order in which they are shown.
const (
	rankMonitored = iota
	rankMetric
	rankLoss
	rankDetail
	rankPerClass
)

// housekeeping is what a training row has that says nothing of the model.
var housekeeping = strings.Fields("data_wait_ms grad_norm lr samples_per_second seconds skipped")

func (t *Table) rank(metric string) int {
	switch {
	case slices.ContainsFunc(t.entries(), func(e *Entry) bool { return e.Metric == metric }):
		return rankMonitored
	case !history.Overall(metric):
		return rankPerClass
	case metric == "loss":
		return rankLoss
	case t.isVariant(metric) || strings.HasPrefix(metric, "epoch_") || slices.Contains(housekeeping, metric):
		return rankDetail
	}
	return rankMetric
}

// isVariant reports whether a metric is a part or a variant of another, as loss_ce and dice_flip are.
func (t *Table) isVariant(metric string) bool {
	for _, e := range t.entries() {
		for other := range e.Metrics {
			if strings.HasPrefix(metric, other+"_") {
				return true
			}
		}
	}
	return false
}

func (t *Table) allMetrics() []string {
	ranks := map[string]int{}
	for _, e := range t.entries() {
		for name := range e.Metrics {
			if _, known := ranks[name]; !known {
				ranks[name] = t.rank(name)
			}
		}
	}
	return slices.SortedFunc(maps.Keys(ranks), func(a, b string) int { return cmp.Or(ranks[a]-ranks[b], cmp.Compare(a, b)) })
}
