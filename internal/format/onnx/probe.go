package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

const (
	wantedProbes = 256
	leastProbes  = 64
	mostAttempts = 2048
	longestProbe = 4096
)

// A survey is one network traced at several sizes, which are its probes. Probe 0 has the axes' own.
type survey struct {
	axes    [][]int // [axis][probe]
	outputs map[string]*ir.Node
	nodes   []*ir.Node // of probe 0
	records map[*ir.Node]*record
	refusal error
}

// A record has what may differ between the probes of one node.
type record struct {
	shape, offset [][]int     // [axis][probe]
	values        [][]float32 // [element][probe], of a short constant
	varies        bool        // the constant is not the same in every probe
	counts        bool        // it is always 0, 1, 2, ...
}

// shortConstant is the most elements that are each given a formula.
const shortConstant = 16

func probe(n Network, axes []Axis) (*survey, error) {
	s := &survey{axes: make([][]int, len(axes)), records: map[*ir.Node]*record{}}
	sizes := make([]int, len(axes))
	for i, axis := range axes {
		sizes[i] = axis.Size
	}
	var err error
	s.outputs, err = n.Trace(sizes)
	if err != nil {
		return nil, err
	}
	s.nodes = needed(s.outputs)
	for _, n := range s.nodes {
		s.records[n] = &record{shape: make([][]int, len(n.Shape)), offset: make([][]int, len(n.Offset)), counts: true}
		if len(n.Values) <= shortConstant {
			s.records[n].values = make([][]float32, len(n.Values))
		}
	}
	if err := s.add(sizes, s.nodes); err != nil || !slices.ContainsFunc(axes, func(a Axis) bool { return !a.Fixed }) {
		return s, err
	}

	r := rand.New(rand.NewPCG(0, 0))
	for attempt := 0; attempt < mostAttempts && len(s.axes[0]) < wantedProbes; attempt++ {
		sizes := draw(r, axes, attempt%4 == 0)
		if outputs, err := traceSafely(n, sizes); err != nil {
			s.refusal = cmp.Or(s.refusal, err)
		} else if err := s.add(sizes, needed(outputs)); err != nil {
			return nil, err
		}
	}
	for i, axis := range axes {
		const leastDistinct = 8
		distinct := slices.Compact(slices.Sorted(slices.Values(s.axes[i])))
		if !axis.Fixed && (len(s.axes[i]) < leastProbes || len(distinct) < leastDistinct) {
			return nil, fmt.Errorf("the network takes few other sizes: %w", s.refusal)
		}
	}
	return s, nil
}

func needed(outputs map[string]*ir.Node) []*ir.Node {
	return ir.Needed(slices.Collect(maps.Values(outputs))...)
}

// draw picks sizes that are spread over every order of magnitude. Round ones share
// a factor with the axes' own, for networks that take only multiples of some number.
func draw(r *rand.Rand, axes []Axis, round bool) []int {
	sizes := make([]int, len(axes))
	factors := 1 << r.IntN(10) * []int{1, 3 * 5 * 7}[r.IntN(2)]
	for i, axis := range axes {
		sizes[i] = axis.Size
		if axis.Fixed {
			continue
		}
		sizes[i] = int(math.Pow(longestProbe, r.Float64()))
		unit := gcd(axis.Size, factors)
		if round {
			sizes[i] = (sizes[i] + unit - 1) / unit * unit
		}
	}
	return sizes
}

// traceSafely takes a panic for a refusal: a model need not expect sizes that nobody gave it.
func traceSafely(n Network, sizes []int) (outputs map[string]*ir.Node, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("sizes %v: %v", sizes, cause)
		}
	}()
	return n.Trace(sizes)
}

var errOtherPath = errors.New("the network is made of other operations at other sizes")

// add records a probe, which must have the same operations as the first.
func (s *survey) add(sizes []int, nodes []*ir.Node) error {
	if !slices.EqualFunc(s.nodes, nodes, sameOperation) {
		return errOtherPath
	}
	appendEach(s.axes, sizes)
	for i, n := range nodes {
		r := s.records[s.nodes[i]]
		appendEach(r.shape, n.Shape)
		appendEach(r.offset, n.Offset)
		if len(n.Values) != len(r.values) {
			r.values = nil
		}
		appendEach(r.values, n.Values)
		r.varies = r.varies || !slices.EqualFunc(n.Values, s.nodes[i].Values, func(a, b float32) bool { return cmp.Compare(a, b) == 0 })
		for j, v := range n.Values {
			r.counts = r.counts && v == float32(j)
		}
		if r.varies && !r.counts && r.values == nil {
			return &ir.Error{Layer: n.Layer, Problem: "a table of constants depends on the size; build it from graph.Iota"}
		}
	}
	return nil
}

func appendEach[T any](lists [][]T, values []T) {
	for i := range lists {
		lists[i] = append(lists[i], values[i])
	}
}

// sameOperation compares all but what is given a formula: the shape, the offset and a constant's values.
func sameOperation(a, b *ir.Node) bool {
	fixed := func(attr ir.Attr) ir.Attr {
		attr.Offset, attr.Values = nil, nil
		return attr
	}
	return a.Op == b.Op && len(a.Shape) == len(b.Shape) && reflect.DeepEqual(fixed(a.Attr), fixed(b.Attr)) &&
		slices.EqualFunc(a.Inputs, b.Inputs, func(x, y *ir.Node) bool { return a.ID-x.ID == b.ID-y.ID })
}
