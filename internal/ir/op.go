package ir

import (
	"math"
	"slices"
)

// An Op is what a node computes. Every value is a dense, row-major array, and
// images are channels-last: [batch, space..., channels].
type Op uint8

// The operations. Inputs are listed in order, and attributes by field name.
const (
	Input Op = iota // Name; given anew on each run
	Var             // Name; lives in the engine
	Const           // Values

	// Elementwise operations broadcast as NumPy's do. Tests give 1 or 0.
	Cast // rounds to the node's Type
	Neg
	Abs
	Exp
	Log
	Sqrt
	ReLU
	Sigmoid
	Floor
	Sin
	Cos
	ELU
	Softplus
	Swish
	GELU
	SwishGrad // (x, dy)
	GELUGrad  // (x, dy)
	Add
	Sub
	Mul
	Div
	Max
	Min
	Less
	Equal
	Gate   // (a, b): 0 where a ≤ 0, else b
	MulAdd // (a, b, c): a·b + c
	Where  // (a, b, c): b where a is not 0, else c

	Sum       // Axes, which stay with size 1
	ReduceMax // Axes, which stay with size 1
	ArgMax    // the first largest along the last axis, which stays with size 1

	Reshape
	Broadcast
	Permute // Axes
	Slice   // Offset of the result in the input
	Pad     // Offset of the input in the result; the rest is 0
	Concat  // Index is the axis
	Flip    // Axes

	Reflect     // mirrors each spatial axis outwards about its end pixels, equally at both ends
	ReflectGrad // its transpose

	// An index is rounded down and clamped to the rows, and NaN counts as 0.
	Gather     // (table, indices)
	ScatterAdd // (values, indices), its transpose

	// MatMul takes (a, b, optional bias). Index is a set of [TransposeA], [TransposeB] and [Learnt].
	// b is one matrix, or one for each of a's. Only a Learnt product with TransposeB has a bias.
	MatMul

	// Attention's arrays are [batch, tokens..., heads, width], and Numbers is the scale of the scores.
	Attention     // (q, k, v) gives y, and its softmax's totals in a form that only AttentionGrad reads
	AttentionGrad // (q, k, v, y, totals, dy) gives the gradients of q, k and v

	// Convolutions take a Window, and weights of [out, in, window...].
	Conv           // (x, weights, optional bias)
	ConvGradInput  // (dy, weights, optional bias), which is also the transposed convolution
	ConvGradWeight // (x, dy)

	MaxPool // Window; gives values and where they were, in a form that only Unpool and Repool read
	Unpool  // (values, where), Window: adds each value at its place among zeros
	Repool  // (x, where), Window: the values of x at those places

	AvgPool     // Window; Index may be [WithoutPadding]
	AvgPoolGrad // its transpose

	Resize     // Index is the interpolation; see [Source]
	ResizeGrad // its transpose

	// Correlation has a Window's Size of offsets, from Offset on; both are y then x.
	Correlate      // (a, b, optional shift)
	CorrelateGradA // (dy, b, optional shift)
	CorrelateGradB // (dy, a, optional shift)

	Sample              // (image, positions)
	SampleGradImage     // (dy, positions)
	SampleGradPositions // (image, positions, dy)

	// Batch normalisation is over all axes but the last, with Epsilon. If Index is
	// [AcrossWorkers], it is over all workers too.
	BatchNorm     // (x, scale, shift) gives y, the mean and the biased variance
	BatchNormGrad // (dy, x, scale, mean, variance) gives the gradients of x, scale and shift

	// Group normalisation is over Axes, and over each of Index groups of the last axis, with Epsilon.
	// Axes is all the spatial axes, or none for layer normalisation, which has one group.
	// The statistics have size 1 along Axes, and the groups as their last axis.
	GroupNorm     // (x, scale, shift) gives y, the mean and the inverse of the deviation
	GroupNormGrad // (dy, x, scale, mean, inverse) gives the gradients of x, scale and shift

	Softmax    // along the last axis
	LogSoftmax // along the last axis

	// AdamW takes (apply, rate, step, two bias corrections), then a parameter, its gradient
	// and its two averages for each of several parameters. Numbers is β₁, β₂, ε and the
	// decay. It gives each parameter and its averages anew, unchanged if apply is 0.
	// The corrections are 1/(1-β₁ˢᵗᵉᵖ) and 1/√(1-β₂ˢᵗᵉᵖ), which float32 is too coarse to work out.
	AdamW

	Bincount     // how often each whole number from 0 occurs; other values are left out
	Random       // (keys of [batch, 2]), Index as the salt; see [Uniform]
	AllReduce    // the sum over all workers; Index may be [Bucket]
	StopGradient // its input
	Pick         // result Index of an operation that gives several

	// OpCount is the number of operations.
	OpCount
)

