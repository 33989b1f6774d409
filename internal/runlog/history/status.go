package history

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
)

// A Status is run.json: what the dashboard and trackers would otherwise have to read a checkpoint for.
type Status struct {
	ID      string   `json:"id"` // random, and kept when the run resumes
	State   string   `json:"state"`
	Step    int      `json:"step"`
	Length  int      `json:"length,omitempty"`
	Best    *Best    `json:"best,omitempty"`
	Planned []string `json:"planned,omitempty"` // the keys that the task or the data decided
	Error   string   `json:"error,omitempty"`   // why it failed
	Host    string   `json:"host,omitempty"`    // where it is running
}

// The states of a run. One that was killed cannot say so, and only a [Run] has that state.
const (
	Running  = "running"
	Finished = "finished"
	Stopped  = "stopped"
	Failed   = "failed"
	Killed   = "killed"
)

// Best says which weights the model has, and why.
type Best struct {
	Step          int    `json:"step"`
	Set           string `json:"set"`
	Metric        string `json:"figure,omitempty"` // none if the newest weights count as the best
	LowerIsBetter bool   `json:"lower_is_better"`
}

// Status is empty if it cannot be read.
func (f Folder) Status() (s Status) {
	if text, err := f.Read(runfolder.Status); err != nil || json.Unmarshal(text, &s) != nil {
		return Status{}
	}
	return s
}

// SetStatus replaces run.json.
func (f Folder) SetStatus(s Status) error {
	text, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Replace(atomicfile.OS{}, filepath.Join(string(f), runfolder.Status), atomicfile.Text(string(text)+"\n"))
}

// noteIfKilled goes by the run's lock. Some cluster file systems keep locks to one machine, so a run on another must also have fallen silent.
func (r *Run) noteIfKilled() {
	const silence = 10 * time.Minute
	here, _ := os.Hostname() // if it is unknown, it is another
	elsewhere := r.Status.Host != "" && r.Status.Host != here
	if r.Status.State != Running || elsewhere && time.Since(r.Updated) < silence || !runfolder.IsIdle(string(r.Folder)) {
		return
	}
	r.Status = r.Folder.Status() // it may have just ended
	if r.Status.State == Running {
		r.Status.State = Killed
	}
}
