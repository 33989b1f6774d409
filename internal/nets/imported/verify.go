package imported

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/pt2"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A reference is what python/stipple/_reference.py records.
type reference struct {
	Version     int
	Inputs      []sample
	Eval, Train recorded
}

type recorded struct {
	Outputs                   []sample
	Gradients, Buffers, Nodes map[string]sample
}

// A sample has all the values of a tensor, or some at multiples of sampleStride.
type sample struct {
	Shape   []int
	Largest float64
	Values  []byte // float32
}

const sampleStride = 2654435761

func (s sample) floats() []float32 {
	return pt2.Values[float32](pt2.Tensor{Type: "F32", Data: s.Values})
}

// A Runner runs a program once, with variables that have the values of [Network.Weights].
type Runner func(p *ir.Program, inputs ...[]float32) ([][]float32, error)

// An Agreement has the largest differences from PyTorch.
type Agreement struct {
	Eval, Train float64 // in an output, as a share of its largest value
	Gradients   float64 // as a share of the largest value in any gradient
	Buffers     float64 // in a buffer after a pass, as a share of its largest value
}

// These tell a mistake from rounding. A gradient's is loose, because rounding flips the odd ReLU, and holds for its root mean square.
const (
	valueTolerance    = 5e-3
	gradientTolerance = 0.2
	// A gradient whose terms cancel, as for a bias before a norm, is held against this share of the largest instead of itself.
	gradientFloor = 1e-3
)

// Verify compares the network with what stipple.save recorded of PyTorch: its outputs in both modes, its gradients and its
// buffers. It refuses a mismatch. A network without a reference only has to pass [Network.Check].
func (n *Network) Verify(run Runner) (agreement Agreement, err error) {
	if err := n.Check(); err != nil || n.reference == nil {
		return agreement, err
	}
	v := verifier{Network: n, run: run}
	if err := v.readReference(); err != nil {
		return agreement, fault.Input("the network's reference results cannot be used (%w): export it again", err)
	}
	for _, training := range []bool{false, true} {
		if err := v.compare(training, &agreement); err != nil {
			return agreement, err
		}
	}
	return agreement, nil
}

type verifier struct {
	*Network
	run    Runner
	want   reference
	inputs [][]float32
}

func (v *verifier) readReference() error {
	if err := json.Unmarshal(v.reference, &v.want); err != nil {
		return err
	}
	if v.want.Version != 1 {
		return errors.New("they are from another version of stipple.save")
	}
	if len(v.want.Inputs) != len(v.rules.example) || len(v.want.Eval.Outputs) != len(v.Eval.Outputs) || len(v.want.Train.Outputs) != len(v.Train.Outputs) {
		return errors.New("they have other inputs or outputs than its graphs")
	}
	for i, input := range v.want.Inputs {
		if len(input.Values) != 4*ir.Size(v.rules.example[i]) {
			return errors.New("their input has another shape than its example")
		}
		v.inputs = append(v.inputs, input.floats())
	}
	return nil
}

// A probe is a value to compare.
type probe struct {
	name  string
	want  sample
	shape []int
	node  graph.Node
	got   []float32
}

// probes are the values of one pass.
type probes struct{ outputs, gradients, buffers, nodes []*probe }

// trace runs the example through a mode. It probes either what the network gives, or each node.
func (v *verifier) trace(training, eachNode bool) (found probes, err error) {
	want := v.want.Eval
	if training {
		want = v.want.Train
	}
	s, record := newScope(training)
	program := &ir.Program{}
	err = ir.Catch(func() {
		var nodes []graph.Node
		for i, shape := range v.rules.example {
			program.Inputs = append(program.Inputs, record.Graph.Named(ir.Input, fmt.Sprint("input ", i), shape...))
			nodes = append(nodes, ir.Wrap[graph.Node](program.Inputs[i]))
		}
		it := v.newInterpreter(s, nodes[0], identity(nodes[0].Dim(0)))
		it.fixedNoise = true
		add := func(list *[]*probe, name string, want sample, a *array) {
			if want.Values != nil && a.size() > 0 {
				*list = append(*list, &probe{name: name, want: want, shape: a.shape, node: a.plain()})
			}
		}
		if eachNode {
			it.observe = func(node *pt2.Node, name string, a *array) {
				add(&found.nodes, fmt.Sprintf("%s (%s, in %s)", name, node.Op, cmp.Or(node.Module, "the network's own forward")), want.Nodes[name], a)
			}
		}
		var inputs []*array
		for _, x := range nodes {
			inputs = append(inputs, it.wrap(x, identity(x.Rank())).image(func(x graph.Node) graph.Node { return x }))
		}
		outputs := it.run(inputs)
		if eachNode {
			return
		}
		loss := nodes[0].Scalar(0)
		for i, y := range outputs {
			add(&found.outputs, fmt.Sprintf("output %q", it.program.Outputs[i].Path), want.Outputs[i], y)
			if training && y.kind == floating && y.size() > 0 {
				shifted := y.add(it.noise(y.shape)).plain()
				loss = graph.Add(loss, graph.Scale(graph.Sum(graph.Mul(shifted, shifted)), 0.5))
			}
		}
		var names []string
		var parameters []graph.Node
		for _, variable := range record.Variables {
			x := ir.Wrap[graph.Node](variable.Node)
			if variable.Buffer {
				add(&found.buffers, "the buffer "+variable.Name, want.Buffers[variable.Name], it.wrap(x, identity(x.Rank())))
			} else if training {
				names, parameters = append(names, variable.Name), append(parameters, x)
			}
		}
		for i, gradient := range graph.Grad(loss, parameters...) {
			add(&found.gradients, "the gradient of "+names[i], want.Gradients[names[i]], it.wrap(gradient, identity(gradient.Rank())))
		}
	})
	if err != nil {
		return found, fault.Input("%w", err)
	}
	all := slices.Concat(found.outputs, found.gradients, found.buffers, found.nodes)
	for _, p := range all {
		program.Outputs = append(program.Outputs, ir.Unwrap(p.node))
	}
	results, err := v.run(program, v.inputs...)
	for i, values := range results {
		all[i].got = values
	}
	return found, err
}

