package kernel

import "math"

// AVX512-BF16 multiplies pairs: two bfloat16 numbers in the bits of one float, the first in the low half.
// A GEMM on pairs has half the depth K, and takes half the time.

type bf16Kernels struct {
	panels         [][]tile
	pack, packVNNI rowsFunc
}

// HasBF16 reports whether [Set.GemmBF16] is quicker than [Set.Gemm].
func (s *Set) HasBF16() bool { return s.bf16 != nil }

// PackBF16 rounds src, of rows × cols, to dst[r][c] = (src[r][2c], src[r][2c+1]). An odd row is padded with a zero.
func (s *Set) PackBF16(dst []float32, dstRow int, src []float32, srcRow, rows, cols int) {
	_, _ = dst[(rows-1)*dstRow+(cols-1)/2], src[(rows-1)*srcRow+cols-1]
	if s.HasBF16() {
		s.bf16.pack(&dst[0], &src[0], dstRow*floatBytes, srcRow*floatBytes, rows, cols)
		return
	}
	for r := range rows {
		row := src[r*srcRow:][:cols]
		for c := 0; c < cols; c += 2 {
			dst[r*dstRow+c/2] = pair(row, c, c+1 < cols, 1)
		}
	}
}

// PackBF16VNNI rounds src, of rows × cols, to the VNNI layout, which interleaves rows:
// dst[r][c] = (src[2r][c], src[2r+1][c]). An odd column is padded with a zero.
func (s *Set) PackBF16VNNI(dst []float32, dstRow int, src []float32, srcRow, rows, cols int) {
	_, _ = dst[(rows-1)/2*dstRow+cols-1], src[(rows-1)*srcRow+cols-1]
	if s.HasBF16() {
		if rows > 1 {
			s.bf16.packVNNI(&dst[0], &src[0], dstRow*floatBytes, srcRow*floatBytes, rows/2, cols)
		}
		if rows%2 == 1 {
			for c, x := range src[(rows-1)*srcRow:][:cols] {
				dst[rows/2*dstRow+c] = math.Float32frombits(bfloat16Bits(x))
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
	bits := bfloat16Bits(src[first])
	if complete {
		bits |= bfloat16Bits(src[first+apart]) << 16
	}
	return math.Float32frombits(bits)
}

// bfloat16Bits rounds to nearest, ties to even.
func bfloat16Bits(x float32) uint32 {
	bits := math.Float32bits(x)
	if x != x {
		return bits>>16 | 1<<6
	}
	return (bits + 0x7fff + bits>>16&1) >> 16
}

// GemmBF16 computes p where A and B hold pairs, so that K counts pairs.
func (s *Set) GemmBF16(p *Product) {
	if s.HasBF16() {
		s.tiled(p, s.bf16.panels)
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
