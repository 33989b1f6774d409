package kernel

import "math"

// A RowOp names a kernel over the rows of two strided matrices.
type RowOp uint8

// The row kernels, by what they do for row r and column c.
const (
	CopyRows RowOp = iota // dst[r][c] = src[r][c]
	AddRows               // dst[r][c] += src[r][c]
	FillRows              // dst[r][c] = src[r][0]
	SumRows               // dst[r][0] = Σ src[r][c]
	MaxRows               // dst[r][0] = max src[r][c]
	MulRows               // dst[r][c] *= src[r][c]
	MinRows               // dst[r][c] = min(dst[r][c], src[r][c])
	GateRows              // dst[r][c] = 0 where src[r][c] ≤ 0
	ReLURows              // these five set dst[r][c] from src[r][c], as the [Map] of the same name does
	SwishRows
	GELURows
	RoundBFloat16Rows
	RoundFloat16Rows
	PrefetchRows // prefetches src, and changes nothing
	rowOpCount
)

type rowsFunc func(dst, src *float32, dstRow, srcRow, rows, cols int)

// Rows applies op to rows × cols elements. Row r starts at dst[r*dstRow] and src[r*srcRow].
func (s *Set) Rows(op RowOp, dst []float32, dstRow int, src []float32, srcRow, rows, cols int) {
	if rows <= 0 || cols <= 0 {
		return
	}
	dstCols, srcCols := cols, cols
	switch op {
	case FillRows:
		srcCols = 1
	case SumRows, MaxRows:
		dstCols = 1
	}
	_, _ = dst[(rows-1)*dstRow+dstCols-1], src[(rows-1)*srcRow+srcCols-1]
	if s.vectorised() {
		s.rows[op](&dst[0], &src[0], dstRow*floatBytes, srcRow*floatBytes, rows, cols)
		return
	}
	for r := range rows {
		portableRow(op, dst[r*dstRow:][:dstCols], src[r*srcRow:][:srcCols])
	}
}

// Fill sets the given rows of dst to one value.
func (s *Set) Fill(dst []float32, dstRow, rows, cols int, value []float32) {
	s.Rows(FillRows, dst, dstRow, value, 0, rows, cols)
}

// Transpose sets dst[r][c] = src[c][r], for rows × cols elements of dst.
func (s *Set) Transpose(dst []float32, dstRow int, src []float32, srcRow, rows, cols int) {
	_, _ = dst[(rows-1)*dstRow+cols-1], src[(cols-1)*srcRow+rows-1]
	doneRows, doneCols := 0, 0
	if side := s.side; s.vectorised() && min(rows, cols) >= side {
		s.transpose(&dst[0], &src[0], dstRow*floatBytes, srcRow*floatBytes, rows/side, cols/side)
		doneRows, doneCols = rows/side*side, cols/side*side
	}
	for r := range rows {
		if r == doneRows {
			doneCols = 0
		}
		for c := doneCols; c < cols; c++ {
			dst[r*dstRow+c] = src[c*srcRow+r]
		}
	}
}

func portableRow(op RowOp, dst, src []float32) {
	switch op {
	case CopyRows:
		copy(dst, src)
	case AddRows:
		for i, x := range src {
			dst[i] += x
		}
	case MulRows, MinRows, GateRows, ReLURows, SwishRows, GELURows, RoundBFloat16Rows, RoundFloat16Rows:
		portable.Maps[[...]Map{Mul, Min, Gate, ReLU, Swish, GELU, RoundBFloat16, RoundFloat16}[op-MulRows]](dst, src, dst, nil)
	case FillRows:
		for i := range dst {
			dst[i] = src[0]
		}
	case SumRows:
		sum := 0.0
		for _, x := range src {
			sum += float64(x)
		}
		dst[0] = float32(sum)
	case MaxRows:
		largest := float32(math.Inf(-1))
		for _, x := range src {
			largest = max(largest, x)
		}
		dst[0] = largest
	}
}
