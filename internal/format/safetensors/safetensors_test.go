package safetensors

import (
	"bytes"
	"errors"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

func sample(t testing.TB) (*File, []byte) {
	f := &File{
		Tensors:  map[string]tensor.Tensor{"b": {Shape: []int{2, 1}, Values: []float32{1, -2}}, "a": {Shape: []int{}, Values: []float32{3}}},
		Metadata: map[string]string{"key": "value"},
	}
	var out bytes.Buffer
	if err := f.Encode(&out); err != nil {
		t.Fatal(err)
	}
	return f, out.Bytes()
}

func TestRoundTrip(t *testing.T) {
	want, file := sample(t)
	got, err := Decode(file)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
}

func TestEveryTruncationIsNoticed(t *testing.T) {
	_, file := sample(t)
	for n := range file {
		if _, err := Decode(file[:n]); !errors.Is(err, errMalformed) {
			t.Errorf("%d of %d bytes: %v", n, len(file), err)
		}
	}
}

func TestHalfPrecision(t *testing.T) {
	for bits, want := range map[uint16]float32{0x3c00: 1, 0xc100: -2.5, 0x7bff: 65504, 1: 0x1p-24, 0xfc00: float32(math.Inf(-1))} {
		if got := tensor.FromHalf(bits); got != want {
			t.Errorf("%#x is %v, want %v", bits, got, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	_, file := sample(f)
	f.Add(file)
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := Decode(file); err != nil && !errors.Is(err, errMalformed) {
			t.Fatal(err)
		}
	})
}
