package score

import "testing"

func TestCountsPrintAsWholeNumbers(t *testing.T) {
	for _, c := range []struct {
		verb, name string
		value      float64
		want       string
	}{
		{"%.4f", "empty", 0, "0"},
		{"%.4f", "empty_ema_flip", 2, "2"},
		{"%.4g", "skipped", 12345, "12345"},
		{"%.4f", "empty", 0.5, "0.5000"}, // a mean over runs
		{"%.4f", "dice", 1, "1.0000"},
	} {
		if got := Format(c.verb, c.name, c.value); got != c.want {
			t.Errorf("%s of %v is %s, want %s", c.name, c.value, got, c.want)
		}
	}
}
