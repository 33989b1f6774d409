package ir

import (
	"fmt"
	"reflect"
)

// Attr holds the attributes of an operation. Each field has one meaning, and is zero in operations that do not use it.
// Merging and export compare every field, so a new one needs only its declaration; it must hold no pointer.
type Attr struct {
	Type Type // of the result, or of the first of several; of all three for AttentionGrad

	Name   string    // Input, Var
	Values []float32 // Const
	Output int       // Pick: which of its input's results
	Axis   int       // Concat
	Axes   []int     // reductions, Permute, Flip, GroupNorm
	Offset []int     // Slice, Pad, Correlate

	Window         Window        // convolutions, pooling, Correlate
	ExcludePadding bool          // AvgPool: PyTorch's count_include_pad=False
	Interpolation  Interpolation // Resize

	TransposeA, TransposeB bool    // MatMul
	Autocast               bool    // MatMul: a linear layer or its gradient, which mixed precision may run in 16 bits
	Scale                  float64 // Attention: the factor on the logits

	Epsilon    float64 // BatchNorm, GroupNorm
	Groups     int     // GroupNorm
	Sync       bool    // BatchNorm: the statistics cover all workers, as in SyncBatchNorm
	NormAffine bool    // MulAdd: a batch norm's scale and shift of its first input, whose type it keeps

	Barrier bool   // Reshape: an optimisation barrier, which keeps recomputed nodes from merging with their originals
	Bucket  bool   // AllReduce: a gradient bucket, which starts as early as it can
	Salt    uint32 // Random: tells apart the draws from one key
	Adam    Adam   // AdamW
}

// appendKey writes the fields that are set.
func (a *Attr) appendKey(key []byte) []byte {
	fields := reflect.ValueOf(a).Elem()
	for i := range fields.NumField() {
		if field := fields.Field(i); !field.IsZero() {
			key = fmt.Appendf(key, " %d=%#v", i, field)
		}
	}
	return key
}

// A Window slides over the spatial axes. Each slice has one entry per axis.
type Window struct {
	Size, Stride, Pad, Dilation []int
}

// Adam holds the hyperparameters of [AdamW].
type Adam struct {
	Beta1, Beta2, Epsilon, WeightDecay float64
}

// An Interpolation is a mode of [Resize].
type Interpolation int

// The interpolations.
const (
	Nearest       Interpolation = iota
	Linear                      // align_corners=False
	LinearAligned               // align_corners=True
)

// Source defines Resize along an axis that goes from size in to size out:
// position i lies a fraction of the way from the input's first to the one after.
func (mode Interpolation) Source(i, in, out int) (first int, fraction float64) {
	switch mode {
	case Nearest:
		return i * in / out, 0
	case Linear:
		i = min(max((2*i+1)*in-out, 0), 2*out*(in-1))
		out = 2 * out
	default:
		i, out = i*(in-1), max(out-1, 1)
	}
	return i / out, float64(i%out) / float64(out)
}
