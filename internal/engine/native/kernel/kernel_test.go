package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// Each test gives an assembly kernel and the portable one the same unaligned buffers,
// wider than the kernel may write, and compares them whole.

// onVariants runs a subtest for each name, and skips those that this host cannot run.
func onVariants(t *testing.T, test func(*testing.T, *Set, *rand.Rand), names ...string) {
	all := Variants()
	for _, name := range names {
		v := all[slices.IndexFunc(all, func(v Variant) bool { return v.Name == name })]
		t.Run(name, func(t *testing.T) {
			if v.Set == nil {
				t.Skipf("the %s kernels are not run: they need %s", name, v.Needs)
			}
			test(t, v.Set, rand.New(rand.NewPCG(1, 2)))
		})
	}
}

// forVectorSets leaves out avx512-bf16, whose float32 kernels are those of avx512.
func forVectorSets(t *testing.T, test func(*testing.T, *Set, *rand.Rand)) {
	onVariants(t, test, "avx512", "avx2", "neon")
}

func TestEveryAvailableSetIsAVariant(t *testing.T) {
	for _, set := range Available() {
		if !slices.ContainsFunc(Variants(), func(v Variant) bool {
			return v.Set != nil && v.Set.Name == set.Name && v.Set.HasBF16() == set.HasBF16()
		}) {
			t.Errorf("no variant runs %s, so no test does", set.Name)
		}
	}
}

func noise(r *rand.Rand, n int) []float32 {
	values := make([]float32, n+40)[1+r.IntN(7):]
	for i := range values {
		values[i] = float32(r.NormFloat64())
	}
	return values
}

// compare allows an error of tolerance × (floor + the wanted size).
func compare(t *testing.T, what string, got, want []float32, tolerance, floor float64) {
	t.Helper()
	for i := range want {
		g, w := float64(got[i]), float64(want[i])
		if g == w || math.IsNaN(g) && math.IsNaN(w) {
			continue
		}
		if math.IsInf(w, 0) || !(math.Abs(g-w) <= tolerance*(floor+math.Abs(w))) {
			t.Fatalf("%s: element %d is %v, want %v", what, i, g, w)
		}
	}
}

func TestGemm(t *testing.T) {
	forVectorSets(t, func(t *testing.T, set *Set, r *rand.Rand) {
		for range 400 {
			p := Product{M: 1 + r.IntN(30), N: 1 + r.IntN(140), K: 1 + r.IntN(20)}
			p.ARow, p.ACol = p.K+r.IntN(3), 1
			if r.IntN(2) == 0 {
				p.ARow, p.ACol = 1, p.M+r.IntN(3)
			}
			p.BRow, p.CRow = p.N+r.IntN(3), p.N+r.IntN(3)
			p.A, p.B, p.C = noise(r, (p.M+3)*(p.K+3)), noise(r, p.K*p.BRow), noise(r, p.M*p.CRow)
			reference := p
			reference.C = slices.Clone(p.C)
			switch r.IntN(3) {
			case 0:
				p.Start, p.StartRow, reference.Start, reference.StartRow = p.C, p.CRow, reference.C, p.CRow
			case 1:
				p.Start = noise(r, p.N)
				reference.Start = p.Start
			}
			set.Gemm(&p)
			portable.Gemm(&reference)
			compare(t, fmt.Sprint(p.M, p.N, p.K), p.C, reference.C, 1e-5, 1)
		}
	})
}

