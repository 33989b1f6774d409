package dataset

import (
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/ir"
)

// Filled is a field of [space..., 1] that has one value everywhere.
func Filled(kind data.Kind, space []int, value float32) data.Field {
	shape := append(slices.Clone(space), 1)
	return data.Field{Kind: kind, Shape: shape, Values: slices.Repeat([]float32{value}, ir.Size(shape))}
}

// Resized is [data.Resize] for one field.
func Resized(f data.Field, space []int) data.Field {
	return data.Resize(data.Sample{Fields: map[string]data.Field{"": f}}, space).Fields[""]
}

// Raster presents a field for writing. They share their values.
func Raster(f data.Field) *imageio.Raster { return &imageio.Raster{Shape: f.Shape, Values: f.Values} }
