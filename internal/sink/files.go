package sink

import (
	"github.com/stipple-ml/stipple/internal/imageio"
	"github.com/stipple-ml/stipple/internal/runfolder"
	"github.com/stipple-ml/stipple/task"
)

// Files writes each record's pictures and tables to a run folder.
type Files struct{ Folder *runfolder.Folder }

// Write implements [task.Sink].
func (f Files) Write(r task.Record) error {
	for name, im := range r.Pictures {
		if err := imageio.WritePNG(f.Folder.Path(runfolder.Previews, runfolder.StepName(r.Step, r.Split+"-"+name+".png")), im); err != nil {
			return err
		}
	}
	for _, t := range r.Tables {
		if err := WriteTable(f.Folder.Path(runfolder.Validation, runfolder.StepName(r.Step, r.Split+"."+t.Name+".csv")), t); err != nil {
			return err
		}
	}
	return nil
}
