// Package imageio reads and writes the image and volume files that users have. Formats
// are recognised by their content, and read at their full depth. formats.go lists them.
package imageio

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

// Stem is a file's name or path without its extension, which may have two parts.
func Stem(name string) string {
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	if inner := strings.ToLower(filepath.Ext(stem)); strings.EqualFold(filepath.Ext(name), ".gz") || inner == ".ome" {
		return strings.TrimSuffix(stem, filepath.Ext(stem))
	}
	return stem
}

// A File is an image that has not been decoded yet.
type File struct {
	Path  string
	Bytes []byte
}

// Open reads a file's bytes.
func Open(path string) (File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return File{}, fault.Unreadable(path, err)
	}
	if !info.Mode().IsRegular() || info.Size() > maxBytes {
		return File{}, fault.Input("%s is not an ordinary file of under 2 GB", path)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return File{}, fault.Unreadable(path, err)
	}
	return File{path, content}, nil
}

// Decode returns the values as they are stored.
func (f File) Decode() (*Array, error) {
	a, err := f.decode()
	if errors.Is(err, errUnknownFormat) {
		return nil, fault.Input("%s is not a %s file: convert it to one of those, or leave it out", f.Path, readableFormats())
	} else if err != nil {
		return nil, damaged(f.Path, err)
	}
	return a, nil
}

func isGzip(content []byte) bool { return bytes.HasPrefix(content, []byte("\x1f\x8b")) }

// gunzipped reads through gzip if the content has it.
func gunzipped(content []byte) (*bufio.Reader, error) {
	if !isGzip(content) {
		return bufio.NewReader(bytes.NewReader(content)), nil
	}
	r, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	return bufio.NewReader(r), nil
}

// readFrom skips some bytes and reads the values. Its memory grows with what arrives,
// not with what a header claims. It reads a little further, to where a checksum is verified.
func (a *Array) readFrom(r io.Reader, skip int64) (*Array, error) {
	const trailer = 1 << 20
	if _, err := io.CopyN(io.Discard, r, skip); err != nil || skip < 0 {
		return nil, errors.New("it ends before its values begin")
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(a.Len()*a.Type.Bytes)+trailer))
	if err != nil {
		return nil, err
	}
	return a.fill(data)
}
