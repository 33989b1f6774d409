package config_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stipple-ml/stipple/internal/config"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// A run is resumed from the config that it wrote, so whatever is accepted must survive being written.
func FuzzRoundTrip(f *testing.F) {
	for _, path := range Must(filepath.Glob(Repository("examples/*.yaml"))) {
		f.Add(string(Must(os.ReadFile(path))), "seed=1")
	}
	f.Add(`data: {classes: [a, "b: c"], remap: {255: 1, "#ff0000": 0}, val: {day: a}}`, "data.group=(.*)_")
	f.Add("optim: {schedule: {name: step, period: 2epochs}, groups: [{params: [a], freeze: {until: 5%}}]}", "train.max_time=90s")
	f.Fuzz(func(t *testing.T, text, override string) {
		c, err := config.Parse("fuzz", text, override)
		if err != nil {
			return
		}
		written := c.YAML(nil)
		again, err := config.Parse("written", written)
		if err != nil {
			t.Fatalf("%v\n%s", err, written)
		}
		if diff := cmp.Diff(c.Settings(), again.Settings()); diff != "" {
			t.Fatalf("the settings changed:\n%s", diff)
		}
	})
}
