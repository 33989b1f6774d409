package read

import (
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/ir"
)

// instanceMap numbers objects from 1, and counts them. One file has any ids or colours; of
// several, each is one object, and a later one covers an earlier.
func instanceMap(files []fieldFile) (f data.Field, instances int, err error) {
	f = data.Field{
		Kind: data.Instances, Shape: append(slices.Clone(files[0].space), 1), Values: make([]float32, ir.Size(files[0].space)),
	}
	for _, l := range files {
		ids, err := l.labels(false)
		if err != nil {
			return f, 0, err
		}
		numbers := map[int32]float32{}
		previous := int32(0)
		number := float32(0)
		for i, id := range ids {
			if len(files) > 1 {
				id = min(id, 1)
			}
			if id > 0 && id != previous {
				previous, number = id, numbers[id]
				if number == 0 {
					instances++
					numbers[id], number = float32(instances), float32(instances)
				}
			}
			if id > 0 {
				f.Values[i] = number
			} else if id < 0 {
				f.Values[i] = data.Ignore
			}
		}
	}
	return f, instances, nil
}

func (f *sampleStats) addInstances(files []fieldFile) error {
	ids, instances, err := instanceMap(files)
	if err != nil {
		return err
	}
	pixels, cut := make([]int, instances+1), make([]bool, instances+1)
	width := ids.Shape[len(ids.Shape)-2]
	for i, id := range ids.Values {
		if id > 0 {
			pixels[int(id)]++
			if x := i % width; x == 0 || x == width-1 || i < width || i >= len(ids.Values)-width {
				cut[int(id)] = true
			}
		}
	}
	f.Instances, f.Interior, f.InteriorPixels = instances, 0, 0
	for id, n := range pixels {
		if n > 0 && !cut[id] {
			f.Interior++
			f.InteriorPixels += n
		}
	}
	return nil
}
