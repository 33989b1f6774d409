package tasks

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"

	"github.com/stipple-ml/stipple/internal/base/seed"
)

// A DemoSample is one sample of a demo's data, to be drawn and saved.
type DemoSample struct {
	Index int        // within its split
	Rand  *rand.Rand // its own
	dir   string
}

// Stem is the path of one of its fields, without an extension.
func (s DemoSample) Stem(field string) string {
	return filepath.Join(s.dir, field, fmt.Sprintf("synthetic-%02d", s.Index))
}

// DrawDemo has some training and validation samples saved under root.
func DrawDemo(root string, train, val int, save func(DemoSample) error) error {
	for split, count := range map[string]int{"train": train, "val": val} {
		for i := range count {
			if err := save(DemoSample{i, seed.Rand(0, "demo "+split, i), filepath.Join(root, split)}); err != nil {
				return err
			}
		}
	}
	return nil
}
