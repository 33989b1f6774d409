package train

import (
	"fmt"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/train/program"
)

// Every worker holds the same variables. Each passes over its share of a part, and the
// last pass of an update sums the gradients. A worker whose share is empty passes over
// a stand-in, so that it takes part in every sum, and adds zeros to them.

const presentInput = "present"

var absent = program.Feed{presentInput: {Values: []float32{0}}}

// ifPresent is value, or zeros in a pass over a stand-in. It depends on an input,
// because a constant would let the engine drop the sums that lead to value.
func (t *tracedPass) ifPresent(value graph.Node) graph.Node {
	if !t.how.standIn {
		return value
	}
	return graph.Where(t.Input(presentInput), value, value.Scalar(0))
}

// shareBuffers averages the new buffers over the workers that had samples.
func (t *tracedPass) shareBuffers() {
	if len(t.changed) == 0 {
		return
	}
	t.Graph.Layer = "the mean of buffers"
	var names []string
	for _, name := range t.changed {
		names = append(names, pendingPrefix+name)
	}
	joined := t.join(names)
	sums := graph.AllReduce(program.Vector(joined, joined.Scalar(1)))
	t.split(names, graph.Div(sums, program.Element(sums, joined.Size())))
}

// bucketFloats is enough to hide MPI's latency, and little enough to start early.
const bucketFloats = 1 << 20

// shareGradients sums the named variables in buckets, from the last to the first, which
// is about the order in which the backward pass finishes them.
func (t *tracedPass) shareGradients(names []string) {
	var bucket []string
	size := 0
	for i, name := range slices.Backward(names) {
		bucket, size = append(bucket, name), size+t.updates[name].Size()
		if size < bucketFloats && i > 0 {
			continue
		}
		t.Graph.Layer = gradientsLayer
		joined := ir.Unwrap(t.join(bucket))
		sums := t.Graph.Add(ir.AllReduce, joined.Shape, ir.Attr{Bucket: true}, joined)
		t.Graph.Layer = fmt.Sprint("the bucket of ", name)
		t.split(bucket, ir.Wrap[graph.Node](sums))
		bucket, size = nil, 0
	}
}

func (t *tracedPass) join(names []string) graph.Node {
	var values []graph.Node
	for _, name := range names {
		values = append(values, t.updates[name])
	}
	return program.Vector(values...)
}

// split undoes join.
func (t *tracedPass) split(names []string, joined graph.Node) {
	at := 0
	for _, name := range names {
		old := t.updates[name]
		t.updates[name] = graph.Reshape(graph.Slice(joined, 0, at, at+old.Size()), old.Shape()...)
		at += old.Size()
	}
}
