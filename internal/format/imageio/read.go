// Package imageio reads and writes the image and volume files that users have. Formats
// are recognised by their content, and read at their full depth.
package imageio

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/hdf5"
)

// Extensions that are not readable are listed too, so that such files get an error rather than being skipped.
var extensions = strings.Fields(".png .jpg .jpeg .tif .tiff .btf .svs .svs .ppm .pgm .pnm .pfm .flo .dsp5 .flo5 .h5 .hdf5 " +
	".npy .npz .nii .hdr .mgh .mgz .bmp .gif .webp .dcm .mha .mhd .nrrd")

// Stem is a file's name or path without its extension, which may have two parts.
func Stem(name string) string {
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	if inner := strings.ToLower(filepath.Ext(stem)); strings.EqualFold(filepath.Ext(name), ".gz") || inner == ".ome" {
		return strings.TrimSuffix(stem, filepath.Ext(stem))
	}
	return stem
}

// IsImageName reports whether a file's extension says that it holds an image. Of a pair, only the header does.
func IsImageName(name string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))))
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

// errUnknownFormat matches the error for content that is no image.
var errUnknownFormat = errors.New("is not a PNG, JPEG, TIFF, PNM, PFM, .flo, NumPy, HDF5, NIfTI, Analyze or MGH file")

// Decode returns the values as they are stored.
func (f File) Decode() (*Array, error) {
	a, err := f.decode()
	if errors.Is(err, errUnknownFormat) {
		return nil, fault.Input("%s %w: convert it to one of those, or leave it out", f.Path, err)
	} else if err != nil {
		return nil, damaged(f.Path, err)
	}
	return a, nil
}

func (f File) decode() (*Array, error) {
	starts := func(magic ...string) bool {
		return slices.ContainsFunc(magic, func(m string) bool { return bytes.HasPrefix(f.Bytes, []byte(m)) })
	}
	switch {
	case starts("\x89PNG"):
		return decodePNG(f.Bytes)
	case starts("\xff\xd8"):
		return decodeJPEG(f.Bytes)
	case isTIFF(f.Bytes):
		return decodeTIFF(f.Bytes)
	case starts("P2", "P3", "P5", "P6"):
		return decodePNM(f.Bytes)
	case starts("Pf", "PF"):
		return decodePFM(f.Bytes)
	case starts(floSignature):
		return decodeFlo(f.Bytes)
	case starts(hdf5.Signature):
		return decodeHDF5(f.Bytes)
	case starts("\x93NUMPY"):
		return decodeNPY(bytes.NewReader(f.Bytes))
	case starts("PK\x03\x04"):
		return decodeNPZ(f.Bytes)
	}
	return f.decodeVolume()
}

// unzipped reads through gzip if the content has it.
func unzipped(content []byte) (*bufio.Reader, error) {
	if !bytes.HasPrefix(content, []byte("\x1f\x8b")) {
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
