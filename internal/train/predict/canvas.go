package predict

import (
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/base/sysmem"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A canvas accumulates weighted pieces of a sample.
type canvas struct {
	data.Sample
	space []int
}

// add weighs a piece. It keeps one that is the first and is whole.
func (c *canvas) add(offset []int, piece data.Sample, weight float32) error {
	if c.Fields == nil && weight == 1 && slices.Equal(piece.Space(), c.space) {
		c.Fields = piece.Fields
		return nil
	} else if c.Fields == nil {
		c.Fields = map[string]data.Field{}
	}
	for name, f := range piece.Fields {
		if !f.Kind.OnGrid() {
			c.Fields[name] = f
			continue
		}
		channels := f.Channels()
		if c.Fields[name].Values == nil {
			shape := append(slices.Clone(c.space), channels)
			if need, limit := 4*int64(ir.Size(shape)), sysmem.Memory(); limit > 0 && need > limit/2 {
				return fault.Input("%s needs %d MB for %s of shape %v, more than half of this machine's memory: "+
					"cut it into pieces", c.ID, need>>20, name, shape)
			}
			c.Fields[name] = data.Field{Kind: f.Kind, Shape: shape, Values: make([]float32, ir.Size(shape))}
		}
		sums := c.Fields[name].Values
		tensor.Runs(f.Space(), c.space, offset, func(from, to, n int) {
			row := sums[to*channels:][:n*channels]
			for i, v := range f.Values[from*channels:][:len(row)] {
				row[i] += weight * v
			}
		})
	}
	return nil
}

// A mean is the running mean of several outputs for one window, which it changes in place.
type mean struct {
	data.Sample
	count float32
}

func (m *mean) add(outputs data.Sample) {
	m.count++
	if m.count == 1 {
		m.Sample = outputs
		return
	}
	for name, f := range outputs.Fields {
		values := m.Fields[name].Values
		for i, v := range f.Values {
			values[i] += (v - values[i]) / m.count
		}
	}
}
