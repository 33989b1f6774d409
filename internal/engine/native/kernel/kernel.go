// Package kernel holds the native engine's inner loops: generated assembly for
// AVX-512, AVX2 and NEON, and a portable Go kernel for each, which is also its definition.
//
// Rules for every kernel:
//   - Strides count floats here; only the assembly takes bytes.
//   - Nothing needs aligning, and no float outside the stated ranges is touched.
//   - An output element's bits do not depend on how a caller cuts up the work.
//   - NaN propagates. Subnormals may count as zero; see [FlushSubnormals].
package kernel

import (
	"fmt"
	"strings"
)

//go:generate go run -C gen .

// A Set is every kernel for one instruction set.
type Set struct {
	Name string
	Maps [mapCount]MapFunc

	lanes      int
	panels     [][]tile // GEMM microkernels by width in vectors, 0 being a partial one; tallest first
	rows       [rowOpCount]rowsFunc
	transpose  rowsFunc // of whole square blocks
	side       int      // of those
	taps       [tapOpCount]tapsFunc
	transforms [transformCount]transformFunc
	bf16       *bf16Kernels // nil without AVX512-BF16

	imageTransforms [transformCount][2][2]imageTransformFunc // by whether the image is bfloat16, and whether tiles cross its border

	// These take whole vectors.
	widen  func(dst *float32, src *uint16, dstRow, srcRow, rows, cols int)
	narrow func(dst *uint16, src *float32, dstRow, srcRow, rows, cols int)

	depthwise, depthwiseGrad [8]depthwiseFunc // by width
}

// Available lists the sets that this processor can run, fastest first.
func Available() []*Set { return append(vectorSets(), &portable) }

// Select returns the named set, or the fastest one for an empty name.
func Select(name string) (*Set, error) {
	var names []string
	for _, set := range Available() {
		if name == "" || name == set.Name {
			return set, nil
		}
		names = append(names, set.Name)
	}
	return nil, fmt.Errorf("instruction set %q is not available here: choose from %s", name, strings.Join(names, ", "))
}

func (s *Set) vectorised() bool { return s.lanes > 0 }

const floatBytes = 4

// zeros stands in for an absent bias.
var zeros [MaxChannels]float32
