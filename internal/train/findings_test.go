package train

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/task"
)

func TestFindingsAreThoseOfTheBestWeights(t *testing.T) {
	r := scripted(1, 3, 2)
	r.diagnosis = &Diagnosis{
		Measure: func(_, _ data.Sample) task.Totals { return task.Totals{"n": {1}} },
		Judge:   func(t task.Totals) []Finding { return []Finding{{fmt.Sprint("has ", t["n"], t["score"]), "again"}} },
	}
	for range 2 { // the second time, from the checkpoint
		r.train(t, "train.steps=3", "validate.every=1")
		if want := []string{"on the validation data, the best model has [1] [3]. Try again"}; !slices.Equal(r.outcome.Findings, want) {
			t.Error(r.outcome.Findings)
		}
	}
	r.saved.State.Best.Findings, r.saved.State.Best.Diagnosed = nil, false // as the first release saved it
	r.train(t, "train.steps=3", "validate.every=1")
	if want := []string{"on 8 training samples, the best model has [8] []. Try again"}; !slices.Equal(r.outcome.Findings, want) {
		t.Error(r.outcome.Findings)
	}
	r = &harness{task: regression(true), data: newSamples(5), diagnosis: r.diagnosis}
	r.train(t, "validate.metric=loss", "validate.mode=max")
	if want := []string{"on 5 training samples, the best model has [5] []. Try again"}; !slices.Equal(r.outcome.Findings, want) || r.outcome.Best.Step == 6 {
		t.Errorf("%+v", r.outcome)
	}
}
