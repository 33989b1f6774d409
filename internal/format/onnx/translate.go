package onnx

import (
	"maps"
	"slices"
	"strconv"

	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A value is the ONNX tensor for a node. Its axis i is the node's axis order[i]. That is layout
// propagation: a value keeps the layout in which it was made until an operation needs another.
type value struct {
	name  string
	order []int
}

// natural is the node's own order, with the channels last.
func natural(rank int) []int {
	order := make([]int, rank)
	for i := range order {
		order[i] = i
	}
	return order
}

// channelsFirst is the order of ONNX's images: NCHW.
func channelsFirst(rank int) []int {
	if rank < 3 {
		return natural(rank)
	}
	return slices.Insert(natural(rank-1), 1, rank-1)
}

// pick lists the items at some positions.
func pick[T any](items []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, position := range positions {
		picked[i] = items[position]
	}
	return picked
}

// places says where in an order some axes lie.
func places(order []int, axes ...int) []int {
	found := make([]int, len(axes))
	for i, axis := range axes {
		found[i] = slices.Index(order, axis)
	}
	return found
}

// A translator turns the nodes of a survey into those of ONNX, as the outputs come to need them.
type translator struct {
	*builder
	*formulas
	*survey
	weights         map[string]tensor.Tensor
	shapes, offsets map[*ir.Node][]*size
	values          map[*ir.Node]value
	taken           map[string]bool // names that are the user's to see
	described       map[string]bool
}

func translate(m *Model, s *survey, weights map[string]tensor.Tensor) {
	m.graph = &builder{encoded: message(nil).text(graphName, "stipple"), made: map[string]string{}}
	t := &translator{
		builder: m.graph, formulas: newFormulas(len(s.axes[0])), survey: s, weights: weights,
		shapes: map[*ir.Node][]*size{}, offsets: map[*ir.Node][]*size{}, values: map[*ir.Node]value{},
		taken: map[string]bool{}, described: map[string]bool{},
	}
	for _, n := range s.nodes {
		if n.Op == ir.Input {
			m.Inputs = append(m.Inputs, t.input(n, m.Axes))
		} else {
			t.measure(n)
		}
	}
	for _, field := range slices.Sorted(maps.Keys(s.outputs)) {
		n := s.outputs[field]
		result := t.as(n, channelsFirst(len(n.Shape)))
		port := t.port(graphOutput, n, field, t.portName(field, "output_"))
		t.encoded = t.encoded.nest(graphNode, encodeNode("Identity", result).text(nodeOutput, port.Name).text(nodeName, port.Name))
		m.Outputs = append(m.Outputs, port)
	}
}

func (t *translator) portName(field, prefix string) string {
	name := plainName(field)
	for t.taken[name] || t.weights[name].Values != nil {
		name = prefix + name
	}
	t.taken[name] = true
	return name
}

func (t *translator) port(kind fieldNumber, n *ir.Node, field, name string) Port {
	port := Port{Field: field, Name: name}
	shape := pick(t.shapes[n], channelsFirst(len(n.Shape)))
	for _, s := range shape {
		port.Shape = append(port.Shape, s.String())
	}
	t.encoded = t.encoded.nest(kind, encodeInfo(name, shape))
	t.described[name] = true
	return port
}

// input declares one. Its free sizes are where all formulas start.
func (t *translator) input(n *ir.Node, axes []Axis) Port {
	v := value{t.portName(n.Name, "input_"), channelsFirst(len(n.Shape))}
	for axis, at := range t.records[n].shape {
		s := &size{at: at, input: v.name, axis: slices.Index(v.order, axis)}
		s.name = v.name + "_" + strconv.Itoa(s.axis)
		if i := slices.IndexFunc(t.axes, func(probed []int) bool { return slices.Equal(probed, at) }); i >= 0 {
			s.name = axes[i].Name
		}
		t.shapes[n] = append(t.shapes[n], t.learn(s))
	}
	t.values[n] = v
	return t.port(graphInput, n, n.Name, v.name)
}

// measure finds formulas for a node's shape and offset.
func (t *translator) measure(n *ir.Node) {
	var near []*size
	if len(n.Inputs) > 0 {
		near = t.shapes[n.Inputs[0]]
	}
	explain := func(axes [][]int) (sizes []*size) {
		for _, at := range axes {
			sizes = append(sizes, t.explain(at, near))
			if sizes[len(sizes)-1] == nil {
				fail(n, "no formula was found for the sizes of a %s", n.Op)
			}
		}
		return sizes
	}
	switch n.Op {
	case ir.Concat:
		total := t.one.number(0)
		for _, input := range n.Inputs {
			total = t.shapes[input][n.Axis].with("Add", total)
		}
		if t.explain(total.at, nil) == nil {
			t.learn(total)
		}
	case ir.Sum:
		t.learn(t.product(pick(near, n.Axes)...)) // for a mean to divide by
	}
	t.shapes[n], t.offsets[n] = explain(t.records[n].shape), explain(t.records[n].offset)
}

// value translates a node, once.
func (t *translator) value(n *ir.Node) value {
	if v, done := t.values[n]; done {
		return v
	}
	if operations[n.Op] == nil {
		fail(n, "%s belongs to training, and cannot be exported", n.Op)
	}
	outer := t.layer
	t.layer = n.Layer
	v := operations[n.Op](t, n)
	t.layer, t.values[n] = outer, v
	if !t.described[v.name] && len(n.Inputs) > 0 {
		t.encoded = t.encoded.nest(graphValueInfo, encodeInfo(v.name, pick(t.shapes[n], v.order)))
	}
	t.described[v.name] = true
	return v
}

// as gives a node in an order, which may have more axes than the node, as in broadcasting.
func (t *translator) as(n *ir.Node, order []int) string {
	v, missing := t.value(n), len(order)-len(n.Shape)
	has := natural(missing)
	for _, axis := range v.order {
		has = append(has, missing+axis)
	}
	if slices.Equal(has, order) || !slices.ContainsFunc(t.shapes[n], func(s *size) bool { return !s.is(1) }) {
		return v.name
	}
	if missing > 0 {
		if slices.IsSorted(places(order, has[missing:]...)) { // its own axes are in order already
			return t.op("Unsqueeze", v.name, t.ints(places(order, has[:missing]...)...))
		}
		v.name = t.op("Unsqueeze", v.name, t.ints(natural(missing)...))
	}
	return t.op("Transpose", v.name, attribute{"perm", places(has, order...)})
}

func (t *translator) natural(n *ir.Node) string { return t.as(n, natural(len(n.Shape))) }

func (t *translator) image(n *ir.Node) string { return t.as(n, channelsFirst(len(n.Shape))) }

// commonOrder is that of the largest input, so that only small ones are transposed. Among equals it
// is the latest's, which lets a residual path move once into the order of its branches.
func (t *translator) commonOrder(n *ir.Node) []int {
	var heaviest *ir.Node
	weigh := func(n *ir.Node) int { return slices.Max(t.product(t.shapes[n]...).at) }
	for _, x := range n.Inputs {
		if len(x.Shape) == len(n.Shape) &&
			(heaviest == nil || weigh(x) > weigh(heaviest) || weigh(x) == weigh(heaviest) && x.ID > heaviest.ID) {
			heaviest = x
		}
	}
	if heaviest == nil {
		return natural(len(n.Shape))
	}
	return t.value(heaviest).order
}
