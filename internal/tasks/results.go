package tasks

import (
	"context"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/train/predict"
)

// Results saves predictions.
type Results interface {
	// Run runs a case's job. It gives no fields if it has already saved all that it found.
	Run(ctx context.Context, c *dataset.Case, job predict.Job) (data.Sample, error)
	Write(c *dataset.Case, prediction data.Sample) error
	// Close writes what covers all cases.
	Close() error
}

// A Decoder is [Results] that can also take files that earlier predictions wrote.
type Decoder interface {
	// Decode reports whether the entry was such a file.
	Decode(*predict.Predictor, *dataset.Entry) (bool, error)
}

// Subfolders lists where results may lie, within their folder.
var Subfolders = []string{
	"", "previews", "probabilities", "entropy", "uncertainty", "depth", "clouds", "paths", "codes", "hypotheses", "types",
}

// Plain is part of [Results] that only run their jobs, and have nothing to write at the end.
type Plain struct{}

// Run implements [Results].
func (Plain) Run(ctx context.Context, _ *dataset.Case, job predict.Job) (data.Sample, error) {
	return job.Prediction(ctx)
}

// Close implements [Results].
func (Plain) Close() error { return nil }

// WriteField saves disparity, flow or depth, in the format of the path's extension.
func WriteField(path string, f data.Field) error { return imageio.WriteField(path, dataset.Raster(f)) }

// WritePhoto saves an image with values from 0 to 1 as a PNG.
func WritePhoto(stem string, f data.Field) error {
	return imageio.WritePhoto(stem+".png", dataset.Raster(f))
}
