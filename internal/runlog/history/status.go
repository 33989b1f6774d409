package history

import (
	"encoding/json"
	"path/filepath"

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
}

// The states of a run. One that was killed is still running.
const (
	Running  = "running"
	Finished = "finished"
	Stopped  = "stopped"
	Failed   = "failed"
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
