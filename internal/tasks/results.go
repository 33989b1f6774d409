package tasks

import (
	"context"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/read"
	"github.com/stipple-ml/stipple/internal/format/annotation"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/train/predict"
	"github.com/stipple-ml/stipple/task"
)

// Results saves predictions.
type Results interface {
	// Intercept is offered each input first, and reports whether it has dealt with it, as with a file of an earlier result.
	Intercept(*predict.Predictor, *dataset.Entry) (bool, error)
	// Run runs a case's job. It gives no fields if it has already saved all that it found.
	Run(ctx context.Context, c *read.Case, job predict.Job) (data.Sample, error)
	Write(c *read.Case, prediction data.Sample) error
	// Tally ends the cases so far, in place of Close, and gives their part of what covers all cases. Other results can Merge that.
	Tally() (Tally, error)
	Merge(Tally)
	// Close writes what covers all cases.
	Close() error
	// Total says in a line what was found in all cases, or is "".
	Total() string
}

// A Tally is what some cases add to the tables and messages about all. It can be sent to another rank, or kept for another run.
type Tally struct {
	Summary SummaryRows
	COCO    annotation.Results
	Tables  []task.Table
	Lists   [][]string // of the task's own
}

// Plain is part of [Results] that only run their jobs, and have nothing to write at the end.
type Plain struct{}

// Intercept implements [Results].
func (Plain) Intercept(*predict.Predictor, *dataset.Entry) (bool, error) { return false, nil }

// Run implements [Results].
func (Plain) Run(ctx context.Context, _ *read.Case, job predict.Job) (data.Sample, error) {
	return job.Prediction(ctx)
}

// Tally implements [Results].
func (Plain) Tally() (Tally, error) { return Tally{}, nil }

// Merge implements [Results].
func (Plain) Merge(Tally) {}

// Close implements [Results].
func (Plain) Close() error { return nil }

// Total implements [Results].
func (Plain) Total() string { return "" }

// WriteField saves disparity, flow or depth, in the format of the path's extension.
func WriteField(path string, f data.Field) error { return imageio.WriteField(path, dataset.Raster(f)) }

// WritePhoto saves an image with values from 0 to 1 as a PNG.
func WritePhoto(stem string, f data.Field) error {
	return imageio.WritePhoto(stem+".png", dataset.Raster(f))
}
