package segment

import (
	"cmp"
	"context"
	"errors"
	"image"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/dataset/read"
	"github.com/stipple-ml/stipple/internal/format/annotation"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/runlog/writers"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train/predict"
	"github.com/stipple-ml/stipple/task"
)

// predictSettings are the task's own keys in the section predict.
type predictSettings struct {
	// For segmentation: also write each class's probability.
	Probabilities bool `key:"probabilities"`
	// Also write [COCO JSON](annotations.md#writing-coco).
	COCO bool `key:"coco"`
	// For segmentation: what is averaged over views, the models of an ensemble and Monte Carlo samples. QuickNAT's authors add `logits`.
	Average string `key:"average" oneof:"probabilities logits"`
	// For segmentation: write labels in the input's own format (`auto`), as 3D Slicer's `seg.nrrd`, or as a `dicom-seg` that [refers to the input](scans.md#results).
	Format string `key:"format" oneof:"auto seg.nrrd dicom-seg"`
	// For segmentation: the classes or regions, or `foreground`, of which only the [largest component](segmentation.md#cleaning-up) is kept.
	KeepLargest []string `key:"keep_largest" empty:""`
	// For segmentation: the fewest pixels, at `data.spacing`, that a component of each may have, such as `{tumour: 50}`.
	MinComponent map[string]int `key:"min_component" min:"0" empty:""`
	// For segmentation: the side of the regions in which [large samples](segmentation.md#slides-and-large-volumes) are done. 0 uses them only where it must.
	Region int `key:"region_side" min:"0" max:"16384"`
}

// probabilities is the subfolder for the scores.
const probabilities = "probabilities"

// results writes label files, and tables with a row for each case and a column for each class.
type results struct {
	*setup
	tasks.Plain
	dir     string
	saved   *read.Case // the last one whose results were written as it was run
	mcStats *mcStats   // of the case in hand
	tables  map[string]*task.Table
	coco    *tasks.COCOFile
	summary *tasks.Summary
}

// Results implements [tasks.Setup].
func (s *setup) Results(dir string, warn tasks.Warn) tasks.Results {
	coco := tasks.NewCOCOFile(s.predict.COCO, dir, s.Data.Classes[1:], warn)
	r := &results{setup: s, dir: dir, tables: map[string]*task.Table{}, coco: coco}
	r.summary = tasks.NewSummary(dir, "region", r.outlineClasses())
	return r
}

// Total implements [tasks.Results].
func (r *results) Total() string { return r.summary.Total() }

// Run implements [tasks.Results].
func (r *results) Run(ctx context.Context, c *read.Case, job predict.Job) (data.Sample, error) {
	if err := c.Origin.CheckSEG(); err != nil && r.predict.Format == "dicom-seg" {
		return data.Sample{}, err
	}
	if r.isLarge(c) {
		return r.runLarge(ctx, c, job)
	}
	if job.MCSamples > 0 {
		r.mcStats = newMCStats(job.Space(), schemeOf(&r.Data))
		job.OnMCSample = r.mcStats.add
	}
	prediction, err := job.Prediction(ctx)
	return prediction, cmp.Or(c.Failure(), err)
}

// Write implements [tasks.Results].
func (r *results) Write(c *read.Case, prediction data.Sample) error {
	if r.saved == c {
		r.saved = nil
		return nil
	}
	f := prediction.Fields[labels]
	err := r.writeLabels(c.Origin, filepath.Join(r.dir, c.ID), f.Values)
	for name, folder := range map[string]string{scores: probabilities, entropy: entropy} {
		if f, ok := prediction.Fields[name]; ok {
			err = cmp.Or(err, c.Origin.Write(filepath.Join(r.dir, folder, c.ID), dataset.Raster(f), false))
		}
	}
	if err == nil && len(f.Space()) == 2 {
		err = r.measureAreas(c, func(offset, space []int) []float32 { return f.Values[offset[0]*space[1]:][:space[0]*space[1]] })
	}
	if err == nil && r.coco.Takes(c) {
		r.coco.Add(c, classMasks(f, len(r.Data.Classes)))
	}
	if err != nil || prediction.Spacing == nil && r.mcStats == nil {
		return err
	}
	pixels := make([]float64, len(r.Data.Classes))
	for _, class := range f.Values {
		pixels[int(class)]++
	}
	r.recordVolumes(c.ID, pixels, prediction.Spacing)
	if r.mcStats != nil {
		r.record("cv", c.ID, r.Data.Classes, r.mcStats.variation())
		r.record("iou", c.ID, r.Data.Classes, r.mcStats.agreement())
	}
	return nil
}

