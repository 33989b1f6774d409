// Package atomicfile replaces files so that a crash leaves the old one or the new one, whole.
package atomicfile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// FS is the operations that change a run folder. Tests make each of them fail.
type FS interface {
	Create(path string) (File, error)
	Append(path string) (File, error)
	Rename(from, to string) error
	Remove(path string) error
	SyncDir(path string) error
}

// A File is open for writing.
type File interface {
	io.WriteCloser
	Sync() error
}

// TempSuffix ends the name of a file that is still being written.
const TempSuffix = ".partial"

// tempName is no longer than a long name itself, so that whatever fits the file system can be written.
func tempName(path string) string {
	const long, kept = 128, 64 // bytes. File systems allow from 143 to 255
	dir, name := filepath.Split(path)
	if len(name) > long {
		digest := sha256.Sum256([]byte(name))
		name = fmt.Sprintf("%s-%x", strings.ToValidUTF8(name[:kept], ""), digest[:8])
	}
	return dir + name + TempSuffix
}

// Replace writes a temporary file, fsyncs it, renames it and fsyncs its folder. After success
// the new content survives a power cut. After failure the path holds the old content or the new.
func Replace(fs FS, path string, write func(io.Writer) error) error {
	return replace(fs, path, write, true)
}

// Publish is [Replace] without the fsyncs, for files that can be made
// again. It creates the folder.
func Publish(path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return replace(OS{}, path, write, false)
}

// Text returns a function that writes a string.
func Text(text string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}
}

func replace(fs FS, path string, write func(io.Writer) error, durable bool) error {
	temp := tempName(path)
	file, err := fs.Create(temp)
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	err = write(file)
	if err == nil && durable {
		err = file.Sync()
	}
	err = errors.Join(err, file.Close())
	if err == nil {
		err = fs.Rename(temp, path)
	}
	if err == nil && durable {
		err = fs.SyncDir(filepath.Dir(path))
	}
	if err != nil {
		_ = fs.Remove(temp) // frees a full disk; the first error is the one to report
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

// OS is the real file system.
type OS struct{}

// Create implements [FS].
func (OS) Create(path string) (File, error) { return os.Create(path) }

// Append implements [FS].
func (OS) Append(path string) (File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
}

// Rename implements [FS].
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements [FS].
func (OS) Remove(path string) error { return os.Remove(path) }

// SyncDir implements [FS]. Windows and some network file systems cannot sync a folder.
func (OS) SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	err = dir.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return errors.Join(err, dir.Close())
}
