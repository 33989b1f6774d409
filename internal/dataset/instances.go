package dataset

import (
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/ir"
)

// instanceMap numbers objects from 1, and counts them. One file has any ids or colours; of
// several, each is one object, and a later one covers an earlier.
func instanceMap(layers []layer) (f data.Field, objects int, err error) {
	f = data.Field{
		Kind: data.Instances, Shape: append(slices.Clone(layers[0].space), 1), Values: make([]float32, ir.Size(layers[0].space)),
	}
	for _, l := range layers {
		ids, err := l.labels(false)
		if err != nil {
			return f, 0, err
		}
		numbers := map[int32]float32{}
		previous := int32(0)
		number := float32(0)
		for i, id := range ids {
			if len(layers) > 1 {
				id = min(id, 1)
			}
			if id > 0 && id != previous {
				previous, number = id, numbers[id]
				if number == 0 {
					objects++
					numbers[id], number = float32(objects), float32(objects)
				}
			}
			if id > 0 {
				f.Values[i] = number
			} else if id < 0 {
				f.Values[i] = data.Ignore
			}
		}
	}
	return f, objects, nil
}

func (f *Facts) addInstances(layers []layer) error {
	ids, objects, err := instanceMap(layers)
	if err != nil {
		return err
	}
	pixels, cut := make([]int, objects+1), make([]bool, objects+1)
	width := ids.Shape[len(ids.Shape)-2]
	for i, id := range ids.Values {
		if id > 0 {
			pixels[int(id)]++
			if x := i % width; x == 0 || x == width-1 || i < width || i >= len(ids.Values)-width {
				cut[int(id)] = true
			}
		}
	}
	f.Objects, f.Whole, f.WholePixels = objects, 0, 0
	for id, n := range pixels {
		if n > 0 && !cut[id] {
			f.Whole++
			f.WholePixels += n
		}
	}
	return nil
}
