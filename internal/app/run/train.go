package run

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/runlog/console"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/train"
	"github.com/stipple-ml/stipple/task"
)

// Training describes a run to start or resume.
type Training struct {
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

// Trained says how a run ended, and where its model is.
type Trained struct {
	train.Outcome
	Model string
	Leads bool // this process is the one that reports
}

// Train starts a run, or resumes the one in its folder. It changes nothing there
// until the config and the data have passed every check.
func Train(ctx context.Context, t Training) (result Trained, err error) {
	r, err := readRecipe(t.Source, t.Overrides)
	if err != nil {
		return result, err
	}
	if t.Out == "" && !runfolder.IsRun(t.Source) {
		return result, fault.Input("say where the run should go, with --out RUN")
	}
	t.Out = cmp.Or(t.Out, t.Source)
	if err := r.checkRunFolder(t.Out); err != nil {
		return result, err
	}
	p, err := openTogether(r.Config, t.World)
	if err != nil {
		return result, err
	}
	w := p.World
	if !w.IsRankZero() {
		t.Messages = nil
	}
	k := &keeper{Console: console.New(t.Messages), config: r.Config}
	defer func() { err = p.leave(errors.Join(err, k.close(ctx, err))) }()

	if p.mpi != nil {
		p.mpi.Log = k.AppendToLog
	}
	if err := checkSameRun(w, r.Config, t.Out); err != nil {
		return result, err
	}
	newest, err := fromLeader(w, func() (*checkpoint.File, error) { return k.open(t) })
	if err != nil {
		return result, err
	}
	r, err = r.tuned(w, newest, k.Logf)
	if err != nil {
		return result, err
	}
	k.config = r.Config
	past, err := readPast(newest, t.Out, r)
	if err := w.SyncError(err); err != nil {
		return result, err
	}
	sets, err := r.findData(ctx, w, past)
	if err != nil {
		return result, err
	}
	loop, err := r.newLoop(ctx, p, sets, past, k, t)
	if err != nil {
		return result, err
	}
	if w.IsRankZero() {
		past.explain(r, loop, sets, k.folder, k.Logf)
		if loop.Ended() {
			err = k.reopen(past, loop)
		} else {
			err = k.begin(past, sets, loop)
		}
	}
	if err := w.SyncError(err); err != nil {
		return result, err
	}
	outcome, err := loop.Train(ctx)
	if err == nil && w.IsRankZero() {
		k.conclude(outcome, loop.Clock(), past)
	}
	return Trained{outcome, filepath.Join(t.Out, runfolder.Model), w.IsRankZero()}, err
}
