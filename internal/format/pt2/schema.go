package pt2

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// These types follow torch/_export/serde/schema.py. A union is an object with one key.

const schemaMajor = 8

type exportedProgram struct {
	Module struct {
		Graph     graph
		Signature struct {
			Inputs  []map[string]spec `json:"input_specs"`
			Outputs []map[string]spec `json:"output_specs"`
		}
		Calls []struct {
			Signature *struct {
				In    string   `json:"in_spec"`
				Out   string   `json:"out_spec"`
				Names []string `json:"forward_arg_names"`
			}
		} `json:"module_call_graph"`
		NamedTuples map[string]namedTuple `json:"treespec_namedtuple_fields"`
	} `json:"graph_module"`
	Ranges  map[string]Range    `json:"range_constraints"`
	Version struct{ Major int } `json:"schema_version"`
	Guards  []string            `json:"guards_code"`
}

type spec struct {
	Arg       argument
	Parameter string `json:"parameter_name"`
	Buffer    string `json:"buffer_name"`
	Constant  string `json:"tensor_constant_name"`
}

type graph struct {
	Inputs, Outputs []argument
	Nodes           []struct {
		Target string
		Inputs []struct {
			Name string
			Arg  argument
		}
		Outputs  []argument
		Metadata struct {
			Stack string `json:"nn_module_stack"`
		}
	}
	Tensors map[string]tensorMeta `json:"tensor_values"`
}

type tensorMeta struct {
	DType          int
	Sizes, Strides []symInt
	Offset         symInt `json:"storage_offset"`
	RequiresGrad   bool   `json:"requires_grad"`
}

type symInt struct {
	Int  int `json:"as_int"`
	Expr struct {
		Text string `json:"expr_str"`
		Hint struct {
			Int int `json:"as_int"`
		}
	} `json:"as_expr"`
}

// hint is the value for the example input.
func (s symInt) hint() int { return cmp.Or(s.Int, s.Expr.Hint.Int) }

func hints(list []symInt) []int {
	values := make([]int, len(list))
	for i, s := range list {
		values[i] = s.hint()
	}
	return values
}

// An argument is the union Argument, and also the smaller unions within it, and TensorArgument.
type argument struct {
	Name      *string    `json:"name"`
	SymName   *string    `json:"as_name"`
	None      *bool      `json:"as_none"`
	Bool      *bool      `json:"as_bool"`
	Int       *Number    `json:"as_int"`
	Float     *Number    `json:"as_float"`
	String    *string    `json:"as_string"`
	DType     *int       `json:"as_scalar_type"`
	Tensor    *argument  `json:"as_tensor"`
	Optional  *argument  `json:"as_optional_tensor"`
	SymInt    *argument  `json:"as_sym_int"`
	SymFloat  *argument  `json:"as_sym_float"`
	SymBool   *argument  `json:"as_sym_bool"`
	Ints      []Number   `json:"as_ints"`
	Floats    []Number   `json:"as_floats"`
	Tensors   []argument `json:"as_tensors"`
	Optionals []argument `json:"as_optional_tensors"`
	SymInts   []argument `json:"as_sym_ints"`
	SymFloats []argument `json:"as_sym_floats"`
	Graph     *struct {
		Graph graph
	} `json:"as_graph"`
}

