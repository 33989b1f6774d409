package kernel

// A Product is the arguments of a GEMM: C = Start + A·B, with A of M×K, B of K×N, and C and Start of M×N.
// A has row and column strides, as in BLIS, so its transpose costs nothing. Start is C itself to
// accumulate, a bias with StartRow 0, or nil for zeros.
type Product struct {
	M, N, K        int
	A, B, C, Start []float32
	ARow, ACol     int
	BRow, CRow     int
	StartRow       int
}

// A tileFunc is a GEMM microkernel. It computes a column of register tiles, each as wide as its panel;
// cols is the width of a partial one.
type tileFunc func(a, b, c, start *float32, tiles, k, cols, aRow, aCol, bRow, cRow, startRow int)

type tile struct {
	rows int
	run  tileFunc
}

// Gemm computes p. Each element adds its K products in order. M, N and K are positive.
func (s *Set) Gemm(p *Product) {
	if s.vectorised() {
		s.tiled(p, s.panels)
	} else {
		portableGemm(p)
	}
}

func (s *Set) tiled(p *Product, panels [][]tile) {
	_ = p.A[(p.M-1)*p.ARow+(p.K-1)*p.ACol]
	_, _ = p.B[(p.K-1)*p.BRow+p.N-1], p.C[(p.M-1)*p.CRow+p.N-1]
	if p.Start != nil {
		_ = p.Start[(p.M-1)*p.StartRow+p.N-1]
	}
	for col := 0; col < p.N; {
		vectors := min((p.N-col)/s.lanes, len(panels)-1)
		start, startRow := zeros[:], 0
		if p.Start != nil {
			start, startRow = p.Start[col:], p.StartRow
		}
		row := 0
		for _, t := range panels[vectors] {
			if p.M-row < t.rows {
				continue
			}
			tiles := (p.M - row) / t.rows
			t.run(&p.A[row*p.ARow], &p.B[col], &p.C[row*p.CRow+col], &start[row*startRow], tiles, p.K, p.N-col,
				p.ARow*floatBytes, p.ACol*floatBytes, p.BRow*floatBytes, p.CRow*floatBytes, startRow*floatBytes)
			row += tiles * t.rows
		}
		col += max(vectors, 1) * s.lanes
	}
}

func portableGemm(p *Product) {
	for i := range p.M {
		a, c := p.A[i*p.ARow:], p.C[i*p.CRow:][:p.N]
		if p.Start == nil {
			clear(c)
		} else {
			copy(c, p.Start[i*p.StartRow:])
		}
		k := 0
		// Unrolling by four saves three of every four loads and stores of C.
		for ; k+4 <= p.K; k += 4 {
			a0, a1, a2, a3 := a[k*p.ACol], a[(k+1)*p.ACol], a[(k+2)*p.ACol], a[(k+3)*p.ACol]
			b0, b1 := p.B[k*p.BRow:][:len(c)], p.B[(k+1)*p.BRow:][:len(c)]
			b2, b3 := p.B[(k+2)*p.BRow:][:len(c)], p.B[(k+3)*p.BRow:][:len(c)]
			for j := range c {
				c[j] = c[j] + a0*b0[j] + a1*b1[j] + a2*b2[j] + a3*b3[j]
			}
		}
		for ; k < p.K; k++ {
			x := a[k*p.ACol]
			for j, b := range p.B[k*p.BRow:][:len(c)] {
				c[j] += x * b
			}
		}
	}
}
