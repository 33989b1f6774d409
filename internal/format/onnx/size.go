package onnx

import (
	"iter"
	"math"
	"slices"
	"strconv"
)

// A size is a symbolic dimension, a whole number with a formula: a constant, an axis of an input, or arithmetic on two others.
type size struct {
	at []int // its value in each probe

	name, input string // of a free axis, and of the input that has it
	axis        int

	op   string // Add, Sub, Mul or Div, which rounds down
	a, b *size
}

var signs = map[string]string{"Add": "+", "Sub": "-", "Mul": "*", "Div": "//"}

func (s *size) constant() bool { return slices.Min(s.at) == slices.Max(s.at) }

func (s *size) is(n int) bool { return s.at[0] == n && s.constant() }

// String is the formula, as Python would have it.
func (s *size) String() string {
	if s.constant() {
		return strconv.Itoa(s.at[0])
	}
	if s.op == "" {
		return s.name
	}
	a, b := s.a.String(), s.b.String()
	if (s.a.op == "Add" || s.a.op == "Sub") && (s.op == "Mul" || s.op == "Div") {
		a = "(" + a + ")"
	}
	if s.b.op != "" {
		b = "(" + b + ")"
	}
	return a + signs[s.op] + b
}

func (s *size) number(n int) *size { return &size{at: slices.Repeat([]int{n}, len(s.at))} }

func (s *size) plus(n int) *size {
	if n < 0 {
		return s.with("Sub", s.number(-n))
	}
	return s.with("Add", s.number(n))
}

func (s *size) with(op string, other *size) *size {
	switch {
	case other.is(0) && (op == "Add" || op == "Sub"), other.is(1) && (op == "Mul" || op == "Div"):
		return s
	case s.is(1) && op == "Mul":
		return other
	}
	result := &size{at: make([]int, len(s.at)), op: op, a: s, b: other}
	for i, a := range s.at {
		switch b := other.at[i]; op {
		case "Add":
			result.at[i] = a + b
		case "Sub":
			result.at[i] = a - b
		case "Mul":
			result.at[i] = a * b
		default:
			result.at[i] = a / b
		}
	}
	if result.constant() {
		return &size{at: result.at}
	}
	return result
}

// formulas finds formulas. It gives equal sizes as one pointer.
type formulas struct {
	one   *size
	known map[string]*size
	free  []*size // those that vary, oldest first
}

func newFormulas(probes int) *formulas {
	return &formulas{one: &size{at: slices.Repeat([]int{1}, probes)}, known: map[string]*size{}}
}

func signature(at []int) string {
	key := make([]byte, 0, 4*len(at))
	for _, n := range at {
		key = append(strconv.AppendInt(key, int64(n), 36), ' ')
	}
	return string(key)
}

// learn returns the first size seen with the values of s.
func (f *formulas) learn(s *size) *size {
	key := signature(s.at)
	if f.known[key] == nil {
		f.known[key] = s
		if !s.constant() {
			f.free = append(f.free, s)
		}
	}
	return f.known[key]
}

func (f *formulas) product(sizes ...*size) *size {
	result := f.one
	for _, s := range sizes {
		result = result.with("Mul", s)
	}
	return result
}

// explain finds a size that has some values, or nil. near are the sizes most likely to be its factors.
func (f *formulas) explain(at []int, near []*size) *size {
	if s := (&size{at: at}); s.constant() || f.known[signature(at)] != nil {
		return f.learn(s)
	}
	for base := range f.bases(near) {
		if s := staircase(base, at); s != nil {
			return f.learn(s)
		}
	}
	return nil
}

// bases gives what a new size may be a function of, the simplest first.
func (f *formulas) bases(near []*size) iter.Seq[*size] {
	return func(yield func(*size) bool) {
		for _, s := range f.free {
			if !yield(s) {
				return
			}
		}
		products := []*size{f.one}
		for _, factor := range near {
			if factor.constant() {
				continue
			}
			for _, s := range products {
				products = append(products, s.with("Mul", factor))
				if !yield(products[len(products)-1]) {
					return
				}
			}
		}
		for i, a := range f.free {
			for _, b := range f.free[:i+1] {
				if !yield(b.with("Mul", a)) || !yield(b.with("Add", a)) || !yield(b.with("Sub", a)) || !yield(a.with("Sub", b)) {
					return
				}
			}
		}
	}
}

// staircase finds the quasi-affine (base + shift) / run × rise + rest that equals some values, which covers
// strided windows, padding to a multiple, and scaling. It is nil unless the probes leave just one such formula.
func staircase(base *size, at []int) *size {
	if base.constant() {
		return nil
	}
	rise := spacing(at)
	rest := (at[0]%rise + rise) % rise
	width := slices.Max(base.at) - slices.Min(base.at)
	steps := (slices.Max(at) - slices.Min(at)) / rise

	// shifts is the range that works with a run.
	shifts := func(run int) (low, high int) {
		low, high = math.MinInt, math.MaxInt
		for i := 0; i < len(at) && low <= high; i++ {
			least := (at[i]-rest)/rise*run - base.at[i]
			low, high = max(low, least), min(high, least+run-1)
		}
		return low, high
	}
	formula := func(shift, run int) *size {
		if shifted := base.plus(shift); run == 1 || slices.Min(shifted.at) >= 0 { // ONNX rounds towards 0
			return shifted.with("Div", base.number(run)).with("Mul", base.number(rise)).plus(rest)
		}
		return nil
	}
	if low, high := shifts(rise); rest == 0 && low <= rise-1 && rise-1 <= high {
		return formula(rise-1, rise) // the next multiple, which is too common to need proof
	}
	var found *size
	for run := width/(steps+1) + 1; run*(steps-1) < width && run <= longestProbe; run++ {
		if low, high := shifts(run); low <= high {
			if found != nil || high-low >= spacing(base.at) {
				return nil
			}
			found = formula(low, run)
		}
	}
	return found
}

// spacing is the largest number that divides all the differences between some values.
func spacing(values []int) (unit int) {
	for _, v := range values {
		unit = gcd(unit, max(v-values[0], values[0]-v))
	}
	return unit
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
