package colour

import (
	"testing"

	"github.com/stipple-ml/stipple/internal/testutil/golden"
)

func TestHuesShiftFromRedThroughGreen(t *testing.T) {
	values := []float32{1, 0, 0, 0.2, 0.6, 0.8, 0.5, 0.5, 0.5}
	ShiftHue(values, 1.0/3)
	golden.Close(t, "a third", values, []float32{0, 1, 0, 0.8, 0.2, 0.6, 0.5, 0.5, 0.5}, 1e-5)
	ShiftHue(values, -1.0/6)
	golden.Close(t, "a sixth back", values, []float32{1, 1, 0, 0.4, 0.2, 0.8, 0.5, 0.5, 0.5}, 1e-5)
}

func TestGamma(t *testing.T) {
	values := []float32{-1, 0, 1}
	Gamma(values, -1, 1, 2)
	golden.Close(t, "squares", values, []float32{-1, -0.5, 1}, 1e-5)
}
