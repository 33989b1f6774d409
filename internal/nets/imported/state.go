package imported

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/pt2"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/nn"
)

// An entry is a tensor of the state_dict.
type entry struct {
	Names []string `json:"names"` // several if it is tied; the first names its variable
	Type  string   `json:"type"`
	Shape []int    `json:"shape"`
	Role  role     `json:"role"`
	Data  []byte   `json:"data,omitempty"` // of a constant
}

type role string

const (
	parameter role = "parameter"
	buffer    role = "buffer"   // also a parameter that PyTorch would not update: one that is unused, or requires no gradient
	constant  role = "constant" // integers that nothing writes to, such as a table of indices, and empty tensors
)

func (e *entry) tensor() pt2.Tensor { return pt2.Tensor{Type: e.Type, Shape: e.Shape, Data: e.Data} }

// sortState ties the weights and gives each its role. It returns the values of those that are variables.
func sortState(weights map[string]pt2.Weight, programs []*pt2.Program) (state []entry, values map[string]tensor.Tensor) {
	var names []string
	used, written := map[string]bool{}, map[string]bool{}
	for _, p := range programs {
		memory := func(value string) string { return weights[p.State[value]].Memory }
		for _, input := range p.Graph.Inputs { // in the order of named_parameters
			names = append(names, p.State[input])
		}
		for name := range p.Updates {
			written[weights[name].Memory] = true
		}
		for node := range allNodes(&p.Graph) {
			_, inPlace := operatorName(node.Op)
			for i, arg := range node.Args {
				for _, value := range append([]pt2.Value{arg.Value}, arg.List...) {
					used[memory(value.Text)] = true
					if inPlace && i == 0 || strings.HasPrefix(node.Op, "higher_order.") {
						written[memory(value.Text)] = true
					}
				}
			}
		}
	}
	values, place, listed := map[string]tensor.Tensor{}, map[string]int{}, map[string]bool{}
	for _, name := range append(names, slices.Sorted(maps.Keys(weights))...) {
		w, exists := weights[name]
		if !exists || listed[name] {
			continue
		}
		listed[name] = true
		if i, tied := place[w.Memory]; tied {
			state[i].Names = append(state[i].Names, name)
			continue
		}
		e := entry{Names: []string{name}, Type: w.Type, Shape: w.Shape, Role: buffer}
		switch {
		case len(w.Data) == 0 || kindOf(w.Type) != floating && !written[w.Memory]:
			e.Role, e.Data = constant, w.Data
		case w.Learnt && used[w.Memory]:
			e.Role = parameter
		}
		if e.Role != constant {
			values[name] = tensor.Tensor{Shape: w.Shape, Values: pt2.Values[float32](w.Tensor)}
		}
		place[w.Memory], state = len(state), append(state, e)
	}
	return state, values
}

// indexState checks the entries, and returns them under all their names.
func indexState(state []entry) (map[string]*entry, error) {
	byName := map[string]*entry{}
	for i := range state {
		e := &state[i]
		valid := pt2.Whole(e.tensor())
		if e.Role != constant {
			valid = pt2.Whole(pt2.Tensor{Type: e.Type, Shape: []int{0}}) && slices.Min(append([]int{1}, e.Shape...)) == 1 &&
				tensor.Volume(e.Shape) <= maxElements
		}
		if !valid || len(e.Names) == 0 {
			return nil, fmt.Errorf("the weight %s cannot be %s of shape %v", strings.Join(e.Names, ", "), e.Type, e.Shape)
		}
		for _, name := range e.Names {
			byName[name] = e
		}
	}
	return byName, nil
}

// declare returns an entry's variable, which starts from the file's value.
func (n *Network) declare(s nn.Scope, e *entry) graph.Node {
	init := func(_ *rand.Rand, values []float32) { copy(values, n.weights[e.Names[0]].Values) }
	if e.Role == parameter {
		return s.Param(e.Names[0], init, e.Shape...)
	}
	return s.Buffer(e.Names[0], init, e.Shape...)
}

// within returns the scope of a module, which may be the network itself.
func within(s nn.Scope, module string) nn.Scope {
	if module == "" {
		return s
	}
	return s.In(module)
}

// owner splits a name of the state_dict into its module and the rest.
func owner(name string) (module, rest string) {
	dot := strings.LastIndex(name, ".")
	return name[:max(dot, 0)], name[dot+1:]
}

// StateDict turns trained variables, named as in [Network.Weights], into what load_state_dict takes with strict=True:
// every name, tied ones included, in its own dtype. It ignores other tensors.
func (n *Network) StateDict(trained map[string]tensor.Tensor) (map[string]pt2.Tensor, error) {
	dict := map[string]pt2.Tensor{}
	for _, e := range n.State {
		value := e.tensor()
		if e.Role != constant {
			t, exists := trained[e.Names[0]]
			if !exists || !slices.Equal(t.Shape, e.Shape) {
				return nil, fault.Input("the weights lack %s of shape %v, which the network has", e.Names[0], e.Shape)
			}
			value = pt2.Convert(t, e.Type)
		}
		for _, name := range e.Names {
			dict[name] = value
		}
	}
	return dict, nil
}
