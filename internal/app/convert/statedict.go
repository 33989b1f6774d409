package convert

import (
	"io"
	"os"
	"path/filepath"

	"github.com/stipple-ml/stipple/internal/app/inference"
	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/safetensors"
	"github.com/stipple-ml/stipple/internal/runlog/console"
	"github.com/stipple-ml/stipple/internal/tasks"
)

// WriteStateDict saves an imported network's trained weights as safetensors that its PyTorch class loads with strict=True.
func WriteStateDict(model string, overrides []string, path string, messages io.Writer) error {
	if filepath.Ext(path) != ".safetensors" {
		return fault.Input("--state-dict is %q: give a file name that ends in .safetensors", path)
	}
	if _, err := os.Lstat(path); err == nil {
		return fault.Input("%s exists: remove it, or choose another --state-dict", path)
	}
	m, weights, err := inference.LoadModel(model, overrides, console.New(messages).Logf)
	if err != nil {
		return err
	}
	imported := tasks.ImportedOf(m.Recipe.Config)
	switch {
	case imported == nil:
		return fault.Input("%s was not trained from a model.file: its own model.safetensors already has PyTorch's names and layouts", model)
	case len(m.Data.Views) > 1:
		return fault.Input("%s has a network for each of the views %v, and a state_dict holds one: train with one view", model, m.Data.Views)
	}
	state, err := imported.Network().StateDict(weights)
	if err != nil {
		return err
	}
	return atomicfile.Publish(path, func(w io.Writer) error { return safetensors.EncodeRaw(w, state) })
}
