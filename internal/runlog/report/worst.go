package report

import (
	"encoding/json"
	"path/filepath"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/runlog/viewer"
)

const worstFile = runfolder.Previews + "/worst.json"

// Worst is the validation samples on which a run's model does worst, which its report holds for the viewer.
type Worst struct {
	Step    int               `json:"step"`
	Set     string            `json:"set"`
	Samples []json.RawMessage `json:"samples"`

	Names  []string `json:"-"` // from the worst on
	folder history.Folder
	bytes  int
}

// FindWorst has no samples yet, and no set if the run has no validation.
func FindWorst(folder history.Folder) (*Worst, error) {
	r := &history.Run{Folder: folder}
	err := r.Update()
	best := r.Result()
	w := &Worst{Step: best.Step, folder: folder}
	for _, v := range r.At(best.Step) {
		if ranked := newRanking(readCSV(r.Folder, v.Samples), r.Status.Best); ranked != nil && (w.Set == "" || v.Split == best.Set) {
			w.Set, w.Names = v.Split, nil
			for _, s := range ranked.Worst {
				w.Names = append(w.Names, s.Name)
			}
		}
	}
	return w, err
}

// Add reports whether there is room for another like it.
func (w *Worst) Add(s viewer.Subject) bool {
	const mostPixels, mostBytes = 1 << 19, 5 << 20
	text, err := json.Marshal(s.Pack(mostPixels))
	if err == nil {
		w.Samples, w.bytes = append(w.Samples, text), w.bytes+len(text)
	}
	return w.bytes+len(text) <= mostBytes
}

// Save puts them where the report finds them.
func (w *Worst) Save() error {
	text, err := json.Marshal(w)
	if err != nil {
		return err
	}
	return atomicfile.Publish(filepath.Join(string(w.folder), worstFile), atomicfile.Text(string(text)))
}

// readWorst gives nil unless they are those of the run's model as it is now.
func readWorst(r *history.Run) *Worst {
	var w Worst
	if text, err := r.Read(worstFile); err != nil || json.Unmarshal(text, &w) != nil || w.Step != r.Result().Step {
		return nil
	}
	w.Samples = list(w.Samples)
	return &w
}