// TestPairs checks the BF16 GEMM against a float32 one on rounded operands, and the assembly's packing against the portable.
func TestPairs(t *testing.T) {
	onVariants(t, func(t *testing.T, set *Set, r *rand.Rand) {
		for range 300 {
			m, n, k := 1+r.IntN(30), 1+r.IntN(140), 1+r.IntN(70)
			a, b, half := noise(r, m*k), noise(r, k*n), (k+1)/2
			p := Product{M: m, N: n, K: half, A: noise(r, m*(half+1)), ARow: half + 1, ACol: 1, B: noise(r, half*(n+1)), BRow: n + 1, C: noise(r, m*n), CRow: n}
			wantA, wantB := slices.Clone(p.A), slices.Clone(p.B)
			set.PackBF16(p.A, p.ARow, a, k, m, k)
			set.PackBF16VNNI(p.B, p.BRow, b, n, k, n)
			if set.HasBF16() {
				portable.PackBF16(wantA, p.ARow, a, k, m, k)
				portable.PackBF16VNNI(wantB, p.BRow, b, n, k, n)
				compare(t, "packed A", p.A, wantA, 0, 0)
				compare(t, "packed B", p.B, wantB, 0, 0)
			}

			portable.Maps[RoundBFloat16](a, a, nil, nil)
			portable.Maps[RoundBFloat16](b, b, nil, nil)
			want := Product{M: m, N: n, K: k, A: a, ARow: k, ACol: 1, B: b, BRow: n, C: slices.Clone(p.C), CRow: n}
			set.GemmBF16(&p)
			portable.Gemm(&want)
			compare(t, fmt.Sprint(m, n, k), p.C, want.C, 1e-5, 1)
		}
	}, "avx512-bf16", "portable")
}

func TestMaps(t *testing.T) {
	inf := float32(math.Inf(1))
	special := []float32{0, 1, -1, inf, -inf, float32(math.NaN()), 88.5, 90, -80, -200, 1e-30, 1e15, 257, 259, 2049, 2051, 65519, 65520, 1e-7}
	forVectorSets(t, func(t *testing.T, set *Set, r *rand.Rand) {
		for m := range mapCount {
			if reflect.ValueOf(set.Maps[m]).Pointer() == reflect.ValueOf(portable.Maps[m]).Pointer() {
				continue // it has no assembly
			}
			for n := range 150 {
				a, b, c, got := noise(r, n), noise(r, n), noise(r, n), noise(r, n)
				for range n / 2 {
					a[r.IntN(n)], b[r.IntN(n)] = special[r.IntN(len(special))], special[r.IntN(len(special))]
				}
				floor := 0.0
				switch m {
				case MulAdd: // rounded once or twice, before a sum that may cancel
					floor = 4
				case Swish, GELU, SwishGrad, GELUGrad: // whose tails are right to a share of 1, not of themselves
					floor, b = 2, noise(r, n)
				}
				want := slices.Clone(got)
				set.Maps[m](got[:n], a, b, c)
				portable.Maps[m](want[:n], a, b, c)
				compare(t, fmt.Sprint("map ", m), got, want, 3e-7, floor)
			}
		}
	})
}

func TestRows(t *testing.T) {
	forVectorSets(t, func(t *testing.T, set *Set, r *rand.Rand) {
		for op := range rowOpCount {
			for cols := 1; cols < 70; cols++ {
				rows, dstRow, srcRow := 1+r.IntN(5), cols+r.IntN(3), cols+r.IntN(3)
				src, got := noise(r, rows*srcRow), noise(r, rows*dstRow)
				for i := range src {
					src[i] -= 5 // a zeroed lane must not win a maximum
				}
				src[r.IntN(len(src))] = float32(math.NaN())
				want := slices.Clone(got)
				set.Rows(op, got, dstRow, src, srcRow, rows, cols)
				portable.Rows(op, want, dstRow, src, srcRow, rows, cols)
				compare(t, fmt.Sprint("row op ", op), got, want, 1e-6, 1)
			}
		}
	})
}

func TestTranspose(t *testing.T) {
	forVectorSets(t, func(t *testing.T, set *Set, r *rand.Rand) {
		for range 200 {
			rows, cols := 1+r.IntN(35), 1+r.IntN(35)
			dstRow, srcRow := cols+r.IntN(3), rows+r.IntN(3)
			src, got := noise(r, cols*srcRow), noise(r, rows*dstRow)
			want := slices.Clone(got)
			set.Transpose(got, dstRow, src, srcRow, rows, cols)
			for i := range rows * cols { // the definition, since the assembly leaves its edges to the portable kernel
				want[i/cols*dstRow+i%cols] = src[i%cols*srcRow+i/cols]
			}
			compare(t, fmt.Sprint(rows, cols), got, want, 0, 0)
		}
	})
}

