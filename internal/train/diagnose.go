package train

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/dataset/loader"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/train/program"
	"github.com/stipple-ml/stipple/task"
)

// diagnose is anomaly detection, like torch.autograd.detect_anomaly: it says where a NaN or Inf first
// appeared, and on which samples. It runs the batch again with a probe on every node, and changes nothing.
func (l *Learner) diagnose(u *Update) (string, error) {
	type finding struct {
		Origin    string
		Secondary bool // the value came from another rank, or from a dummy micro-batch
		Samples   []string
	}
	for _, part := range u.Batch.MicroBatches {
		origin, samples, err := l.probe(u, part)
		if err != nil {
			return "", err
		}
		local := finding{Samples: samples}
		if origin != nil {
			local.Origin, local.Secondary = origin.String(), spansRanks(origin) || part.Dummy
		}
		all := cluster.AllGather(l.World, local)
		for _, secondary := range []bool{false, true} {
			if i := slices.IndexFunc(all, func(f finding) bool { return f.Origin != "" && f.Secondary == secondary }); i >= 0 {
				return fmt.Sprintf("it first appeared in %s, on %s", all[i].Origin, fault.List(all[i].Samples)), nil
			}
		}
	}
	return "the gradients are too large to add up, " + l.onSamples(u), nil
}

func spansRanks(n *ir.Node) bool {
	return n.Op == ir.AllReduce || n.Op == ir.Pick && n.Inputs[0].Sync
}

func (l *Learner) onSamples(u *Update) string {
	return "on " + fault.List(slices.Concat(cluster.AllGather(l.World, u.Batch.IDs())...))
}

// probe returns the node at the start of the chain that spoilt a result. A value that is
// not finite but never reaches a result, such as a masked target, is not to blame.
func (l *Learner) probe(u *Update, part loader.MicroBatch) (origin *ir.Node, samples []string, err error) {
	role := passRole{first: true, last: true, dummy: part.Dummy}
	var results []*ir.Node
	probes := task.Nodes{}
	err = ir.Catch(func() {
		updates := l.traceAccumulation(l.phaseAt(u.Before), role, part).updates
		for _, name := range slices.Sorted(maps.Keys(updates)) {
			results = append(results, ir.Unwrap(updates[name]))
		}
		for _, n := range ir.Needed(results...) {
			x := ir.Wrap[graph.Node](n)
			if n.IsArray() {
				rows := 1
				if x.Rank() > 2 && x.Dim(0) == len(part.IDs) {
					rows = x.Dim(0)
				}
				// x·0 is NaN just where x is not finite.
				probes[strconv.Itoa(n.ID)] = graph.Sum(graph.Reshape(graph.Scale(x, 0), rows, -1), 1)
			}
		}
	})
	if err != nil {
		return nil, nil, err
	}
	compiled, err := program.Compile(l.Engine, l.mode(role), probes, nil)
	if err != nil {
		return nil, nil, err
	}
	defer compiled.Close()
	found, err := compiled.Run(part.Fields, u.scalars, noSamples)
	if err == nil {
		err = l.Engine.Sync()
	}
	if err != nil {
		return nil, nil, err
	}

	origin = firstNonFinite(results, found)
	if origin == nil {
		return nil, nil, nil
	}
	flags := found[strconv.Itoa(origin.ID)].Values
	for i, id := range part.IDs {
		if len(flags) == 1 || !tensor.Finite(flags[i:i+1]...) {
			samples = append(samples, id)
		}
	}
	return origin, samples, nil
}

// firstNonFinite follows values that are not finite back from some nodes, as far as they go.
func firstNonFinite(nodes []*ir.Node, found program.Feed) (earliest *ir.Node) {
	seen := map[*ir.Node]bool{}
	for stack := slices.Clone(nodes); len(stack) > 0; {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if seen[n] || n.IsArray() && tensor.Finite(found[strconv.Itoa(n.ID)].Values...) {
			continue
		}
		seen[n], stack = true, append(stack, n.Inputs...)
		if n.IsArray() && n.Op != ir.Const && (earliest == nil || n.ID < earliest.ID) {
			earliest = n
		}
	}
	return earliest
}