func (a *argument) convert() Value {
	if inner := cmp.Or(a.Tensor, a.Optional, a.SymInt, a.SymFloat, a.SymBool); inner != nil {
		return inner.convert()
	}
	switch {
	case a.Name != nil || a.SymName != nil:
		return Value{Kind: Result, Text: *cmp.Or(a.Name, a.SymName)}
	case a.None != nil:
		return Value{}
	case a.Bool != nil && *a.Bool:
		return Value{Kind: Bool, Number: 1}
	case a.Bool != nil:
		return Value{Kind: Bool}
	case a.Int != nil:
		return Value{Kind: Int, Number: *a.Int}
	case a.Float != nil:
		return Value{Kind: Float, Number: *a.Float}
	case a.String != nil:
		return Value{Kind: Text, Text: *a.String}
	case a.DType != nil:
		return Value{Kind: Text, Text: dtypes[*a.DType]}
	case a.Graph != nil:
		return Value{Kind: Subgraph, Graph: new(a.Graph.Graph.convert())}
	case a.Ints == nil && a.Floats == nil && a.Tensors == nil && a.Optionals == nil && a.SymInts == nil && a.SymFloats == nil:
		return Value{Kind: Other}
	}
	list := Value{Kind: List}
	for _, n := range a.Ints {
		list.List = append(list.List, Value{Kind: Int, Number: n})
	}
	for _, x := range a.Floats {
		list.List = append(list.List, Value{Kind: Float, Number: x})
	}
	for _, item := range slices.Concat(a.Tensors, a.Optionals, a.SymInts, a.SymFloats) {
		list.List = append(list.List, item.convert())
	}
	return list
}

func (g *graph) convert() (out Graph) {
	for _, input := range g.Inputs {
		out.Inputs = append(out.Inputs, input.convert().Text)
	}
	for _, n := range g.Nodes {
		node := Node{Op: strings.TrimPrefix(n.Target, "torch.ops."), Module: innermost(n.Metadata.Stack)}
		for _, input := range n.Inputs {
			node.Args = append(node.Args, Arg{input.Name, input.Arg.convert()})
		}
		for _, output := range n.Outputs {
			result := output.convert()
			if result.Kind != List {
				node.Results = append(node.Results, result.Text)
			}
			for _, item := range result.List {
				node.Results = append(node.Results, item.Text)
			}
		}
		if mayCopy.MatchString(node.Op) && len(node.Args) > 0 && len(node.Results) > 0 {
			node.Copies = !sameMemory(g.Tensors[node.Args[0].Text], g.Tensors[node.Results[0]])
		}
		out.Nodes = append(out.Nodes, node)
	}
	for _, output := range g.Outputs {
		out.Outputs = append(out.Outputs, output.convert())
	}
	return out
}

var mayCopy = regexp.MustCompile(`^aten\.(reshape|reshape_as|flatten|to|type_as)\.`)

// sameMemory reports whether two tensors step through their storages alike. A copy is contiguous, which its source was not.
func sameMemory(a, b tensorMeta) bool { return a.DType == b.DType && slices.Equal(a.runs(), b.runs()) }

// runs gives the sizes and strides that remain when all axes that can be merged are.
func (m tensorMeta) runs() (runs [][2]int) {
	for axis := range min(len(m.Sizes), len(m.Strides)) {
		size, stride := m.Sizes[axis].hint(), m.Strides[axis].hint()
		if last := len(runs) - 1; size != 1 && last >= 0 && runs[last][1] == size*stride {
			runs[last] = [2]int{runs[last][0] * size, stride}
		} else if size != 1 {
			runs = append(runs, [2]int{size, stride})
		}
	}
	return runs
}

// innermost takes the last path from a stack of "key,path,class" that is joined by semicolons.
func innermost(stack string) string {
	parts := strings.Split(stack[strings.LastIndex(stack, ";")+1:], ",")
	if len(parts) != 3 || strings.HasPrefix(parts[1], "_empty_nn_module_stack") {
		return ""
	}
	return parts[1]
}