func TestTaps(t *testing.T) {
	forVectorSets(t, func(t *testing.T, set *Set, r *rand.Rand) {
		for op := range tapOpCount {
			for cols := 1; cols < 70; cols++ {
				offsets, row := make([]int, r.IntN(11)), cols+r.IntN(3)
				for i := range offsets {
					offsets[i] = r.IntN(9) * row
				}
				slices.Sort(offsets)
				got := noise(r, 12*row+len(offsets))
				want := slices.Clone(got)
				set.applyTaps(op, got[:cols], got[2*row:], offsets, got[12*row:])
				portable.applyTaps(op, want[:cols], want[2*row:], offsets, want[12*row:])
				compare(t, fmt.Sprint("tap op ", op), got, want, 1e-5, 1)
			}
		}
	})
}

func TestDepthwise(t *testing.T) {
	forVectorSets(t, func(t *testing.T, set *Set, r *rand.Rand) {
		for i := range 80 {
			d := Depthwise{Width: DepthwiseWidths[i%len(DepthwiseWidths)], Pixels: DepthwiseTile * (1 + r.IntN(3)), Channels: 16 * (1 + r.IntN(3))}
			d.XStep, d.YStep = d.Channels+r.IntN(20), d.Channels+r.IntN(3)
			for run := range r.IntN(5) {
				d.Runs = append(d.Runs, TapRun{X: r.IntN(100), Weights: (1 + run*d.Width) * d.Channels})
			}
			d.X = noise(r, 100+(d.Pixels+d.Width)*d.XStep)
			for pass, kernel := range []func(*Set, *Depthwise){(*Set).DepthwiseConv, (*Set).DepthwiseGradWeight} {
				d.Y, d.Weights = noise(r, d.Pixels*d.YStep), noise(r, (1+4*d.Width)*d.Channels)
				want := d
				want.Y, want.Weights = slices.Clone(d.Y), slices.Clone(d.Weights)
				kernel(set, &d)
				kernel(&portable, &want)
				compare(t, fmt.Sprint("pass ", pass, ", width ", d.Width), slices.Concat(d.Y, d.Weights), slices.Concat(want.Y, want.Weights), 1e-5, 1)
			}
		}
	})
}

func TestTransforms(t *testing.T) {
	forVectorSets(t, func(t *testing.T, set *Set, r *rand.Rand) {
		for transform := range transformCount {
			for channels := 1; channels < 40; channels++ {
				tiles, col := 1+r.IntN(3), channels+r.IntN(3)
				src := Tiles{noise(r, tiles*42*col), 42 * col, 7 * col, col}
				got := Tiles{noise(r, tiles*36*col), col, 6 * tiles * col, tiles * col}
				want := got
				want.Data = slices.Clone(got.Data)
				var bias []float32
				if transform == OutputTransform {
					bias = noise(r, channels)
				}
				set.Transform(transform, got, src, tiles, channels, bias)
				portable.Transform(transform, want, src, tiles, channels, bias)
				compare(t, fmt.Sprint("transform ", transform), got.Data, want.Data, 1e-5, 2)
			}
		}
	})
}

// BenchmarkGemm gives one core's peak: its operands stay in the first-level cache.
func BenchmarkGemm(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 2))
	run := func(name string, n, products int, gemm func(*Product)) {
		b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
			p := Product{M: 48, N: n, K: n, ARow: n, ACol: 1, BRow: n, CRow: n}
			p.A, p.B, p.C = noise(r, 48*n), make([]float32, n*n), make([]float32, 48*n)
			for b.Loop() {
				gemm(&p)
			}
			b.ReportMetric(float64(2*products*p.M*p.N*p.K*b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
		})
	}
	for _, set := range Available() {
		for _, n := range []int{16, 32, 64} {
			run(set.Name, n, 1, set.Gemm)
		}
		if set.HasBF16() {
			run(set.Name+"/bf16", 64, 2, set.GemmBF16)
		}
	}
}
