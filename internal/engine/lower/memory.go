package lower

import "github.com/stipple-ml/stipple/internal/ir"

// PeakBytes estimates the working memory of a program that is run node by node, from the lifetimes of its values.
// It takes every value to have the program's narrowest type, and leaves out variables and results, so it errs low.
func PeakBytes(p *ir.Program) float64 {
	live := newLiveness(p)
	bytes := 4.0
	for _, n := range live.nodes {
		if n.Type != ir.Float32 {
			bytes = 2
		}
	}
	return bytes * float64(live.peak)
}
