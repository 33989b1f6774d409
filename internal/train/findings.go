package train

import (
	"fmt"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/train/predict"
	"github.com/stipple-ml/stipple/task"
)

// A Diagnosis tells when a model has degenerated, as by predicting only background. It adds no metric.
type Diagnosis struct {
	// Measure gives sums for one sample. Their names must not be those of a metric's totals.
	Measure func(sample, prediction data.Sample) task.Totals
	// Judge gives what is wrong with the model, from the sums over some samples.
	Judge func(task.Totals) []Finding
}

// A Finding completes "the best model ..." and "try ...".
type Finding struct{ Symptom, Remedy string }

func (d *Diagnosis) measure() []task.Metric {
	if d == nil {
		return nil
	}
	return []task.Metric{{Score: d.Measure}}
}

func (d *Diagnosis) findings(totals task.Totals, where string) (lines []string) {
	if d == nil || len(totals) == 0 {
		return nil
	}
	for _, f := range d.Judge(totals) {
		lines = append(lines, fmt.Sprintf("on %s, the best model %s. Try %s", where, f.Symptom, f.Remedy))
	}
	return lines
}

// findings are those of the best validation or, if that has none to give, of some training samples.
func (l *loop) findings() []string {
	if l.Best.Diagnosed || l.Diagnosis == nil || !l.world().IsRankZero() {
		return l.Best.Findings
	}
	lines, err := l.diagnoseOnTraining()
	if err != nil {
		return []string{fmt.Sprintf("the best model could not be tried on training samples: %v", err)}
	}
	return lines
}

// diagnoseOnTraining does not use the training metrics, which cover earlier weights, and in training mode.
func (l *loop) diagnoseOnTraining() ([]string, error) {
	const enough = 16
	p := l.variants[l.monitor.variant].Predictor
	if l.Best.Step != l.Step {
		p = &predict.Predictor{Engine: p.Engine, Task: p.Task, Options: p.Options, Config: p.Config, Prefix: checkpoint.Best}
		for name, value := range l.bestWeights {
			if err := p.Engine.Set(p.Prefix+name, value); err != nil {
				return nil, err
			}
		}
	}
	samples, err := l.Loader.First(enough)
	if err != nil {
		return nil, err
	}
	totals := task.Totals{}
	for _, s := range samples {
		prediction, err := p.Untiled(s)
		if err != nil {
			return nil, err
		}
		totals.Add(l.Diagnosis.Measure(s, prediction))
	}
	return l.Diagnosis.findings(totals, fmt.Sprintf("%d training samples", len(samples))), nil
}
