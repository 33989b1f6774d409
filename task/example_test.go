package task_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"

	"github.com/stipple-ml/stipple"
	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/task"
)

// stopAt ends a run after some updates.
type stopAt int

func (limit stopAt) Notify(e task.Event) error {
	switch {
	case e.Moment == task.Updated && e.Step >= int(limit):
		return task.ErrStop
	case e.Moment == task.Finished:
		fmt.Println("finished at step", e.Step)
	}
	return nil
}

func ExampleCallback() {
	out, err := os.MkdirTemp("", "run")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(out)
	_, err = stipple.Train(context.Background(), stipple.Training{
		Source:    "../testdata/squares",
		Settings:  []string{"model.widths=4", "train.steps=1000"},
		Out:       out,
		Callbacks: []task.Callback{stopAt(3)},
	})
	if err != nil {
		log.Panic(err)
	}
	// Output: finished at step 3
}

// A metric measures each sample as sums, and divides only at the end.
func ExampleMetric() {
	meanError := task.Metric{
		Score: func(sample, prediction data.Sample) task.Totals {
			truth, sum := sample.Fields["depth"].Values, 0.0
			for i, value := range prediction.Fields["depth"].Values {
				sum += math.Abs(float64(value - truth[i]))
			}
			return task.Totals{"error": {sum, float64(len(truth))}}
		},
		Figures: func(t task.Totals) task.Figures {
			if t["error"] == nil {
				return task.Figures{"mae": math.NaN()}
			}
			return task.Figures{"mae": t["error"][0] / t["error"][1]}
		},
		LowerIsBetter: true,
	}

	depths := func(values ...float32) data.Sample {
		field := data.Field{Kind: data.Depth, Shape: []int{1, len(values), 1}, Values: values}
		return data.Sample{Fields: map[string]data.Field{"depth": field}}
	}
	totals := task.Totals{}
	totals.Add(meanError.Score(depths(1, 2, 3), depths(1, 2, 4)))
	totals.Add(meanError.Score(depths(5), depths(7)))
	fmt.Println(totals, meanError.Figures(totals))
	// Output: map[error:[3 4]] map[mae:0.75]
}
