package pt2

import (
	"strconv"
	"strings"
)

// The types of this file are stored in models, as JSON, so their keys must not change.

// A Program is an exported graph with what it takes and gives. It has none of the file's stack traces and shapes.
type Program struct {
	Graph     Graph             `json:"graph"`
	Inputs    []Input           `json:"inputs"`
	State     map[string]string `json:"state"`             // for the graph's other inputs, their names in the state_dict or Constants
	Outputs   []Output          `json:"outputs"`           // the tensors that the network returns
	Updates   map[string]string `json:"updates,omitempty"` // the new values of buffers, in a functionalised graph
	Guards    []string          `json:"guards,omitempty"`  // Python expressions in the inputs' sizes, which must all hold
	Ranges    map[string]Range  `json:"ranges,omitempty"`  // of the symbols in the inputs' sizes
	Constants map[string]Tensor `json:"constants,omitempty"`
}

// An Input is a tensor that the caller gives.
type Input struct {
	Value   string   `json:"value"`
	Name    string   `json:"name"` // in forward's signature, with any indices after underscores
	Type    string   `json:"type"`
	Example []int    `json:"example"`
	Sizes   []string `json:"sizes"` // for each axis a SymPy expression, or "" if it is fixed
}

// An Output is a tensor that the network returns.
type Output struct {
	Value string `json:"value"`
	Path  string `json:"path"` // within dicts, tuples and lists, such as flows.3
}

// A Range is inclusive. A Max of 0 is none.
type Range struct {
	Min int `json:"min_val"`
	Max int `json:"max_val"`
}

// A Graph lists operators in the order in which they run. Values have names.
type Graph struct {
	Inputs  []string `json:"inputs"`
	Nodes   []Node   `json:"nodes"`
	Outputs []Value  `json:"outputs"`
}

// A Node calls one operator.
type Node struct {
	Op      string   `json:"op"`             // such as aten.add_.Tensor or _operator.floordiv
	Args    []Arg    `json:"args,omitempty"` // without those left at their defaults
	Results []string `json:"results,omitempty"`
	Module  string   `json:"module,omitempty"` // the path of the innermost module that called it
	// Copies says that an operator which returns a view if it can, such as reshape, could not.
	Copies bool `json:"copies,omitempty"`
}

// An Arg is an argument, under its name in the operator's schema.
type Arg struct {
	Name string `json:"name,omitempty"`
	Value
}

// A Value is a literal, the name of a result, or a list of those.
type Value struct {
	Kind   Kind    `json:"kind,omitempty"`
	Number Number  `json:"number,omitempty"`
	Text   string  `json:"text,omitempty"`
	List   []Value `json:"list,omitempty"`
	Graph  *Graph  `json:"graph,omitempty"`
}

// A Kind says what a [Value] is, and so which of its fields is set.
type Kind int

// The kinds.
const (
	None     Kind = iota
	Result        // Text is its name
	Bool          // Number
	Int           // Number
	Float         // Number
	Text          // also a dtype
	List          // List
	Subgraph      // Graph
	Other         // a device, a layout, or what no supported operator takes
)

// A Number may be infinite or NaN, which JSON can only hold as a string.
type Number float64

// MarshalJSON writes a string.
func (n Number) MarshalJSON() ([]byte, error) {
	return strconv.AppendQuote(nil, strconv.FormatFloat(float64(n), 'g', -1, 64)), nil
}

// UnmarshalJSON reads a number or a string.
func (n *Number) UnmarshalJSON(text []byte) error {
	x, err := strconv.ParseFloat(strings.Trim(string(text), `"`), 64)
	*n = Number(x)
	return err
}
