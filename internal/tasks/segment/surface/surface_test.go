package surface

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stipple-ml/stipple/internal/testutil/golden"
)

// labels reads one digit for each pixel. The character before 0, a slash, is ignored.
func labels(digits string) []float32 {
	values := make([]float32, len(digits))
	for i := range values {
		values[i] = float32(digits[i]) - '0'
	}
	return values
}

func metrics(results []Result) (hd95, dice []float64) {
	for _, r := range results {
		hd95, dice = append(hd95, r.HD95), append(dice, r.Dice)
	}
	return hd95, dice
}

func TestMetricsMatchSciPy(t *testing.T) {
	for _, c := range golden.Cases[struct {
		Space               []int
		Spacing, HD95, Dice []float64
		Tolerance           float64
		Truth, Predicted    string
	}](t, "testdata/scipy.json") {
		hd95, dice := metrics(Compare(labels(c.Truth), labels(c.Predicted), c.Space, c.Spacing, len(c.Dice)+1, c.Tolerance)[1:])
		golden.Close(t, fmt.Sprint("HD95 in ", c.Space), hd95, c.HD95, 1e-7)
		golden.Close(t, fmt.Sprint("Dice in ", c.Space), dice, c.Dice, 1e-15)
	}
}

func TestAbsentClasses(t *testing.T) {
	// Class 1 is right, 2 is missed, 3 is a false positive, and 4 is predicted only where truth is ignored.
	hd95, dice := metrics(Compare(labels("120"+"0/0"), labels("103"+"049"), []int{2, 3}, []float64{2, 1}, 5, 100))
	nan := math.NaN()
	golden.Close(t, "HD95", hd95, []float64{nan, 0, 5, 5, nan}, 1e-15)
	golden.Close(t, "Dice", dice, []float64{nan, 1, 0, 0, nan}, 0)
}

func TestDistancesMatchBruteForce(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		space, spacing := make([]int, 2+r.IntN(2)), []float64(nil)
		for axis := range space {
			space[axis], spacing = 1+r.IntN(9), append(spacing, []float64{1, 0.1 + 5*r.Float64()}[r.IntN(2)])
		}
		g := newGrid(space, spacing)
		some := func() (pixels []pixel) {
			count, fraction := g.size[0]*g.size[1]*g.size[2], math.Pow(r.Float64(), 4)
			for p, certain := 0, r.IntN(count); p < count; p++ {
				if p == certain || r.Float64() < fraction {
					pixels = append(pixels, pixel(p))
				}
			}
			return pixels
		}
		from, targets := some(), some()
		want := make([]float64, len(from))
		for i, p := range from {
			want[i] = math.Inf(1)
			for _, q := range targets {
				z, y, x := g.locate(p)
				z2, y2, x2 := g.locate(q)
				want[i] = min(want[i], math.Sqrt(square(float64(z-z2)*g.spacing[0])+square(float64(y-y2)*g.spacing[1])+square(float64(x-x2)*g.spacing[2])))
			}
		}
		golden.Close(t, fmt.Sprint(space, spacing), g.distances(from, targets), want, 1e-7)
	}
}

// BenchmarkCompare has shells around the centre, so that most classes have large boxes.
func BenchmarkCompare(b *testing.B) {
	const classes = 33
	for _, space := range [][]int{{256, 256, 256}, {8192, 8192}} {
		b.Run(fmt.Sprint(space), func(b *testing.B) {
			spacing := []float64{1, 1, 1}[:len(space)]
			g := newGrid(space, spacing)
			shells := func(shift int) []float32 {
				values := make([]float32, g.size[0]*g.size[1]*g.size[2])
				for i := range values {
					z, y, x := g.locate(pixel(i))
					radius := math.Hypot(math.Hypot(float64(z-g.size[0]/2), float64(y-g.size[1]/2)), float64(x-g.size[2]/2+shift))
					values[i] = float32(max(classes-1-int(radius*2*classes)/space[0], 0))
				}
				return values
			}
			truth, predicted := shells(0), shells(2)
			b.ReportAllocs()
			for b.Loop() {
				Compare(truth, predicted, space, spacing, classes, 1)
			}
		})
	}
}
