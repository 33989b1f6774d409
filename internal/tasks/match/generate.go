package match

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/colour"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/imageio"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/loader"
	"github.com/stipple-ml/stipple/internal/seed"
	"github.com/stipple-ml/stipple/internal/synth"
)

// Augmentation implements [tasks.Setup]. It replaces a share of the samples by generated ones.
func (s *setup) Augmentation(sets *dataset.Sets) (data.Transform, error) {
	augment, crop := loader.Augmentation(s.Config, []string{s.first, s.second}), s.Data.CropSpace()
	if s.Data.Synthetic == 0 {
		return augment, nil
	}
	if channels := *s.Data.Channels; channels != 1 && channels != 3 {
		return nil, s.Errorf("data.synthetic", "makes grey or colour pairs, but the images have %d channels: set it to 0", channels)
	}
	pairs := &synth.Pairs{Height: crop[0], Width: crop[1], Largest: cmp.Or(s.Data.Largest, float64(crop[1])/4), Mismatch: 1}
	if err := s.addTextures(&pairs.Textures, sets.Train.Entries); err != nil {
		return nil, err
	}
	weighted := slices.ContainsFunc(sets.Train.Entries, func(e *dataset.Entry) bool { return e.Files[dataset.Weights.Name] != nil })
	return func(sample data.Sample, r *rand.Rand) data.Sample {
		if r.Float64() < s.Data.Synthetic {
			if sample = s.generate(pairs, r, *s.Data.Channels); weighted {
				sample.Fields[dataset.Weights.Name] = data.Field{Kind: data.Weights, Shape: []int{crop[0], crop[1], 1}, Values: slices.Repeat([]float32{1}, ir.Size(crop))}
			}
		}
		return augment(sample, r)
	}, nil
}

func (p problem) generate(pairs *synth.Pairs, r *rand.Rand, channels int) data.Sample {
	draw := pairs.Stereo
	if p.axes == 2 {
		draw = pairs.Flow
	}
	pair, shape := draw(r), func(channels int) []int { return []int{pairs.Height, pairs.Width, channels} }
	s := data.Sample{ID: loader.Generated, Fields: map[string]data.Field{p.target: {Kind: p.kind, Shape: shape(p.axes), Values: pair.Field}}}
	for name, values := range map[string][]float32{p.first: pair.First, p.second: pair.Second} {
		for i := 0; channels == 1 && 3*i < len(values); i++ {
			values[i] = colour.Luma(values[3*i:])
		}
		s.Fields[name] = data.Field{Shape: shape(channels), Values: values[:ir.Size(shape(channels))]}
	}
	return s
}

// addTextures takes pictures from all over data.textures, or else over the training set.
func (s *setup) addTextures(textures *synth.Textures, training []*dataset.Entry) error {
	const most, side = 64, 1024
	f := &dataset.Finder{Schema: dataset.Schema{Fields: []dataset.Field{{Name: s.first, Input: true}}}}
	if s.Data.Textures != "" {
		training = f.Loose([]string{s.Data.Textures}, "")
	}
	n, settings := min(len(training), most), &config.Data{Dims: 2, Channels: new(3), Normalize: "unit"}
	for i := 0; i < n && len(f.Problems) == 0; i++ {
		c, err := f.Open(training[i*len(training)/n], settings)
		if f.Problems.Add(err); err == nil {
			picture := c.Thumbnail()
			space := picture.Space()
			step := (slices.Max(space) + side - 1) / side
			photo := data.Resize(picture, []int{max(space[0]/step, 1), max(space[1]/step, 1)}).Fields[s.first]
			textures.Add(photo.Values, photo.Shape[0], photo.Shape[1])
		}
	}
	if err := f.Problems.Err(); err != nil {
		return fmt.Errorf("data.textures: %w", err)
	}
	return nil
}

const demoConfig = `task: %s
data: {root: data, crop: [64, 96], synthetic: 0.9, largest: 16}
model: {name: pyramid, widths: [16, 32, 32], hidden: 32}
train: {steps: 1800, batch: 4}
validate: {every: 300}
`

// demo saves generated pairs as ordinary files.
func (p problem) demo(root string) (string, error) {
	pairs := &synth.Pairs{Height: 128, Width: 192, Largest: 16, Mismatch: 1}
	for split, count := range map[string]int{"train": 16, "val": 6} {
		for i := range count {
			for name, f := range p.generate(pairs, seed.Rand(0, "demo "+split, i), 3).Fields {
				stem, r := filepath.Join(root, split, name, fmt.Sprintf("synthetic-%02d", i)), &imageio.Raster{Shape: f.Shape, Values: f.Values}
				var err error
				if name == p.target {
					err = imageio.WriteField(stem+p.extension(), r)
				} else {
					err = imageio.WritePhoto(stem+".png", r)
				}
				if err != nil {
					return "", err
				}
			}
		}
	}
	return fmt.Sprintf(demoConfig, p.name), nil
}
