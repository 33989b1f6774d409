package writers

import (
	"io"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/task"
)

// Files writes each record's pictures and tables to a run folder.
type Files struct{ Folder *runfolder.Folder }

// Write implements [task.Sink].
func (f Files) Write(r task.Record) error {
	for name, im := range r.Pictures {
		path := f.Folder.Path(runfolder.Previews, runfolder.StepName(r.Step, r.Split+"-"+name+".png"))
		if err := atomicfile.Publish(path, func(w io.Writer) error { return preview.Encode(w, im) }); err != nil {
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
