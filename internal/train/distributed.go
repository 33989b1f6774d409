package train

import (
	"fmt"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/train/program"
)

// Data parallelism, as in DistributedDataParallel. Every rank holds the same variables and runs its shard
// of each micro-batch, and the last micro-batch all-reduces the gradients. A rank whose shard is empty runs
// a dummy ([loader.MicroBatch.Dummy]), so that it joins every all-reduce, and contributes zeros.

const hasSamplesInput = "present"

var noSamples = program.Feed{hasSamplesInput: {Values: []float32{0}}}

// zeroIfDummy is value, or zeros for a dummy micro-batch. It depends on an input, because a constant would
// let the engine drop the all-reduces that lead to value.
func (t *tracedPass) zeroIfDummy(value graph.Node) graph.Node {
	if !t.role.dummy {
		return value
	}
	return graph.Where(t.Input(hasSamplesInput), value, value.Scalar(0))
}

// allReduceBuffers averages the new buffers over the ranks that had samples.
func (t *tracedPass) allReduceBuffers() {
	if len(t.changed) == 0 {
		return
	}
	t.Graph.Layer = "the mean of buffers"
	var names []string
	for _, name := range t.changed {
		names = append(names, pendingPrefix+name)
	}
	flat := t.flatten(names)
	sums := graph.AllReduce(program.Vector(flat, flat.Scalar(1)))
	t.unflatten(names, graph.Div(sums, program.Element(sums, flat.Size())))
}

// bucketFloats is enough to hide MPI's latency, and little enough to start early.
const bucketFloats = 1 << 20

// allReduceGradients is gradient bucketing. It goes from the last variable to the first, which is about
// the order in which the backward pass finishes them, so communication overlaps with it.
func (t *tracedPass) allReduceGradients(names []string) {
	var bucket []string
	size := 0
	for i, name := range slices.Backward(names) {
		bucket, size = append(bucket, name), size+t.updates[name].Size()
		if size < bucketFloats && i > 0 {
			continue
		}
		t.Graph.Layer = gradientsLayer
		flat := ir.Unwrap(t.flatten(bucket))
		sums := t.Graph.Add(ir.AllReduce, flat.Shape, ir.Attr{Bucket: true}, flat)
		t.Graph.Layer = fmt.Sprint("the bucket of ", name)
		t.unflatten(bucket, ir.Wrap[graph.Node](sums))
		bucket, size = nil, 0
	}
}

func (t *tracedPass) flatten(names []string) graph.Node {
	var values []graph.Node
	for _, name := range names {
		values = append(values, t.updates[name])
	}
	return program.Vector(values...)
}

// unflatten undoes flatten.
func (t *tracedPass) unflatten(names []string, flat graph.Node) {
	at := 0
	for _, name := range names {
		old := t.updates[name]
		t.updates[name] = graph.Reshape(graph.Slice(flat, 0, at, at+old.Size()), old.Shape()...)
		at += old.Size()
	}
}
