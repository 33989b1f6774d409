package config

import (
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

// Load reads a config file and applies key=value overrides.
func Load(path string, overrides ...string) (*Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Unreadable(path, err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, fault.Unreadable(path, err)
	}
	return parse(&reader{name: path, dir: filepath.Dir(path), lines: true}, text, overrides)
}

// Parse is [Load] for a text that is not a file. Messages call it by name.
func Parse(name, text string, overrides ...string) (*Config, error) {
	return parse(&reader{name: name}, []byte(text), overrides)
}

func parse(r *reader, text []byte, overrides []string) (*Config, error) {
	tree, err := r.parse(text)
	if err != nil {
		return nil, err
	}
	if tree.kind != mapping && tree.kind != null {
		return nil, fault.Input("%s is not a config: it should hold keys such as task, data and train", r.name)
	}
	if len(overrides) > maxKeys {
		return nil, fault.Input("%d settings are given as key=value, and at most %d may be: put them in a config file", len(overrides), maxKeys)
	}
	for _, setting := range overrides {
		tree, err = tree.override(setting)
		if err != nil {
			return nil, err
		}
	}
	for i, section := range tree.items {
		if len(section.keys) > maxKeys {
			return nil, fault.Input("%s: %s has %d keys, and a section may have %d: check the indentation",
				section.origin, tree.keys[i], len(section.keys), maxKeys)
		}
	}
	return build(tree, nil)
}

func build(given, suggested *node) (*Config, error) {
	c := defaults()
	c.given, c.suggested = given, suggested
	if err := c.decode(given.over(suggested, ""), reflect.ValueOf(c).Elem(), "", ""); err != nil {
		return nil, err
	}
	if err := c.check(); err != nil {
		return nil, err
	}
	return c, c.resolveOptim()
}

var devicePattern = regexp.MustCompile(`^(auto|cpu|cuda(:[0-9]{1,3})?)$`)

// check finds the mistakes that tags cannot express.
func (c *Config) check() error {
	t := &c.Train
	switch {
	case !devicePattern.MatchString(c.Device):
		return c.Errorf("device", "must be auto, cpu, cuda or cuda:N, not %q", c.Device)
	case t.Steps != nil && t.Epochs != nil:
		return c.Errorf("train.epochs", "and train.steps are both given: keep one")
	case t.MaxTime.Amount > 0 && t.MaxTime.Unit != Seconds:
		return c.Errorf("train.max_time", "must be a time such as 90s, 10m or 12h, not %s", t.MaxTime)
	case c.MPITimeout.Amount == 0 || c.MPITimeout.Unit != Seconds:
		return c.Errorf("mpi_timeout", "must be a time such as 90s or 30m, not %s", c.MPITimeout)
	case t.Accumulate > t.Batch:
		return c.Errorf("train.accumulate", "is %d, but it splits a train.batch of only %d samples", t.Accumulate, t.Batch)
	case c.Validate.Patience > 0 && c.Validate.Every.Amount == 0:
		return c.Errorf("validate.patience", "needs a validate.every above 0")
	case t.Steps == nil && t.Epochs == nil && t.MaxTime.Amount == 0:
		t.Steps = new(defaultSteps)
	}
	return c.checkSources()
}
