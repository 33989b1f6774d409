package checkpoint

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/stipple-ml/stipple/internal/format/safetensors"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func read(t *testing.T, content []byte) (*File, error) {
	path := filepath.Join(t.TempDir(), "file")
	testenv.Check(os.WriteFile(path, content, 0o666))
	return Read(path)
}

func TestNoFlippedBitChangesWhatIsRead(t *testing.T) {
	want := &File{Tensors: Tensors{"a": {Shape: []int{1, 2}, Values: []float32{1, 2}}, "b": {Shape: []int{}, Values: []float32{3}}}, Config: "c", State: "s"}
	var file bytes.Buffer
	testenv.Check(want.Encode(&file))
	for i := range file.Len() {
		content := bytes.Clone(file.Bytes())
		content[i] ^= 1 << (i % 8)
		if got, err := read(t, content); !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrForeign) && !cmp.Equal(got, want, cmpopts.EquateEmpty()) {
			t.Errorf("byte %d: got %v, %v", i, got, err)
		}
	}
}

func TestANewerVersionIsNotTakenForDamage(t *testing.T) {
	newer := &safetensors.File{Metadata: map[string]string{versionKey: "99"}}
	newer.Metadata[checksumKey] = checksum(newer)
	var file bytes.Buffer
	testenv.Check(newer.Encode(&file))
	if _, err := read(t, file.Bytes()); err == nil || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "upgrade") {
		t.Error(err)
	}
}
