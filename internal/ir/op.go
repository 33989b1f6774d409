package ir

import "slices"

// An Op is what a node computes. Every value is a dense, row-major array, and
// images are channels-last: [batch, space..., channels].
type Op uint8

// The operations. Inputs are listed in order, and attributes by field name.
const (
	Input Op = iota // Name; given anew on each run
	Var             // Name; lives in the engine
	Const           // Values

	// Elementwise operations broadcast as NumPy's do. Comparisons give 1 or 0.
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
	Tanh
	Hardtanh     // Low, High
	HardtanhGrad // (x, dy), Low, High
	SwishGrad    // (x, dy)
	GELUGrad     // (x, dy)
	Add
	Sub
	Mul
	Div
	Max
	Min
	Less
	Equal
	Gate   // (a, b): 0 where a ≤ 0, else b; ReLU's gradient, or threshold_backward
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
	Concat  // Axis
	Flip    // Axes

	Reflect     // reflection padding of each spatial axis, equally at both ends
	ReflectGrad // its transpose

	// An index is rounded down and clamped to the rows, and NaN counts as 0.
	Gather     // (table, indices)
	ScatterAdd // (values, indices), its transpose

	// MatMul takes (a, b, optional bias). It has TransposeA, TransposeB and Autocast.
	// b is one matrix, or one for each of a's. Only an Autocast MatMul with TransposeB has a bias.
	MatMul

	// Attention's arrays are [batch, tokens..., heads, width], and Scale multiplies the logits.
	Attention     // (q, k, v) gives y, and its softmax's log-sum-exp in a form that only AttentionGrad reads
	AttentionGrad // (q, k, v, y, log-sum-exp, dy) gives the gradients of q, k and v

	// Convolutions take a Window, Groups, and weights of [out, in/Groups, window...].
	Conv           // (x, weights, optional bias)
	ConvGradInput  // (dy, weights, optional bias), which is also the transposed convolution
	ConvGradWeight // (x, dy)

	MaxPool    // Window; gives values and indices, in a form that only Unpool and UnpoolGrad read
	Unpool     // (values, indices), Window: adds each value at its index among zeros
	UnpoolGrad // (x, indices), Window: the values of x at those indices

	AvgPool     // Window, ExcludePadding
	AvgPoolGrad // its transpose

	Resize     // Interpolation, Factors; see [ResizeWeights]
	ResizeGrad // its transpose

	// Correlation makes a cost volume, with a Window's Size of offsets, from Offset on; both are y then x.
	Correlate      // (a, b, optional shift)
	CorrelateGradA // (dy, b, optional shift)
	CorrelateGradB // (dy, a, optional shift)

	Sample              // (image, positions): a bilinear grid_sample
	SampleGradImage     // (dy, positions)
	SampleGradPositions // (image, positions, dy)

	// Batch normalisation is over all axes but the last, with Epsilon. With Sync, it is over all workers too.
	BatchNorm     // (x, scale, shift) gives y, the mean and the biased variance
	BatchNormGrad // (dy, x, scale, mean, variance) gives the gradients of x, scale and shift

	// Group normalisation is over Axes, and over each of Groups groups of the last axis, with Epsilon.
	// Axes is all the spatial axes, or none for layer normalisation, which has one group.
	// The statistics have size 1 along Axes, and the groups as their last axis.
	GroupNorm     // (x, scale, shift) gives y, the mean and the inverse standard deviation
	GroupNormGrad // (dy, x, scale, mean, inverse) gives the gradients of x, scale and shift

	Softmax    // along the last axis
	LogSoftmax // along the last axis

	// AdamW takes (apply, learning rate, step, two bias corrections), then a parameter, its gradient
	// and its two moments for each of several parameters. Adam has its hyperparameters.
	// It gives each parameter and its moments anew, unchanged if apply is 0.
	// The corrections are 1/(1-β₁ˢᵗᵉᵖ) and 1/√(1-β₂ˢᵗᵉᵖ), which float32 is too coarse to work out.
	AdamW

	Bincount     // how often each whole number from 0 occurs; other values are left out
	Random       // (keys of [batch, 2]), Salt; see [Uniform]
	AllReduce    // the sum over all workers; Bucket
	StopGradient // its input
	Pick         // result Output of an operation that gives several: XLA's GetTupleElement

	// OpCount is the number of operations.
	OpCount
)

var opNames = [OpCount]string{
	"input", "variable", "constant",
	"cast", "neg", "abs", "exp", "log", "sqrt", "relu", "sigmoid",
	"floor", "sin", "cos", "elu", "softplus", "swish", "gelu", "tanh", "hardtanh", "hardtanh_grad", "swish_grad", "gelu_grad",
	"add", "sub", "mul", "div", "max", "min", "less", "equal", "gate", "muladd", "where",
	"sum", "reduce_max", "argmax",
	"reshape", "broadcast", "permute", "slice", "pad", "concat", "flip", "reflect", "reflect_grad", "gather", "scatter_add",
	"matmul", "attention", "attention_grad",
	"conv", "conv_grad_input", "conv_grad_weight", "max_pool", "unpool", "unpool_grad", "avg_pool",
	"avg_pool_grad", "resize", "resize_grad",
	"correlate", "correlate_grad_a", "correlate_grad_b", "sample", "sample_grad_image", "sample_grad_positions",
	"batch_norm", "batch_norm_grad", "group_norm", "group_norm_grad", "softmax", "log_softmax",
	"adamw", "bincount", "random", "all_reduce", "stop_gradient", "pick",
}

func (o Op) String() string { return opNames[o] }

// Elementwise reports whether each result depends on one element of each input.
func (o Op) Elementwise() bool { return o >= Cast && o <= Where }

// GroupShape is the shape of the statistics of a GroupNorm or its gradient.
func GroupShape(n *Node) []int {
	shape := slices.Clone(n.Shape)
	for _, axis := range n.Axes {
		shape[axis] = 1
	}
	shape[len(shape)-1] = n.Groups
	return shape
}

// AdamWScalars is the number of AdamW's inputs before its first parameter.
const AdamWScalars = 5

// Uniform defines Random, a counter-based generator: the number in [0, 1) for one element of one sample.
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
