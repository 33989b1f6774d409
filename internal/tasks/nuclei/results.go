package nuclei

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/base/sysmem"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/read"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/tasks/nuclei/instances"
	"github.com/stipple-ml/stipple/internal/train/predict"
)

type results struct {
	*setup
	tasks.Plain
	dir     string
	warn    tasks.Warn
	coco    *tasks.COCOFile
	summary *tasks.Summary
	scales  *scaleReport
}

// Results implements [tasks.Setup].
func (s *setup) Results(dir string, warn tasks.Warn) tasks.Results {
	classes := []string{nucleus}
	if s.Data.Classes != nil {
		classes = s.Data.Classes[1:]
	}
	return results{
		setup: s, dir: dir, warn: warn, scales: new(scaleReport),
		coco: tasks.NewCOCOFile(s.predict.COCO, dir, classes, warn), summary: tasks.NewSummary(dir, "cell", s.cellClasses()),
	}
}

// Tally implements [tasks.Results].
func (r results) Tally() (tasks.Tally, error) {
	t, err := r.summary.Tally(r.coco)
	t.Lists = [][]string{r.scales.estimated, r.scales.calibrated, r.scales.mismatched}
	return t, err
}

// Merge implements [tasks.Results].
func (r results) Merge(t tasks.Tally) {
	r.summary.Merge(t, r.coco)
	for i, list := range []*[]string{&r.scales.estimated, &r.scales.calibrated, &r.scales.mismatched} {
		*list = append(*list, t.Lists[i]...)
	}
}

// Close implements [tasks.Results].
func (r results) Close() error {
	r.scales.tell(r.setup, r.warn)
	return errors.Join(r.summary.Close(), r.coco.Close())
}

// Total implements [tasks.Results].
func (r results) Total() string {
	if estimates := r.scales.estimates(r.setup); estimates != "" && r.data.Rescale > 0 {
		return estimates + "\n" + r.summary.Total()
	}
	return r.summary.Total()
}

// cells lists a prediction's. Without types, a cell's confidence is its mean probability.
func cells(prediction data.Sample) []instances.Cell {
	m := instanceMap(prediction)
	found := m.Cells()
	if m.Types == nil {
		for i := range found {
			found[i].Confidence = found[i].Mean(prediction.Fields[nucleus].Values, m.Width)
		}
	}
	return found
}

// Write implements [tasks.Results].
func (r results) Write(c *read.Case, prediction data.Sample) error {
	out, err := r.create(c, scaleOf(prediction))
	if err != nil {
		return err
	}
	defer out.discard()
	for _, cell := range cells(prediction) {
		err = cmp.Or(err, out.addCell(cell))
	}
	err = cmp.Or(err, out.addRows(toInts(prediction.Fields[ids])))
	if err != nil {
		return err
	}
	return out.close()
}

// Run implements [tasks.Results]. An image that is much larger than predict.region is done region by region.
func (r results) Run(ctx context.Context, c *read.Case, job predict.Job) (data.Sample, error) {
	_, space := c.Grid()
	if c.Slide != nil && r.Data.Size != nil {
		return data.Sample{}, fault.Input("%s is a slide, and the model takes whole images at data.size: "+
			"cut it into patches, or train without data.size", c.Origin.Path)
	}
	if err := r.checkRegion(space[len(space)-2:], sysmem.Memory()); err != nil {
		return data.Sample{}, err
	}
	prediction, z, err := r.asItIs(ctx, &job)
	if err != nil || prediction.Fields != nil {
		return prediction, cmp.Or(c.Err, err)
	}
	own, seen, region := slices.Max(space), slices.Max(z.of(space)), r.predict.Region
	if len(space) == 3 || r.Data.Size != nil || own <= region && seen <= 2*region || c.Slide == nil && seen <= region {
		prediction, err := r.whole(ctx, job, z)
		return prediction, cmp.Or(c.Err, err)
	}
	return data.Sample{}, r.byRegions(ctx, c, job, z)
}

// byRegions sends the cells to the disk as they are found. The network sees regions of up to predict.region.
func (r results) byRegions(ctx context.Context, c *read.Case, job predict.Job, z scale) error {
	const overlap = 96
	_, space := c.Grid()
	size := image.Pt(space[1], space[0])
	out, err := r.create(c, z)
	if err != nil {
		return err
	}
	defer out.discard()
	if r.Predict.Previews {
		out.overview = newOverview(c, r.cellClasses())
	}
	zoom := max(z.y, z.x)
	margin := int(overlap / zoom)
	side := max(int(float64(r.predict.Region)/max(zoom, 0.5)), margin+margin/3) // a row of regions is held on the image's grid
	regions, skipped := instances.Tiles(size, side, margin), 0
	stitcher := instances.NewStitcher(regions, out.addCell, out.addRows)
	for _, region := range regions {
		found, blank, err := r.cellsIn(ctx, job, region, z)
		if blank {
			skipped++
		}
		err = cmp.Or(c.Err, err)
		if err == nil {
			err = stitcher.Add(slices.DeleteFunc(found, func(cell instances.Cell) bool {
				return !r.wanted(cell.Area, !cell.Box.Add(region.Min).In(image.Rectangle{Max: size}.Inset(1)))
			}))
		}
		if err != nil {
			return err
		}
	}
	if skipped > 0 {
		r.warn("%d of the %d regions of %s were skipped as blank: if it has fainter nuclei, lower predict.blank",
			skipped, len(regions), c.Origin.Path)
	}
	err = out.close()
	if err == nil && r.Predict.Previews {
		err = imageio.WritePNG(filepath.Join(r.dir, "previews", c.ID+".png"), out.overview.picture(out.census))
	}
	return err
}

// checkRegion refuses a region whose pixels, outputs and watershed cannot be held at once.
func (s *setup) checkRegion(space []int, memory int64) error {
	pixels := float64(min(space[0], s.predict.Region)) * float64(min(space[1], s.predict.Region))
	need := pixels * s.bytesPerPixel()
	return sysmem.Check(fmt.Sprint("a predict.region of ", s.predict.Region), need, memory, "lower it")
}

func (s *setup) bytesPerPixel() float64 {
	const nucleusAndHV, watershed = 4, 6 // arrays of 4 bytes a pixel
	return 4 * float64(*s.Data.Channels+len(s.Data.Classes)+nucleusAndHV+watershed)
}

// cellsIn does not ask the model about a blank region.
func (r results) cellsIn(ctx context.Context, job predict.Job, region image.Rectangle, z scale) (found []instances.Cell, blank bool, err error) {
	space := []int{region.Dy(), region.Dx()}
	job = job.On(func(source predict.Source) predict.Source {
		return rescaled(source, []int{region.Min.Y, region.Min.X}, space, z)
	})
	first, _ := job.Members[0].Grid()
	if isBlank(first.Fields[images], r.predict.Blank) {
		return nil, true, context.Cause(ctx)
	}
	prediction, err := r.within(ctx, job, first, space)
	if err != nil {
		return nil, false, err
	}
	return cells(prediction), false, nil
}

// isBlank reports whether no block of 4×4 pixels stands out, as even one faint nucleus would.
func isBlank(f data.Field, contrast float64) bool {
	const block = 4
	small := dataset.Resized(f, []int{max(f.Shape[0]/block, 1), max(f.Shape[1]/block, 1)})
	for i, v := range small.Values {
		if math.Abs(float64(v-small.Values[i%small.Channels()])) >= contrast {
			return false
		}
	}
	return true
}
