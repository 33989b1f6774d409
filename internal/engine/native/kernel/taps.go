package kernel

// The tap kernels relate one vector v to several runs of a matrix m, each as long as v.
// Run t starts at m[offsets[t]] and goes with weights[t]. No offset is below the first
// or above the last, which lets two checks stand for all.

type tapOp uint8

const (
	weightedSumTaps tapOp = iota
	scatterAddTaps
	dotTaps
	tapOpCount
)

type tapsFunc func(v, m, weights *float32, offsets *int, taps, cols int)

// WeightedSum sets v[c] = Σ weights[t]·m[offsets[t]+c].
func (s *Set) WeightedSum(v, m []float32, offsets []int, weights []float32) {
	s.applyTaps(weightedSumTaps, v, m, offsets, weights)
}

// ScatterAdd does m[offsets[t]+c] += weights[t]·v[c], in order. Two runs are the same or apart.
func (s *Set) ScatterAdd(v, m []float32, offsets []int, weights []float32) {
	s.applyTaps(scatterAddTaps, v, m, offsets, weights)
}

// Dots sets weights[t] = Σ v[c]·m[offsets[t]+c].
func (s *Set) Dots(v, m []float32, offsets []int, weights []float32) {
	s.applyTaps(dotTaps, v, m, offsets, weights)
}

func (s *Set) applyTaps(op tapOp, v, m []float32, offsets []int, weights []float32) {
	last := len(offsets) - 1
	if !s.vectorised() || last < 0 {
		portableTaps(op, v, m, offsets, weights)
		return
	}
	_, _, _ = m[offsets[0]], m[offsets[last]+len(v)-1], weights[last]
	s.taps[op](&v[0], &m[0], &weights[0], &offsets[0], len(offsets), len(v))
}

func portableTaps(op tapOp, v, m []float32, offsets []int, weights []float32) {
	if op == weightedSumTaps {
		clear(v)
	}
	for t, offset := range offsets {
		run, weight := m[offset:][:len(v)], weights[t]
		switch op {
		case weightedSumTaps:
			for c, x := range run {
				v[c] += weight * x
			}
		case scatterAddTaps:
			for c, x := range v {
				run[c] += weight * x
			}
		case dotTaps:
			var sum float32
			for c, x := range run {
				sum += v[c] * x
			}
			weights[t] = sum
		}
	}
}
