package atomicfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// A Draft is [Publish] for a file that is written over many calls.
type Draft struct {
	*os.File
	path string
}

// NewDraft creates the folder, and a file under a temporary name.
func NewDraft(path string) (*Draft, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file, err := os.Create(tempName(path))
	if err != nil {
		return nil, fmt.Errorf("writing %s: %w", path, err)
	}
	return &Draft{file, path}, nil
}

// Publish gives the file its name, unless the writing ended in an error.
func (d *Draft) Publish(err error) error {
	err = errors.Join(err, d.Close())
	if err == nil {
		err = os.Rename(d.Name(), d.path)
	}
	if err != nil {
		d.Discard()
		return fmt.Errorf("writing %s: %w", d.path, err)
	}
	return nil
}

// Discard removes a file that was not published. It can be deferred.
func (d *Draft) Discard() {
	_ = d.Close()
	_ = os.Remove(d.Name())
}
