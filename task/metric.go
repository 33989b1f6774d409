package task

import "github.com/stipple-ml/stipple/data"

// Totals are named sums, like the states of a torchmetrics metric. Those of two sets of samples add up to
// those of both, which is how metrics cover any amount of data in constant memory.
type Totals map[string][]float64

// Add adds other to t.
func (t Totals) Add(other Totals) {
	for name, values := range other {
		sums := t[name]
		sums = append(sums, make([]float64, max(len(values)-len(sums), 0))...)
		for i, v := range values {
			sums[i] += v
		}
		t[name] = sums
	}
}

// Figures are metric values by name. NaN marks one that is undefined, which is left out of logs.
type Figures map[string]float64

// A Metric measures predictions. The names of its totals and values are unique within a task.
type Metric struct {
	// Score measures one sample. It may be nil for a metric that only tallies, or that reads another's totals.
	Score func(sample, prediction data.Sample) Totals
	// Tally computes the same totals for a training batch, within the graph. If it
	// is nil, the metric has no values on training data.
	Tally func(Pass) Nodes
	// Figures computes the metric's values from totals. It gives every name, even for empty totals.
	Figures func(Totals) Figures
	// Tables turns totals into matrices. It may be nil.
	Tables func(Totals) []Table
	// Start is the number of updates before which validation does not spend time on it.
	Start int
	// LowerIsBetter says which way the values improve.
	LowerIsBetter bool
}

// A Table is a labelled matrix, such as a confusion matrix.
type Table struct {
	Name          string
	Corner        string // says what the rows and columns are
	Rows, Columns []string
	Values        [][]float64
}
