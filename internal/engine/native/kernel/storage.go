package kernel

import (
	"math"
	"unsafe"
)

// Every instruction set can store bfloat16, which is the upper half of a float32. Strides count elements.

const bf16Bytes = 2

// AsBF16 presents floats that each hold a pair.
func AsBF16(pairs []float32) []uint16 {
	return unsafe.Slice((*uint16)(unsafe.Pointer(unsafe.SliceData(pairs))), 2*len(pairs))
}

// wholeVectors is how many of some columns fill vectors.
func (s *Set) wholeVectors(cols int) int {
	if !s.vectorised() {
		return 0
	}
	return cols &^ (s.lanes - 1)
}

// Widen converts a positive number of rows × cols from bfloat16.
func (s *Set) Widen(dst []float32, dstRow int, src []uint16, srcRow, rows, cols int) {
	_, _ = dst[(rows-1)*dstRow+cols-1], src[(rows-1)*srcRow+cols-1]
	done := s.wholeVectors(cols)
	if done > 0 {
		s.widen(&dst[0], &src[0], dstRow*floatBytes, srcRow*bf16Bytes, rows, done)
	}
	for r := 0; done < cols && r < rows; r++ {
		for c := done; c < cols; c++ {
			dst[r*dstRow+c] = math.Float32frombits(uint32(src[r*srcRow+c]) << 16)
		}
	}
}

// Narrow undoes [Set.Widen]. It does not round, so the values must have been rounded already.
func (s *Set) Narrow(dst []uint16, dstRow int, src []float32, srcRow, rows, cols int) {
	_, _ = dst[(rows-1)*dstRow+cols-1], src[(rows-1)*srcRow+cols-1]
	done := s.wholeVectors(cols)
	if done > 0 {
		s.narrow(&dst[0], &src[0], dstRow*bf16Bytes, srcRow*floatBytes, rows, done)
	}
	for r := 0; done < cols && r < rows; r++ {
		for c := done; c < cols; c++ {
			dst[r*dstRow+c] = uint16(math.Float32bits(src[r*srcRow+c]) >> 16)
		}
	}
}
