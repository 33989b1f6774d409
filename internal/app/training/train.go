// Package training starts and resumes runs, and checks data before one: it finds and plans the
// data, builds the loop, and records the run in its folder.
package training

import (
	"context"
	"io"
	"path/filepath"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/train"
	"github.com/stipple-ml/stipple/task"
)

// Options describe a run to start or resume.
type Options struct {
	Source    string // a config file, a data folder, a manifest or a run folder
	Overrides []string
	Out       string // may be empty if Source is a run folder
	Messages  io.Writer
	Sinks     []task.Sink
	Callbacks []task.Callback

	// Tests replace these.
	FS    atomicfile.FS
	World cluster.World
}

// A Result says how a run ended, and where its model is.
type Result struct {
	train.Outcome
	Model    string
	RankZero bool // this process is the one that reports
}

// Train starts a run, or resumes the one in its folder. It changes nothing there
// until the config and the data have passed every check.
func Train(ctx context.Context, o Options) (result Result, err error) {
	j, err := startJob(o)
	if err != nil {
		return result, err
	}
	defer func() { err = j.close(ctx, err) }()

	if err := j.loadResumeState(ctx); err != nil {
		return result, err
	}
	if err := j.findData(ctx); err != nil {
		return result, err
	}
	if err := j.buildLoop(ctx); err != nil {
		return result, err
	}
	if err := j.onRankZero(j.openLogs); err != nil {
		return result, err
	}
	hadEnded, cutShort := j.loop.Ended(), j.loop.CutShort()
	outcome, err := j.loop.Train(ctx)
	if err == nil {
		if !hadEnded && j.World.IsRankZero() && j.Log.Previews > 0 {
			if err := j.keepWorst(ctx); err != nil && ctx.Err() == nil {
				j.console.Logf("warning: the report lacks the worst samples: %v", err)
			}
		}
		j.logOutcome(outcome, hadEnded, cutShort)
	}
	return Result{outcome, filepath.Join(j.options.Out, runfolder.Model), j.World.IsRankZero()}, err
}
