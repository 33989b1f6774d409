package train

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/loader"
	"github.com/stipple-ml/stipple/internal/pass"
	"github.com/stipple-ml/stipple/internal/tensor"
	"github.com/stipple-ml/stipple/task"
)

// Diagnose says where an update that was not applied first went wrong, and on which
// samples. It runs the batch again with a probe on every node, and changes nothing.
func (l *Learner) Diagnose(u *Update) (string, error) {
	var all []string
	for _, part := range u.Batch.Parts {
		origin, samples, err := l.probe(u, part)
		if err != nil {
			return "", err
		}
		if origin != nil {
			return fmt.Sprintf("it first appeared in %s, on %s", origin, fault.List(samples)), nil
		}
		all = append(all, part.IDs...)
	}
	return "the gradients are too large to add up, on " + fault.List(all), nil
}

// probe returns the node at the start of the chain that spoilt a result. A value that is
// not finite but never reaches a result, such as a masked target, is not to blame.
func (l *Learner) probe(u *Update, part loader.Part) (origin *ir.Node, samples []string, err error) {
	var results []*ir.Node
	probes := task.Nodes{}
	err = ir.Catch(func() {
		updates := l.traceAccumulation(l.phaseAt(u.Before), role{first: true, alone: true}, part).updates
		for _, name := range slices.Sorted(maps.Keys(updates)) {
			results = append(results, ir.Unwrap(updates[name]))
		}
		for _, n := range ir.Needed(results...) {
			if x := ir.Wrap[graph.Node](n); n.IsArray() {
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
	program, err := pass.Compile(l.Engine, probes, nil)
	if err != nil {
		return nil, nil, err
	}
	found, err := program.Run(part.Fields, pass.Clock(u.Before))
	if err == nil {
		err = l.Engine.Sync()
	}
	if err != nil {
		return nil, nil, err
	}

	if origin = earliestBad(results, found); origin == nil {
		return nil, nil, nil
	}
	flags := found[strconv.Itoa(origin.ID)].Values
	for i, id := range part.IDs {
		if len(flags) == 1 || !tensor.Finite(flags[i:i+1]) {
			samples = append(samples, id)
		}
	}
	return origin, samples, nil
}

// earliestBad follows values that are not finite back from some nodes, as far as they go.
func earliestBad(nodes []*ir.Node, found pass.Feed) (earliest *ir.Node) {
	seen := map[*ir.Node]bool{}
	for stack := slices.Clone(nodes); len(stack) > 0; {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if seen[n] || n.IsArray() && tensor.Finite(found[strconv.Itoa(n.ID)].Values) {
			continue
		}
		seen[n], stack = true, append(stack, n.Inputs...)
		if n.IsArray() && n.Op != ir.Const && (earliest == nil || n.ID < earliest.ID) {
			earliest = n
		}
	}
	return earliest
}