var opNames = [OpCount]string{
	"input", "variable", "constant",
	"cast", "neg", "abs", "exp", "log", "sqrt", "relu", "sigmoid",
	"floor", "sin", "cos", "elu", "softplus", "swish", "gelu", "swish_grad", "gelu_grad",
	"add", "sub", "mul", "div", "max", "min", "less", "equal", "gate", "muladd", "where",
	"sum", "reduce_max", "argmax",
	"reshape", "broadcast", "permute", "slice", "pad", "concat", "flip", "reflect", "reflect_grad", "gather", "scatter_add",
	"matmul", "attention", "attention_grad",
	"conv", "conv_grad_input", "conv_grad_weight", "max_pool", "unpool", "repool", "avg_pool",
	"avg_pool_grad", "resize", "resize_grad",
	"correlate", "correlate_grad_a", "correlate_grad_b", "sample", "sample_grad_image", "sample_grad_positions",
	"batch_norm", "batch_norm_grad", "group_norm", "group_norm_grad", "softmax", "log_softmax",
	"adamw", "bincount", "random", "all_reduce", "stop_gradient", "pick",
}

func (o Op) String() string { return opNames[o] }

// Elementwise reports whether each result depends on one element of each input.
func (o Op) Elementwise() bool { return o >= Cast && o <= Where }

// Values of Index.
const (
	AcrossWorkers  = 1
	Normalises     = 1 // marks a MulAdd that applies a norm to its first input, whose type it keeps
	WithoutPadding = 1 // marks an average whose divisor counts only real pixels
	Repeats        = 1 // marks a Reshape that changes nothing, so that what follows it is not taken for work already done
	Bucket         = 1 // marks a sum of gradients, which starts as early as it can
)

// The flags of a MatMul.
const (
	TransposeA = 1 << iota
	TransposeB
	Learnt // a layer or its gradient, which may run in a narrow type
)

// The interpolations.
const (
	Nearest = iota
	Linear
	LinearAligned
)

// Source defines Resize along an axis that goes from size in to size out:
// position i lies a fraction of the way from the input's first to the one after.
func Source(interpolation, i, in, out int) (first int, fraction float64) {
	switch interpolation {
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

// GroupShape is the shape of the statistics of a GroupNorm or its gradient.
func GroupShape(n *Node) []int {
	shape := slices.Clone(n.Shape)
	for _, axis := range n.Axes {
		shape[axis] = 1
	}
	shape[len(shape)-1] = n.Index
	return shape
}

// AdamWScalars is the number of AdamW's inputs before its first parameter.
const AdamWScalars = 5

// A Type is how a value is stored. Only the mixed-precision transform makes nodes
// of the narrow types. Their operations add in float32, and round their result.
type Type uint8

// The types.
const (
	Float32 Type = iota
	BFloat16
	Float16
)

// Round returns the nearest value that a type holds, or the even one of two.
func (t Type) Round(x float32) float32 {
	if t == Float32 || x != x {
		return x
	}
	digits, lowest, largest := 8, -125, 0x1.fep127
	if t == Float16 {
		digits, lowest, largest = 11, -13, 65504
	}
	_, exponent := math.Frexp(float64(x))
	unit := math.Ldexp(1, max(exponent, lowest)-digits)
	rounded := math.RoundToEven(float64(x)/unit) * unit
	if math.Abs(rounded) > largest {
		rounded = math.Copysign(math.Inf(1), rounded)
	}
	return float32(rounded)
}

// Attr holds the constants of an operation; each uses a few.
type Attr struct {
	Name    string
	Values  []float32
	Axes    []int
	Offset  []int
	Index   int
	Epsilon float64
	Numbers []float64
	Type    Type // of the result, or of the first of several; of all three for AttentionGrad
	Window  Window
}

// A Window slides over the spatial axes. Each slice has one entry per axis.
type Window struct {
	Size, Stride, Pad, Dilation []int
}

// Uniform defines Random: the number in [0, 1) for one element of one sample.
// The two halves of a key are whole numbers below 2²⁴, which a float32 holds exactly.
func Uniform(key0, key1, salt, element uint32) float32 {
	a := Mix(key0 + salt)
	b := Mix(key1 + a + 0x9e3779b9) // the constant keeps a zero key from cancelling
	return float32(Mix(Mix(element+a)^b)>>8) / (1 << 24)
}

// Mix is MurmurHash3's 32-bit finaliser.
func Mix(h uint32) uint32 {
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return h ^ h>>16
}
