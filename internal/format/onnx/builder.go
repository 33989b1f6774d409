package onnx

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A builder collects an ONNX graph. Its tensors are known by name, and asking twice gives the same one.
type builder struct {
	encoded message // all but the weights
	weights []weight
	layer   string // starts the names of new tensors, which unlike those of weights have a slash
	made    map[string]string
}

type weight struct {
	name string
	tensor.Tensor
}

// once adds a field to the graph unless it is there, and returns the name of what it makes.
func (b *builder) once(kind string, content message, add func(name string)) string {
	if b.made[string(content)] == "" {
		b.made[string(content)] = fmt.Sprintf("%s/%s_%d", b.layer, kind, len(b.made))
		add(b.made[string(content)])
	}
	return b.made[string(content)]
}

// op adds a node. Each argument is the name of an input, or an attribute.
func (b *builder) op(kind string, args ...any) string { return b.results(1, kind, args...)[0] }

// results is [builder.op] for several outputs.
func (b *builder) results(n int, kind string, args ...any) []string {
	node := encodeNode(kind, args...)
	outputs := func(first string) []string {
		names := []string{first}
		for i := 1; i < n; i++ {
			names = append(names, fmt.Sprint(first, ":", i))
		}
		return names
	}
	return outputs(b.once(kind, slices.Clip(node).number(nodeOutput, n), func(name string) {
		b.encoded = b.encoded.nest(graphNode, node.text(nodeOutput, outputs(name)...).text(nodeName, name))
	}))
}

func encodeNode(kind string, args ...any) message {
	node := message(nil).text(nodeOp, kind)
	for _, arg := range args {
		if a, ok := arg.(attribute); ok {
			node = node.nest(nodeAttribute, a.encode())
		} else {
			node = node.text(nodeInput, arg.(string))
		}
	}
	return node
}

func (b *builder) constant(t message) string {
	return b.once("Constant", t, func(name string) { b.encoded = b.encoded.nest(graphInitializer, t.text(tensorName, name)) })
}

func (b *builder) floats(values []float32, shape ...int) string {
	return b.constant(encodeTensor(typeFloat, shape, values))
}

func (b *builder) scalar(value float64) string { return b.floats([]float32{float32(value)}) }

// ints is a vector of int64.
func (b *builder) ints(values ...int) string {
	wide := make([]int64, len(values))
	for i, v := range values {
		wide[i] = int64(v)
	}
	return b.constant(encodeTensor(typeInt64, []int{len(values)}, wide))
}

// sizes is a vector of int64, which is worked out from the inputs' shapes.
func (b *builder) sizes(sizes ...*size) string {
	if !slices.ContainsFunc(sizes, func(s *size) bool { return !s.constant() }) {
		return b.ints(first(sizes)...)
	}
	if len(sizes) > 1 {
		args := []any{attribute{"axis", 0}}
		for _, s := range sizes {
			args = append(args, b.sizes(s))
		}
		return b.op("Concat", args...)
	}
	s := sizes[0]
	if s.op == "" {
		return b.op("Shape", s.input, attribute{"start", s.axis}, attribute{"end", s.axis + 1})
	}
	return b.op(s.op, b.sizes(s.a), b.sizes(s.b))
}

// first gives the values of sizes in probe 0.
func first(sizes []*size) []int {
	values := make([]int, len(sizes))
	for i, s := range sizes {
		values[i] = s.at[0]
	}
	return values
}

// real is a size as a float with no axes.
func (b *builder) real(s *size) string {
	if s.constant() {
		return b.scalar(float64(s.at[0]))
	}
	return b.cast(b.op("Squeeze", b.sizes(s)), typeFloat)
}

// arange is 0, 1, 2, ... below a size, as int64.
func (b *builder) arange(s *size) string {
	scalar := func(vector string) string { return b.op("Squeeze", vector) }
	return b.op("Range", scalar(b.ints(0)), scalar(b.sizes(s)), scalar(b.ints(1)))
}

func (b *builder) cast(x string, to int) string { return b.op("Cast", x, attribute{"to", to}) }

func (b *builder) zeros(shape ...*size) string { return b.op("Expand", b.scalar(0), b.sizes(shape...)) }

// reshape writes a lone free size as -1, so that the shape is a constant.
func (b *builder) reshape(x string, shape ...*size) string {
	fixed, free := first(shape), 0
	for i, s := range shape {
		if !s.constant() {
			fixed[i], free = -1, free+1
		}
	}
	if free > 1 {
		return b.op("Reshape", x, b.sizes(shape...))
	}
	return b.op("Reshape", x, b.ints(fixed...))
}

// plainName turns a field's name into one that programs can take for an identifier.
func plainName(field string) string { return strings.NewReplacer(" ", "_", "/", "_").Replace(field) }
