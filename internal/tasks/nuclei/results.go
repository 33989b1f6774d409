package nuclei

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"image/color"
	"math"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/imageio"
	"github.com/stipple-ml/stipple/internal/instances"
	"github.com/stipple-ml/stipple/internal/picture"
	"github.com/stipple-ml/stipple/internal/predict"
	"github.com/stipple-ml/stipple/internal/tasks"
)

type results struct {
	*setup
	tasks.Plain
	dir string
}

// Results implements [tasks.Setup].
func (s *setup) Results(dir string) tasks.Results { return results{setup: s, dir: dir} }

// cells lists a prediction's. Without types, a cell's confidence is its mean probability.
func cells(prediction data.Sample) []instances.Cell {
	m := instanceMap(prediction)
	found := m.Cells()
	for i := 0; m.Types == nil && i < len(found); i++ {
		found[i].Confidence = found[i].Mean(prediction.Fields[nucleus].Values, m.Width)
	}
	return found
}

// Write implements [tasks.Results].
func (r results) Write(c *dataset.Case, prediction data.Sample) error {
	stem, f := filepath.Join(r.dir, c.ID), prediction.Fields[ids]
	records, err := instances.CreateRecords(stem, r.Data.Classes)
	if err != nil {
		return err
	}
	defer records.Discard()
	for _, cell := range cells(prediction) {
		err = cmp.Or(err, records.Write(cell))
	}
	return cmp.Or(err, imageio.WriteIDs(stem, &imageio.Raster{Shape: f.Shape, Values: f.Values}), records.Close())
}

// Run implements [tasks.Results]. A sample larger than predict.region is done region by
// region, and its cells go to the disk as they are found.
func (r results) Run(ctx context.Context, c *dataset.Case, job predict.Job) (data.Sample, error) {
	const overlap = 96
	_, space := c.Grid()
	if slices.Max(space) <= r.Predict.Region {
		prediction, err := job.Prediction(ctx)
		return prediction, cmp.Or(c.Err, err)
	}
	stem, size := filepath.Join(r.dir, c.ID), image.Pt(space[1], space[0])
	records, err := instances.CreateRecords(stem, r.Data.Classes)
	if err != nil {
		return data.Sample{}, err
	}
	defer records.Discard()
	out, err := newIDs(stem, size)
	if err != nil {
		return data.Sample{}, err
	}
	defer out.Discard()
	overview := picture.Photo(c.Thumbnail().Fields[images])
	regions := instances.Tiles(size, r.Predict.Region, overlap)
	stitcher := instances.NewStitcher(regions, func(cell instances.Cell) error {
		overview.SetRGBA(int(cell.X)*overview.Rect.Dx()/size.X, int(cell.Y)*overview.Rect.Dy()/size.Y, picture.NucleusColour(max(cell.Type, 1)))
		return records.Write(cell)
	}, out.Write)
	for _, region := range regions {
		found, err := cellsIn(ctx, job, region)
		if err = cmp.Or(c.Err, err); err == nil {
			err = stitcher.Add(found)
		}
		if err != nil {
			return data.Sample{}, err
		}
	}
	if err = cmp.Or(out.Close(), records.Close()); err == nil && r.Predict.Previews {
		err = imageio.WritePNG(filepath.Join(r.dir, "previews", c.ID+".png"), picture.Captioned(overview, "a dot for each cell"))
	}
	return data.Sample{}, err
}

// cellsIn does not ask the model about a blank region.
func cellsIn(ctx context.Context, job predict.Job, region image.Rectangle) ([]instances.Cell, error) {
	job.Members = slices.Clone(job.Members)
	for i, m := range job.Members {
		s := m.Crop([]int{region.Min.Y, region.Min.X}, []int{region.Dy(), region.Dx()})
		if job.Members[i].Source = predict.Whole(s); i == 0 && isBlank(s.Fields[images]) {
			return nil, context.Cause(ctx)
		}
	}
	prediction, err := job.Prediction(ctx)
	if err != nil {
		return nil, err
	}
	return cells(prediction), nil
}

// isBlank reports whether no block of 4×4 pixels stands out, as even one faint nucleus would.
func isBlank(f data.Field) bool {
	const block, contrast = 4, 0.06
	small := data.Resize(data.Sample{Fields: map[string]data.Field{images: f}}, []int{max(f.Shape[0]/block, 1), max(f.Shape[1]/block, 1)}).Fields[images]
	for i, v := range small.Values {
		if math.Abs(float64(v-small.Values[i%small.Channels()])) > contrast {
			return false
		}
	}
	return true
}

// idFile takes the rows of an instance map.
type idFile interface {
	Write(ids []int32) error
	Close() error
	Discard()
}

// newIDs streams a slide's map into a TIFF file. A smaller one is held, so that it can be a PNG.
func newIDs(stem string, size image.Point) (idFile, error) {
	if size.X*size.Y > 1<<25 {
		return imageio.CreateIDs(stem+".tif", size)
	}
	return &heldIDs{stem, imageio.Raster{Shape: []int{size.Y, size.X, 1}}}, nil
}

type heldIDs struct {
	stem string
	imageio.Raster
}

func (h *heldIDs) Write(ids []int32) error {
	for _, id := range ids {
		h.Values = append(h.Values, float32(id))
	}
	return nil
}

func (h *heldIDs) Close() error { return imageio.WriteIDs(h.stem, &h.Raster) }
func (h *heldIDs) Discard()     {}

func preview(s, prediction data.Sample) image.Image {
	photo := picture.Photo(s.Fields[images])
	panels := []image.Image{picture.Captioned(photo, "input")}
	for i, from := range []data.Sample{s, prediction} {
		if _, ok := from.Fields[ids]; !ok {
			continue
		}
		m, kinds := instanceMap(from), map[int]int{}
		for _, cell := range m.Cells() {
			kinds[cell.ID] = cell.Type
		}
		outlined := picture.Outlines(photo, m.IDs, m.Width, func(id int) color.RGBA {
			if m.Types == nil {
				return picture.ClassColour(id)
			}
			return picture.NucleusColour(kinds[id])
		})
		panels = append(panels, picture.Captioned(outlined, fmt.Sprintf("%s, %d cells", []string{"truth", "prediction"}[i], len(kinds))))
	}
	return picture.Grid(2400, panels...)
}
