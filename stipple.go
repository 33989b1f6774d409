// Package stipple trains and runs dense-prediction vision models. It is the front
// door for Go programs: what it does, the stipple command does too.
//
// Everything that is registered is a struct, which holds its defaults. Its fields that have a tag
// key are config keys, and may have the tags min, max and oneof:
//
//	type focal struct {
//		Gamma float64 `key:"gamma" min:"0"`
//	}
//
// Register before calling [Main], [Train] or [Load]. A name is a lower-case word, and using one twice panics.
// A registered model or task takes the place of a built-in one of the same name. Losses, metrics, augmentations
// and data share their names: a struct that has the methods of several is registered once, and acts as them all.
package stipple

import (
	"context"
	"io"
	"os"

	"github.com/stipple-ml/stipple/internal/app/cli"
	"github.com/stipple-ml/stipple/internal/app/training"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/task"
)

// Main runs the stipple command with the process's arguments, and exits.
func Main() { os.Exit(cli.Run(os.Args[1:], os.Stdout, os.Stderr)) }

// ErrInput matches, by [errors.Is], a mistake in the config or the data.
var ErrInput = fault.ErrInput

// A Training describes a run. It may gain fields, so write it with field names.
type Training struct {
	// Source is a config file, a data folder, a manifest or a run folder.
	Source string
	// Settings override keys, each written as "train.steps=500".
	Settings []string
	// Out is the run folder. It may be empty if Source is one.
	Out string
	// Messages receives progress. Nil is silent.
	Messages io.Writer

	// Sinks receive the records that the run's logs do, and Callbacks follow the run and may stop it.
	Sinks     []task.Sink
	Callbacks []task.Callback
}

// Train starts a run or resumes it, and returns the path of its model. If ctx is
// cancelled, it saves a checkpoint and returns the cause. Under mpirun or srun every
// rank calls it once, and only rank 0 uses its messages, sinks and callbacks.
func Train(ctx context.Context, t Training) (model string, err error) {
	defer cluster.Finalize()
	result, err := training.Train(ctx, training.Options{
		Source: t.Source, Overrides: t.Settings, Out: t.Out, Messages: t.Messages, Sinks: t.Sinks, Callbacks: t.Callbacks,
	})
	if err != nil {
		return "", err
	}
	return result.Model, nil
}
