package training

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/internal/app/platform"
	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/runlog/console"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/train"
)

// A job is one rank's part in a run. Its fields are filled in their order, by the stages of [Train].
type job struct {
	options Options
	*recipe.Recipe
	fineTuning
	*platform.Platform
	console  *console.Console // silent on all ranks but 0
	recorder *recorder        // writes on rank 0 alone
	resume   resumeState
	sets     *dataset.Sets
	download string // what the run is about to fetch, for the user
	run      train.Run
	loop     train.Loop
}

// startJob reads the config, and opens the engine and MPI.
func startJob(o Options) (*job, error) {
	j := &job{options: o}
	if err := j.readRecipe(); err != nil {
		return nil, err
	}
	if o.Out == "" && !runfolder.IsRun(o.Source) {
		return nil, fault.Input("say where the run should go, with --out RUN")
	}
	j.options.Out = cmp.Or(o.Out, o.Source)
	if err := j.checkRunFolder(j.options.Out); err != nil {
		return nil, err
	}
	p, err := platform.OpenDistributed(j.Config, o.World)
	if err != nil {
		return nil, err
	}
	if !p.World.IsRankZero() {
		o.Messages = nil
	}
	j.Platform, j.console = p, console.New(o.Messages)
	j.recorder = &recorder{Console: j.console}
	j.LogMPITo(j.console.AppendToLog)
	return j, nil
}

// checkRunFolder refuses the folders that are given to --out by mistake.
func (j *job) checkRunFolder(out string) error {
	if err := j.CheckOutside(out); err != nil || runfolder.IsRun(out) {
		return err
	}
	if j.Data.Root != "" && recipe.Resolved(j.Data.Root) == recipe.Resolved(out) {
		return fault.Input("%s is the data folder: give --out a folder of the run's own, such as runs/first", out)
	}
	files, _ := os.ReadDir(out) // a folder that is absent holds no run
	for _, file := range files {
		if inner := filepath.Join(out, file.Name()); file.IsDir() && runfolder.IsRun(inner) {
			return fault.Input("%s holds other runs, such as %s: give --out a folder of the run's own", out, inner)
		}
	}
	return nil
}

// onRankZero does some work on rank 0 alone, and gives every rank its error.
func (j *job) onRankZero(work func() error) (err error) {
	if j.World.IsRankZero() {
		err = work()
	}
	return j.World.SyncError(err)
}

// openLogs is the first stage that changes the run folder.
func (j *job) openLogs() error {
	j.logResume()
	if j.loop.Ended() {
		return j.recorder.reopen(j.Config, &j.resume, j.sets, j.loop)
	}
	return j.recorder.begin(j.Config, &j.resume, j.sets, j.loop)
}

// close ends a job that had the given result.
func (j *job) close(ctx context.Context, err error) error {
	return j.Exit(errors.Join(err, j.recorder.close(ctx, err)))
}

// checkSameRun refuses ranks that were given different runs, as in a sweep started by
// mistake as one job. Paths and what concerns only one machine may differ.
func checkSameRun(w cluster.World, c *config.Config, out string) error {
	own := append(c.Settings(), config.Setting{Key: "--out", Value: filepath.Base(out)})
	own = slices.DeleteFunc(own, func(s config.Setting) bool { return c.Is(s.Key, config.Local) })
	all := cluster.AllGather(w, own)
	for rank, other := range all {
		if changes := diff(all[0], other); len(changes) > 0 {
			return cluster.OnAllRanks(fault.Input("ranks 0 and %d were given different runs, with %s: "+
				"all the processes of one mpirun or srun train one model", rank, changes[0]))
		}
	}
	return nil
}
