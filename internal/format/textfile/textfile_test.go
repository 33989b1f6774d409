package textfile

import (
	"errors"
	"testing"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

func TestEncodingsAndLineEnds(t *testing.T) {
	for _, content := range []string{"µ\n1\n", "\ufeffµ\r\n1\r", "\xff\xfe\xb5\x00\r\x00\n\x001\x00\n\x00", "\xfe\xff\x00\xb5\x00\n\x001\x00\n"} {
		if got, err := Decode("t.txt", []byte(content)); err != nil || got != "µ\n1\n" {
			t.Errorf("%q gave %q, %v", content, got, err)
		}
	}
	if _, err := Decode("t.xlsx", []byte("PK\x03\x04\x14\x00")); !errors.Is(err, fault.ErrInput) {
		t.Error(err)
	}
}
