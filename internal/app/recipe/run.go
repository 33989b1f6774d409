package recipe

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
)

// loadRun reads a run's config.yaml or, if that is missing, the settings in its newest checkpoint.
func loadRun(dir string, overrides []string) (*config.Config, error) {
	path := filepath.Join(dir, runfolder.Config)
	if !Exists(path) {
		file, err := runfolder.Newest(dir, func(string, error) {}) // training reports the damaged ones
		if err != nil {
			return nil, err
		} else if file != nil {
			return config.Parse("the newest checkpoint in "+dir, file.Config, overrides...)
		}
	}
	saved, _ := runfolder.List(dir)
	if len(saved) == 0 {
		return config.Load(path, overrides...)
	}
	_, err := config.Load(path)
	// A file that was cut short would parse, and the defaults would stand in for the rest.
	if text, _ := os.ReadFile(path); err == nil && !bytes.Contains(text, []byte("\npredict:")) {
		err = errors.New(path + " is cut short")
	}
	if err != nil {
		return nil, fault.Input("%w. Correct that file, or delete it to go on with the settings of the newest checkpoint", err)
	}
	return config.Load(path, overrides...)
}
