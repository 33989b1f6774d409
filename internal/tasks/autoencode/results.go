package autoencode

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/dataset/read"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train/predict"
	"github.com/stipple-ml/stipple/nn"
)

// predictSettings are the task's own keys in the section predict.
type predictSettings struct {
	// How many to sample from an [autoencoder](autoencode.md#results).
	Hypotheses int `key:"hypotheses" min:"0" max:"32"`
}

type results struct {
	*setup
	tasks.Plain
	dir       string
	predictor *predict.Predictor // of the last job
}

// Results implements [tasks.Setup].
func (s *setup) Results(dir string, _ tasks.Warn) tasks.Results { return &results{setup: s, dir: dir} }

// encoded is the size at which an image of some size is encoded. That may be nil for not known.
func (s *setup) encoded(space []int) []int {
	if s.Data.Size != nil {
		return s.Data.Size
	}
	return space
}

// checkWhole refuses an image that would be cut into windows.
func (s *setup) checkWhole(name string, space []int) error {
	if space, tile := s.encoded(space), predict.Tile(s.Config); space[0] > tile[0] || space[1] > tile[len(tile)-1] {
		return fault.Input("%s cannot be encoded in windows, since codes cannot be averaged: raise predict.tile to %d",
			name, slices.Max(space))
	}
	return nil
}

// Run implements [tasks.Results].
func (r *results) Run(ctx context.Context, c *read.Case, job predict.Job) (data.Sample, error) {
	if len(job.Members) > 1 {
		return data.Sample{}, fault.Input("%s cannot be encoded by an ensemble, since codes cannot be averaged: use one model",
			c.Origin.Path)
	}
	if err := r.checkWhole(c.Origin.Path, c.Origin.Array.Space()); err != nil {
		return data.Sample{}, err
	}
	r.predictor = job.Members[0].Predictor
	return job.Prediction(ctx)
}

// Write implements [tasks.Results].
func (r *results) Write(c *read.Case, prediction data.Sample) error {
	f := prediction.Fields[codes]
	err := cmp.Or(tasks.WritePhoto(filepath.Join(r.dir, c.ID), prediction.Fields[images]),
		imageio.WriteIntegers(filepath.Join(r.dir, codes, c.ID+".npy"), dataset.Raster(f)))
	if err != nil || r.predictor == nil {
		return err
	}
	return r.writeHypotheses(r.predictor, c.ID, f, prediction.Space())
}

// sample decodes indices of [h, w, codebooks] with n random masks, and brings the results to the image's size, if that is known.
func (r *results) sample(p *predict.Predictor, indices data.Field, n int, space []int) (generated []data.Field, err error) {
	for i := range n {
		batch := tensor.Tensor{Shape: append([]int{1}, indices.Shape...), Values: indices.Values}
		t, err := p.Apply(fmt.Sprint("decode", n, i), batch, func(s nn.Scope, x graph.Node) graph.Node {
			return r.decode(s, graph.Slice(r.model.Sample(quantiser(s), x, n), 0, i, i+1))
		})
		if err != nil {
			return nil, err
		}
		s := data.Sample{Fields: map[string]data.Field{images: {Shape: t.Shape[1:], Values: t.Values}}}
		if encoded := r.encoded(space); encoded != nil {
			s = data.Crop(s, []int{0, 0}, encoded)
		}
		if space != nil {
			s = data.Resize(s, space)
		}
		generated = append(generated, s.Fields[images])
	}
	return generated, nil
}

func (r *results) writeHypotheses(p *predict.Predictor, id string, indices data.Field, space []int) error {
	generated, err := r.sample(p, indices, r.predict.Hypotheses, space)
	var panels []image.Image
	for i, f := range generated {
		err = cmp.Or(err, tasks.WritePhoto(filepath.Join(r.dir, "hypotheses", id, strconv.Itoa(i)), f))
		panels = append(panels, preview.Captioned(preview.Unstretched(f), fmt.Sprint("hypothesis ", i)))
	}
	if err != nil || panels == nil || !r.Predict.Previews {
		return err
	}
	return imageio.WritePNG(filepath.Join(r.dir, "hypotheses", id+".png"), preview.Grid(2000, panels...))
}

// Intercept implements [tasks.Results]. It decodes a file of codes. Codes are NumPy files of int32, which no photograph is.
func (r *results) Intercept(p *predict.Predictor, e *dataset.Entry) (bool, error) {
	path := e.Files[images][0]
	if !strings.EqualFold(filepath.Ext(path), ".npy") {
		return false, nil
	}
	file, err := imageio.Open(path)
	if err != nil {
		return false, err
	}
	a, err := file.Decode()
	if err != nil || a.Type.Kind != 'i' || a.Type.Bytes < 4 {
		return false, err
	}
	raster, books := a.Raster(), 1
	if r.model.Hypotheses > 0 && r.model.SecondCodebook {
		books = 2
	}
	if len(raster.Shape) != 3 || raster.Shape[2] != books || slices.Min(raster.Values) < 0 ||
		int(slices.Max(raster.Values)) >= r.model.Codes {
		return true, fault.Input("%s must have codes of [height, width, %d], from 0 to %d: use the model that wrote it",
			path, books, r.model.Codes-1)
	}
	indices := data.Field{Shape: raster.Shape, Values: raster.Values}
	generated, err := r.sample(p, indices, 1, nil)
	if err != nil {
		return true, err
	}
	return true, cmp.Or(tasks.WritePhoto(filepath.Join(r.dir, e.ID), generated[0]), r.writeHypotheses(p, e.ID, indices, nil))
}
