package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stipple-ml/stipple/internal/app/recipe"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestTheFilesAreCurrent(t *testing.T) {
	for name, want := range Must(generate(Repository(""))) {
		if string(Must(os.ReadFile(Repository(name)))) != want {
			t.Errorf("%s is out of date: run go generate ./internal/config", name)
		}
	}
}

// A validator must take the examples and every task's resolved config, and refuse a slip.
func TestTheSchemaAgreesWithTheParser(t *testing.T) {
	paths := Must(filepath.Glob(Repository("examples/*.yaml")))
	add := func(name, text string) {
		paths = append(paths, filepath.Join(t.TempDir(), name))
		Write(paths[len(paths)-1], text)
	}
	for _, task := range recipe.Tasks() {
		add(task+".yaml", Must(recipe.FromSettings("task="+task)).YAML(nil))
	}
	for _, slip := range []string{"train: {stpes: 1}", "precision: fp8", "train: {batch: 0}", "{task: segment, model: {name: quicknat, widths: [4]}}", "{task: depth, eval: {crop: gorg}}"} {
		add("bad.yaml", slip)
	}
	Python(t, "jsonschema", "oracles.check_schema", append([]string{Repository("docs/stipple.schema.json")}, paths...)...)
}