// classMasks gives one for each class above 0 that occurs in [height, width, 1], as COCO's stuff has them.
func classMasks(f data.Field, classes int) (masks []annotation.Mask) {
	size, boxes := image.Pt(f.Shape[1], f.Shape[0]), make([]image.Rectangle, classes)
	for i, class := range f.Values {
		if x, y := i%size.X, i/size.X; class > 0 {
			boxes[int(class)] = boxes[int(class)].Union(image.Rect(x, y, x+1, y+1))
		}
	}
	for class, box := range boxes {
		if !box.Empty() {
			m := annotation.EncodeMask(size, box, func(x, y int) bool { return f.Values[y*size.X+x] == float32(class) })
			m.Class, m.Score = class-1, 1
			masks = append(masks, m)
		}
	}
	return masks
}

func (r *results) writeLabels(o imageio.Origin, stem string, classes []float32) error {
	switch r.predict.Format {
	case "seg.nrrd":
		return o.WriteSlicerSegmentation(stem, classes, r.structures())
	case "dicom-seg":
		return o.WriteSEG(stem, classes, r.structures())
	}
	return o.WriteLabels(stem, classes, r.values())
}

// structures describes the classes after the background. They keep the values of the training files, where those can number them.
func (r *results) structures() (structures []imageio.Structure) {
	values := r.values()
	numbered := slices.Min(values[1:]) > 0 && slices.Max(values) < imageio.Coloured
	for class := 1; class < len(values); class++ {
		shade := preview.ClassColour(class)
		s, colour := imageio.Structure{Name: r.Data.Classes[class], Number: class}, config.Colour(shade.R, shade.G, shade.B)
		if numbered {
			s.Number = int(values[class])
		}
		if class < len(r.Predict.Colours) && r.Predict.Colours[class] > 0 {
			colour = r.Predict.Colours[class]
		} else if values[class] >= imageio.Coloured {
			colour = config.Label(values[class])
		}
		s.Colour = int32(colour)
		if !colour.IsColour() {
			s.Colour = imageio.Coloured | min(s.Colour, 255)*0x010101
		}
		structures = append(structures, s)
	}
	return structures
}

// values has what the training files had for each class, so 0/255 masks give 0/255 masks.
func (r *results) values() (values []int32) {
	for class := range r.Data.Classes {
		values = append(values, int32(class))
		if class < len(r.Predict.Values) {
			values[class] = int32(r.Predict.Values[class])
		}
	}
	return values
}

// recordVolumes takes the pixels of each class. It adds a column for each region that is more than a class.
func (r *results) recordVolumes(id string, pixels, spacing []float64) {
	voxel, columns := 1.0, slices.Clone(r.Data.Classes)
	for _, side := range spacing {
		voxel *= side
	}
	for class := range pixels {
		pixels[class] *= voxel
	}
	for _, region := range r.Data.OrderedRegions() {
		volume := 0.0
		for _, class := range region.Classes {
			volume += pixels[class]
		}
		if !slices.Contains(columns, region.Name) {
			columns, pixels = append(columns, region.Name), append(pixels, volume)
		}
	}
	r.record("volume", id, columns, pixels)
}

func (r *results) record(name, id string, columns []string, row []float64) {
	t := cmp.Or(r.tables[name], &task.Table{Name: name, Corner: "sample", Columns: columns})
	r.tables[name] = t
	t.Rows = append(t.Rows, id)
	t.Values = append(t.Values, row)
}

// Tally implements [tasks.Results].
func (r *results) Tally() (tasks.Tally, error) {
	t, err := r.summary.Tally(r.coco)
	for _, table := range r.tables {
		t.Tables = append(t.Tables, *table)
	}
	return t, err
}

// Merge implements [tasks.Results].
func (r *results) Merge(t tasks.Tally) {
	r.summary.Merge(t, r.coco)
	for _, table := range t.Tables {
		for i, id := range table.Rows {
			r.record(table.Name, id, table.Columns, table.Values[i])
		}
	}
}

// Close implements [tasks.Results].
func (r *results) Close() (err error) {
	for name, t := range r.tables {
		err = errors.Join(err, writers.UpdateTable(filepath.Join(r.dir, name+".csv"), *t))
	}
	return errors.Join(err, r.summary.Close(), r.coco.Close())
}
