package synth_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/internal/dataset/synth"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
)

func random(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

func kinds(p *synth.Pairs) map[string]func(*rand.Rand) synth.Pair {
	return map[string]func(*rand.Rand) synth.Pair{"stereo": p.Stereo, "flow": p.Flow}
}

// motionAt is a pixel's flow, which for stereo points left.
func motionAt(pair synth.Pair, i int) (u, v float64) {
	if len(pair.Field) == len(pair.Visible) {
		return -float64(pair.Field[i]), 0
	}
	return float64(pair.Field[2*i]), float64(pair.Field[2*i+1])
}

// A warpError is the mean absolute difference between pixels and their supposed matches in another image.
// The sum of their square roots is robust to the jagged line where two planes meet, which the motion does not show.
type warpError struct{ sum, roots, count float64 }

func (m *warpError) add(pixel, other []float32, width int, x, y float64) {
	if !(x >= 1 && y >= 1 && x < float64(width-2) && y < float64(len(other)/3/width-2)) {
		return
	}
	at, across, down := other[3*((int(y)-1)*width+int(x)-1):], cubic(x-math.Floor(x)), cubic(y-math.Floor(y))
	for c := range 3 {
		v := 0.0
		for i := range 16 {
			v += down[i/4] * across[i%4] * float64(at[3*(i/4*width+i%4)+c])
		}
		difference := math.Abs(v - float64(pixel[c]))
		m.sum, m.roots, m.count = m.sum+difference, m.roots+math.Sqrt(difference), m.count+1
	}
}

// cubic has the Catmull-Rom weights. Linear ones blur least on whole pixels, which would favour those.
func cubic(t float64) [4]float64 {
	return [4]float64{-t * (1 - t) * (1 - t) / 2, 1 + t*t*(1.5*t-2.5), t * (0.5 + t*(2-1.5*t)), -t * t * (1 - t) / 2}
}

func (m warpError) mean() float64 { return m.sum / m.count }

// nudges are offsets from the true match. Interpolation blurs, so even the first leaves some error.
var nudges = [5][2]float64{{}, {0.1, 0}, {-0.1, 0}, {0, 0.1}, {0, -0.1}}

func checkBest(t *testing.T, name string, nudged [5]warpError, tolerance float64) {
	t.Helper()
	for i, m := range nudged {
		if !(nudged[0].mean() < tolerance) || i > 0 && m.roots/m.count <= nudged[0].roots/nudged[0].count {
			t.Fatalf("%s: the photometric error is %.5f, and %.5f when nudged by %v", name, nudged[0].mean(), m.mean(), nudges[i])
		}
	}
}

// awayFromEdges leaves out the pixels that mix two layers, or whose matches are interpolated from two.
func awayFromEdges(pair synth.Pair, i, width int) bool {
	u, v := motionAt(pair, i)
	for n := range 25 {
		j := min(max(i+(n/5-2)*width+n%5-2, 0), len(pair.Visible)-1)
		if du, dv := motionAt(pair, j); !pair.Visible[j] || math.Abs(du-u)+math.Abs(dv-v) > 1 {
			return false
		}
	}
	return true
}

func TestTheFieldWarpsOneViewOntoTheOther(t *testing.T) {
	p := &synth.Pairs{Height: 96, Width: 128, Varied: true, MaxDisplacement: 40}
	for name, generate := range kinds(p) {
		var occluded warpError
		for seed := range 16 {
			pair, nudged := generate(random(seed)), [5]warpError{}
			for i, visible := range pair.Visible {
				u, v := motionAt(pair, i)
				x, y := float64(i%p.Width)+u, float64(i/p.Width)+v
				if !visible {
					occluded.add(pair.First[3*i:], pair.Second, p.Width, x, y)
				}
				for n, inner := 0, awayFromEdges(pair, i, p.Width); inner && n < len(nudges); n++ {
					nudged[n].add(pair.First[3*i:], pair.Second, p.Width, x+nudges[n][0], y+nudges[n][1])
				}
			}
			checkBest(t, name, nudged, 0.02)
		}
		if !(occluded.mean() > 0.1) {
			t.Errorf("%s: occluded pixels differ by only %.3f", name, occluded.mean())
		}
	}
}

func TestMagnitudesSpanTheirRange(t *testing.T) {
	p := &synth.Pairs{Height: 48, Width: 128, Varied: true, MaxDisplacement: 64, Mismatch: 1}
	for name, generate := range kinds(p) {
		var octaves [8]float64 // under 0.5, under 1, ... up to 64
		const pairs = 200
		for seed := range pairs {
			pair := generate(random(seed))
			for i := range pair.Visible {
				octaves[max(math.Ilogb(math.Hypot(motionAt(pair, i)))+2, 0)] += 1 / float64(pairs*len(pair.Visible))
			}
		}
		t.Logf("%s: %.3f", name, octaves)
		if slices.Min(octaves[:]) < 0.01 || slices.Max(octaves[:]) > 0.3 {
			t.Fail()
		}
	}
}

func TestAnySettingsGiveSoundAndRepeatablePairs(t *testing.T) {
	for seed := range 16 {
		r := random(seed)
		p := &synth.Pairs{Height: 1 + r.IntN(40), Width: 1 + r.IntN(90), Varied: true, MaxDisplacement: []float64{0, 0.3, 20, 500}[r.IntN(4)], Mismatch: 1}
		side, channels := 1+r.IntN(40), 1+2*r.IntN(2)
		p.Add(golden.Noise(seed, side*20*channels), side, 20)
		for name, generate := range kinds(p) {
			pair := generate(random(seed))
			for i := range pair.Visible {
				if u, v := motionAt(pair, i); !(math.Hypot(u, v) <= p.MaxDisplacement+1e-3) || name == "stereo" && u > 0 {
					t.Fatalf("%s %d moves by %v, %v, with a limit of %v", name, seed, u, v, p.MaxDisplacement)
				}
			}
			both := slices.Concat(pair.First, pair.Second)
			if len(both) != 6*p.Height*p.Width || !(slices.Min(both) >= 0 && slices.Max(both) <= 1) || !reflect.DeepEqual(pair, generate(random(seed))) {
				t.Fatalf("%s %d has bad colours, or does not repeat", name, seed)
			}
		}
	}
}

func TestDepthAndPosesWarpOneFrameOntoTheNext(t *testing.T) {
	const height, width = 64, 96
	for seed := range 4 {
		room, frame := new(synth.Textures).NewRoom(random(seed)), 20*seed
		picture, depth := room.Render(frame, height, width)
		next, _ := room.Render(frame+1, height, width)
		k, motion, nudged := room.Intrinsics(height, width), room.Pose(frame+1).Inverse().Compose(room.Pose(frame)), [5]warpError{}
		for i, z := range depth {
			x, y := k.Project(motion.Apply(k.Unproject(float64(i%width), float64(i/width), float64(z))))
			for n, nudge := range nudges {
				nudged[n].add(picture[3*i:], next, width, x+nudge[0], y+nudge[1])
			}
		}
		checkBest(t, "room", nudged, 0.02)
		if near, far := slices.Min(depth), slices.Max(depth); !(near > 0.5 && far < 13 && far > 2*near) {
			t.Errorf("depths are from %v to %v", near, far)
		}
	}
}

func BenchmarkPairs(b *testing.B) {
	for name, generate := range kinds(&synth.Pairs{Height: 128, Width: 192, Varied: true, MaxDisplacement: 64, Mismatch: 1}) {
		b.Run(name, func(b *testing.B) {
			r := random(1)
			for generate(r); b.Loop(); {
				generate(r)
			}
		})
	}
}
