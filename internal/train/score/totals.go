package score

import (
	"github.com/stipple-ml/stipple/task"
)

// Sums gives the n values of one total. Those that it lacks, as before the first sample, are 0.
func Sums(t task.Totals, name string, n int) []float64 {
	sums := make([]float64, n)
	copy(sums, t[name])
	return sums
}

// Mean divides a total of [sum, count]. It is NaN if nothing was counted.
func Mean(t task.Totals, name string) float64 {
	sums := Sums(t, name, 2)
	return sums[0] / sums[1]
}

// Means is the [task.Metric.Figures] that gives the [Mean] of some totals, each under its own name.
func Means(names ...string) func(task.Totals) task.Figures {
	return func(t task.Totals) task.Figures {
		values := task.Figures{}
		for _, name := range names {
			values[name] = Mean(t, name)
		}
		return values
	}
}

// Indicator is 1 if something holds, and else 0.
func Indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
