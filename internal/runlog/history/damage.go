package history

import (
	"fmt"

	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
)

// Damage says what the run's folder has lost, of what is shown from it.
func (r *Run) Damage() (losses []string) {
	tell := func(format string, args ...any) { losses = append(losses, fmt.Sprintf(format, args...)) }
	if r.skipped > 0 {
		tell("%s is damaged: lines that cannot be read are left out", runfolder.Metrics)
	}
	if result := r.Result(); r.Status.Best != nil && result.Set != Train && result.Metrics == nil {
		tell("%s has no row for %s at the best step, %d", runfolder.Metrics, result.Set, result.Step)
	} else if r.Status.State == Finished && r.latest.Step < r.Status.Step {
		tell("%s ends at step %d of %d", runfolder.Metrics, r.latest.Step, r.Status.Step)
	}
	if r.Status.State == "" && r.index != nil {
		tell("%s is missing or damaged, so the last step is shown and not the best: stipple train RUN restores it", runfolder.Status)
	}
	if r.Settings == nil && r.index != nil {
		tell("%s is missing or damaged, so no settings are shown", runfolder.Config)
	}
	return losses
}