func (e *exportedProgram) convert() (*Program, error) {
	m := &e.Module
	if e.Version.Major != schemaMajor {
		return nil, fmt.Errorf("its graph has version %d of PyTorch's schema, and only version %d is known", e.Version.Major, schemaMajor)
	}
	if len(m.Calls) == 0 || m.Calls[0].Signature == nil {
		return nil, errors.New("its graph has no signature")
	}
	call := m.Calls[0].Signature
	p := &Program{Graph: m.Graph.convert(), Guards: e.Guards, Ranges: e.Ranges, State: map[string]string{}, Updates: map[string]string{}}
	arguments, err := leaves(call.In, m.NamedTuples)
	if err != nil {
		return nil, err
	}
	for _, union := range m.Signature.Inputs {
		for kind, s := range union {
			value := s.Arg.convert()
			if name := cmp.Or(s.Parameter, s.Buffer, s.Constant); name != "" {
				p.State[value.Text] = name
				continue
			}
			if kind != "user_input" && kind != "constant_input" || len(arguments) == 0 {
				return nil, fmt.Errorf("its graph takes a %s, which is not supported", strings.ReplaceAll(kind, "_", " "))
			}
			if meta, isTensor := m.Graph.Tensors[value.Text]; isTensor {
				input := Input{Value: value.Text, Name: argumentName(arguments[0], call.Names), Type: dtypes[meta.DType], Example: hints(meta.Sizes)}
				for _, size := range meta.Sizes {
					input.Sizes = append(input.Sizes, size.Expr.Text)
				}
				p.Inputs = append(p.Inputs, input)
			}
			arguments = arguments[1:]
		}
	}
	paths, err := leaves(call.Out, m.NamedTuples)
	if err != nil {
		return nil, err
	}
	for _, union := range m.Signature.Outputs {
		for kind, s := range union {
			value := s.Arg.convert()
			switch {
			case kind == "buffer_mutation":
				p.Updates[s.Buffer] = value.Text
			case kind == "user_input_mutation":
			case kind != "user_output" || len(paths) == 0:
				return nil, fmt.Errorf("its graph gives a %s, which is not supported", strings.ReplaceAll(kind, "_", " "))
			default:
				if _, isTensor := m.Graph.Tensors[value.Text]; isTensor {
					p.Outputs = append(p.Outputs, Output{value.Text, strings.Join(paths[0], ".")})
				}
				paths = paths[1:]
			}
		}
	}
	return p, nil
}

// argumentName names a leaf of the pair of positional and keyword arguments.
func argumentName(path, names []string) string {
	if len(path) < 2 {
		return ""
	}
	if i, err := strconv.Atoi(path[1]); err == nil && path[0] == "0" && i >= 0 && i < len(names) {
		return strings.Join(append([]string{names[i]}, path[2:]...), "_")
	}
	return strings.Join(path[1:], "_")
}

type namedTuple struct {
	Fields []string `json:"field_names"`
}

// A treeSpec is the structure of a pytree: nested dicts, tuples and lists.
type treeSpec struct {
	Type     string
	Context  json.RawMessage
	Children []treeSpec `json:"children_spec"`
}

// leaves gives the path of each leaf of a serialised treeSpec.
func leaves(text string, tuples map[string]namedTuple) (paths [][]string, err error) {
	var root treeSpec
	if err := json.Unmarshal([]byte(text), &[]any{new(int), &root}); err != nil {
		return nil, fmt.Errorf("its signature: %w", err)
	}
	var walk func(t treeSpec, path []string)
	walk = func(t treeSpec, path []string) {
		if t.Type == "" {
			paths = append(paths, path)
		}
		if len(path) == MaxRank {
			err = errors.New("its inputs or outputs are nested too deeply")
			return
		}
		for i, key := range t.keys(tuples) {
			walk(t.Children[i], append(slices.Clip(path), key))
		}
	}
	walk(root, nil)
	return paths, err
}

// keys names the children: by a dict's keys or a class's fields, and otherwise by position.
func (t treeSpec) keys(tuples map[string]namedTuple) []string {
	// A context that is not of one of these forms names nothing.
	var context string
	var listed []any
	_ = json.Unmarshal(t.Context, &context)
	_ = json.Unmarshal([]byte(context), &listed)
	if len(listed) == 2 {
		if fields, isDataclass := listed[0].([]any); isDataclass {
			listed = fields
		}
	}
	if fields := tuples[context].Fields; len(fields) == len(t.Children) {
		return fields
	}
	keys := make([]string, len(t.Children))
	for i := range keys {
		keys[i] = strconv.Itoa(i)
		if len(listed) == len(keys) {
			keys[i] = fmt.Sprint(listed[i])
		}
	}
	return keys
}
