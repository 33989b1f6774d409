package training

import (
	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/inventory"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/runlog/writers"
	"github.com/stipple-ml/stipple/internal/train"
)

// checkRecords warns of the files that a resumed run has lost, apart from its metrics, and backs up a
// damaged data.csv. It reports whether that needs to be written again.
func (k *recorder) checkRecords(resume *resumeState, sets *dataset.Sets) (dataLost bool, err error) {
	if resume.fresh() {
		return false, nil
	}
	if path := k.folder.Path(runfolder.Config); !recipe.Exists(path) {
		k.Logf("warning: %s is missing, so it is written again", path)
	}
	if history.Folder(k.folder.Dir).Status().ID == "" {
		k.Logf("warning: %s is missing or damaged, so it is written again, with a new id", k.folder.Path(runfolder.Status))
	}
	listed := resume.data.samples
	if resume.data.whole && (listed.Has(resume.record.Digests) || listed.Has(inventory.Digests(sets))) {
		return false, nil
	}
	k.Logf("warning: %s is missing, damaged or out of date, so it is written again from the data", k.folder.Path(runfolder.Data))
	return true, k.backUp(runfolder.Data)
}

// rewindMetrics brings metrics.jsonl back to the checkpoint, and counts its rows.
func (k *recorder) rewindMetrics(resume *resumeState) (int, error) {
	mark := writers.Mark{Step: -1}
	if state := resume.record.Loop; !resume.fresh() {
		mark = writers.Mark{Rows: resume.record.Rows, Step: state.Step, Validated: state.Validated == state.Step}
	}
	return writers.RewindMetrics(k.folder, mark, k.Logf)
}

// reopen is for a run that has ended. Its records stay as they are, unless they are damaged, or a crash
// has come between its last checkpoint and its model, or an attempt to go on has saved nothing.
func (k *recorder) reopen(c *config.Config, resume *resumeState, sets *dataset.Sets, loop train.Loop) error {
	k.config = resume.recipe.Config
	dataLost, err := k.checkRecords(resume, sets)
	if err != nil {
		return err
	}
	k.startReporters(c, resume, loop.State)
	if dataLost {
		if err := k.recordData(sets, resume.data.gone); err != nil {
			return err
		}
	}
	if !recipe.Exists(k.folder.Path(runfolder.Config)) {
		if err := k.folder.WriteConfig(k.config.YAML(nil)); err != nil {
			return err
		}
	}
	if _, err := k.rewindMetrics(resume); err != nil {
		return err
	}
	if err := k.folder.Tidy(resume.record.Loop.Step); err != nil {
		return err
	}
	return k.restoreModel(resume.snapshot)
}