// difference gives the largest and the root mean square difference, and the root mean square of what PyTorch has.
func (p *probe) difference() (largest, typical, size float64) {
	want := p.want.floats()
	if !slices.Equal(p.shape, p.want.Shape) {
		return math.Inf(1), math.Inf(1), 0
	}
	for i, y := range want {
		if len(want) != len(p.got) {
			i = int(uint64(i) * sampleStride % uint64(len(p.got)))
		}
		switch x := p.got[i]; {
		case tensor.Finite(x, y):
			miss := math.Abs(float64(x) - float64(y))
			largest, typical, size = max(largest, miss), typical+miss*miss, size+float64(y)*float64(y)
		case x != y && !(math.IsNaN(float64(x)) && math.IsNaN(float64(y))):
			return math.Inf(1), math.Inf(1), 0
		}
	}
	count := float64(max(len(want), 1))
	return largest, math.Sqrt(typical / count), math.Sqrt(size / count)
}

// miss is the largest difference, as a share of the largest value, or of a floor if that is larger.
func (p *probe) miss(floor float64) float64 {
	largest, _, _ := p.difference()
	return largest / max(p.want.Largest, floor)
}

func (v *verifier) compare(training bool, agreement *Agreement) error {
	found, err := v.trace(training, false)
	if err != nil {
		return err
	}
	mode, outputs := "eval", &agreement.Eval
	if training {
		mode, outputs = "train", &agreement.Train
	}
	refuse := func(p *probe, miss float64, hint string) error {
		how := fmt.Sprintf("is off by %.2g of its size", miss)
		if !slices.Equal(p.shape, p.want.Shape) {
			how = fmt.Sprintf("has shape %v instead of %v", p.shape, p.want.Shape)
		}
		return fault.Input("the network does not compute what it does in PyTorch: in %s mode, %s %s. %s", mode, p.name, how, hint)
	}
	for _, p := range found.outputs {
		*outputs = max(*outputs, p.miss(1e-30))
		if *outputs > valueTolerance {
			return refuse(p, *outputs, v.firstDifference(training))
		}
	}
	for _, p := range found.buffers {
		agreement.Buffers = max(agreement.Buffers, p.miss(1e-2)) // the mean of a normalised input is only rounding
		if agreement.Buffers > valueTolerance {
			return refuse(p, agreement.Buffers, "The export may have lost a write to it")
		}
	}
	scale := 1e-30
	for _, p := range found.gradients {
		scale = max(scale, p.want.Largest)
	}
	for _, p := range slices.Backward(found.gradients) {
		largest, typical, size := p.difference()
		agreement.Gradients = max(agreement.Gradients, largest/scale)
		if miss := typical / max(size, gradientFloor*scale); miss > gradientTolerance {
			return refuse(p, miss, "An export loses the backward of a custom autograd.Function, and gradient hooks: look for one after that layer")
		}
	}
	return nil
}

// firstDifference looks for the node at which a mode goes wrong.
func (v *verifier) firstDifference(training bool) string {
	found, err := v.trace(training, true)
	if err != nil {
		return fmt.Sprintf("Its nodes cannot be compared: %v", err)
	}
	for _, p := range found.nodes {
		if p.miss(1e-4) > valueTolerance/5 {
			return "The first node that differs is " + p.name
		}
	}
	return "Each node agrees with the exported graph, so look for what an export loses, such as a branch on Python's random"
}
