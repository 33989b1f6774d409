package kernel

import "math"

// A pair is two bfloat16 numbers in the bits of one float, the first in the low half. A
// product of pairs has half the depth, which processors with AVX-512 BF16 take in half the time.

type pairKernels struct {
	panels        [][]tile
	along, across rowsFunc
}

// MultipliesPairs reports whether [Set.GemmPairs] is quicker than [Set.Gemm].
func (s *Set) MultipliesPairs() bool { return s.pairs != nil }

// PairAlong rounds src, of rows × cols, to dst[r][c] = (src[r][2c], src[r][2c+1]). A zero completes an odd row.
func (s *Set) PairAlong(dst []float32, dstRow int, src []float32, srcRow, rows, cols int) {
	_, _ = dst[(rows-1)*dstRow+(cols-1)/2], src[(rows-1)*srcRow+cols-1]
	if s.MultipliesPairs() {
		s.pairs.along(&dst[0], &src[0], dstRow*floatBytes, srcRow*floatBytes, rows, cols)
		return
	}
	for r := range rows {
		row := src[r*srcRow:][:cols]
		for c := 0; c < cols; c += 2 {
			dst[r*dstRow+c/2] = pair(row, c, c+1 < cols, 1)
		}
	}
}

// PairAcross rounds src, of rows × cols, to dst[r][c] = (src[2r][c], src[2r+1][c]). Zeros complete an odd column.
func (s *Set) PairAcross(dst []float32, dstRow int, src []float32, srcRow, rows, cols int) {
	_, _ = dst[(rows-1)/2*dstRow+cols-1], src[(rows-1)*srcRow+cols-1]
	if s.MultipliesPairs() {
		if rows > 1 {
			s.pairs.across(&dst[0], &src[0], dstRow*floatBytes, srcRow*floatBytes, rows/2, cols)
		}
		if rows%2 == 1 {
			for c, x := range src[(rows-1)*srcRow:][:cols] {
				dst[rows/2*dstRow+c] = math.Float32frombits(narrow(x))
			}
		}
		return
	}
	for r := 0; r < rows; r += 2 {
		for c := range cols {
			dst[r/2*dstRow+c] = pair(src, r*srcRow+c, r+1 < rows, srcRow)
		}
	}
}

func pair(src []float32, first int, complete bool, apart int) float32 {
	bits := narrow(src[first])
	if complete {
		bits |= narrow(src[first+apart]) << 16
	}
	return math.Float32frombits(bits)
}

// narrow gives the bits of the nearest bfloat16, or the even one of two.
func narrow(x float32) uint32 {
	bits := math.Float32bits(x)
	if x != x {
		return bits>>16 | 1<<6
	}
	return (bits + 0x7fff + bits>>16&1) >> 16
}

// GemmPairs computes p where A and B hold pairs, so that K counts pairs.
func (s *Set) GemmPairs(p *Product) {
	if s.MultipliesPairs() {
		s.tiled(p, s.pairs.panels)
		return
	}
	for i := range p.M {
		for j := range p.N {
			var sum float32
			if p.Start != nil {
				sum = p.Start[i*p.StartRow+j]
			}
			for k := range p.K {
				a, b := math.Float32bits(p.A[i*p.ARow+k*p.ACol]), math.Float32bits(p.B[k*p.BRow+j])
				sum += math.Float32frombits(a>>16<<16) * math.Float32frombits(b>>16<<16)
				sum += math.Float32frombits(a<<16) * math.Float32frombits(b<<16)
			}
			p.C[i*p.CRow+j] = sum
		}
	}
}
