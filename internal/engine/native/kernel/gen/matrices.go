package main

import (
	"bytes"
	"fmt"
	"math"
)

// points are the interpolation points of Winograd's F(4, 3), besides infinity. They keep
// the matrices' entries near 1, which makes the rounding error several times
// minimum than with 0, ±1, ±2; pairs of opposite sign share half their sums.
var points = []float64{0, 5.0 / 8, -5.0 / 8, 3.0 / 2, -3.0 / 2}

type matrix [][]float64

type transform struct {
	name   string
	matrix matrix
	biased bool
}

// transforms builds the Toom-Cook matrices of y = Aᵀ[(G·w) ⊙ (Bᵀ·x)].
func transforms() []transform {
	a, g := powers(4), powers(3)
	var bT matrix
	for i, p := range points {
		bT = append(bT, vanishing(i))
		atPoint := 0.0
		for power, c := range bT[i] {
			atPoint += c * math.Pow(p, float64(power))
		}
		for j := range g[i] {
			g[i][j] /= atPoint
		}
	}
	bT = append(bT, vanishing(-1))
	return []transform{
		{name: "InputTransform", matrix: bT},
		{name: "FilterTransform", matrix: g},
		{name: "OutputGradTransform", matrix: a},
		{name: "OutputTransform", matrix: a.transposed(), biased: true},
		{name: "FilterGradTransform", matrix: g.transposed()},
	}
}

// powers is the Vandermonde matrix, which evaluates a polynomial of n coefficients at each point, then at infinity.
func powers(n int) matrix {
	m := make(matrix, len(points)+1)
	for i := range m {
		m[i] = make([]float64, n)
	}
	for i, p := range points {
		for j := range n {
			m[i][j] = math.Pow(p, float64(j))
		}
	}
	m[len(points)][n-1] = 1
	return m
}

// vanishing returns the coefficients, lowest power first, of the monic
// polynomial that is zero at every point but the skipped one.
func vanishing(skip int) []float64 {
	c := make([]float64, len(points)+1)
	c[0] = 1
	for i, p := range points {
		if i == skip {
			continue
		}
		for j := len(c) - 1; j > 0; j-- {
			c[j] = c[j-1] - p*c[j]
		}
		c[0] *= -p
	}
	return c
}

func (m matrix) transposed() matrix {
	t := make(matrix, len(m[0]))
	for _, row := range m {
		for j, x := range row {
			t[j] = append(t[j], x)
		}
	}
	return t
}

// matricesSource gives the portable kernels the same matrices.
func matricesSource() []byte {
	var b bytes.Buffer
	b.WriteString("package kernel\n\nvar matrices = [transformCount][][]float32{\n")
	for _, t := range transforms() {
		fmt.Fprintf(&b, "%s: {\n", t.name)
		for _, row := range t.matrix {
			b.WriteString("{")
			for _, x := range row {
				fmt.Fprintf(&b, "%v,", float32(x)+0) // adding 0 turns -0 into 0
			}
			b.WriteString("},\n")
		}
		b.WriteString("},\n")
	}
	b.WriteString("}\n")
	return b.Bytes()
}
