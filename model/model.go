// Package model holds the built-in networks. Their fields are their config keys.
package model

import (
	"strconv"

	"github.com/stipple-ml/stipple/internal/trace"
	"github.com/stipple-ml/stipple/nn"
)

// item returns the scope of one part in a list, such as layer1.0.
func item(s nn.Scope, list string, i int) nn.Scope { return s.In(list).In(strconv.Itoa(i)) }

// require abandons the trace unless a network's settings and input suit it.
func require(s nn.Scope, ok bool, format string, args ...any) {
	if !ok {
		trace.Unwrap(s).Graph.Fail(format, args...)
	}
}
