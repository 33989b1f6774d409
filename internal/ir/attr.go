package ir

import (
	"crypto/sha256"
	"encoding/binary"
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
	ChannelsLast   bool          // convolutions: the weights, or their gradient, are [out, window..., in/Groups]
	ExcludePadding bool          // AvgPool: PyTorch's count_include_pad=False
	Interpolation  Interpolation // Resize
	Factors        []float64     // Resize: if not nil, these place the pixels along each spatial axis, and the sizes do not

	Low, High float64 // Hardtanh; the Min that it is lowered to keeps High

	TransposeA, TransposeB bool    // MatMul
	Autocast               bool    // MatMul: a linear layer or its gradient, which mixed precision may run in 16 bits
	Scale                  float64 // Attention: the factor on the logits

	Epsilon    float64 // BatchNorm, GroupNorm
	Groups     int     // GroupNorm, convolutions
	Sync       bool    // BatchNorm: the statistics cover all workers, as in SyncBatchNorm
	NormAffine bool    // MulAdd: a batch norm's scale and shift of its first input, whose type it keeps

	Barrier bool   // Reshape: an optimisation barrier, which keeps recomputed nodes from merging with their originals
	Bucket  bool   // AllReduce: a gradient bucket, which starts as early as it can
	Salt    uint32 // Random: tells apart the draws from one key
	Adam    Adam   // AdamW
}

// appendKey writes the fields that are set. A constant's values are hashed, since a table may be large.
func (a Attr) appendKey(key []byte) []byte {
	if a.Values != nil {
		data, _ := binary.Append(nil, binary.LittleEndian, a.Values) // which fails only for other types
		key, a.Values = fmt.Appendf(key, " %x", sha256.Sum256(data)), nil
	}
	fields := reflect.ValueOf(a)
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
	Ceil                        bool // pooling: PyTorch's ceil_mode
}

// PadAfter is how far a window may reach beyond the end of a spatial axis, which counts from 0.
func (w Window) PadAfter(axis int) int {
	if !w.Ceil {
		return w.Pad[axis]
	}
	return min(w.Pad[axis]+w.Stride[axis]-1, w.Dilation[axis]*(w.Size[axis]-1))
}

// Adam holds the hyperparameters of [AdamW].
type Adam struct {
	Beta1, Beta2, Epsilon, WeightDecay float64
}
