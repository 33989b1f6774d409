// Package imported runs a network that PyTorch exported, by interpreting its graph at each trace.
//
// Shape arithmetic, and tensors that depend on no input or weight, are folded on the host. Every other tensor is a node
// whose axes may lie in another order than PyTorch's, so that views and permutes move nothing and images stay channels-last.
package imported

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/pt2"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A Network is an exported PyTorch module. Nothing changes it, so goroutines may share it.
type Network struct {
	definition
	rules     *sizeRules
	byName    map[string]*entry
	weights   map[string]tensor.Tensor
	reference []byte
	signature func() Signature
}

// A definition is what a model stores of a network. At least one mode has a program.
type definition struct {
	Version int          `json:"version"`
	Eval    *pt2.Program `json:"eval,omitempty"`
	Train   *pt2.Program `json:"train,omitempty"`
	State   []entry      `json:"state"`
}

const (
	definitionVersion  = 1
	maxConstantBytes   = 48 << 20 // so that even an incompressible definition fits the 100 MB of a safetensors header
	maxDefinitionBytes = 128 << 20
	maxObjects         = 1 << 21 // in the definition's JSON, as each decodes to far more than its text
	maxBatch           = 1 << 16
)

// Open reads a .pt2 file. It succeeds even if some operators are [Network.Unsupported].
func Open(path string) (*Network, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fault.Unreadable(path, err)
	}
	n, err := read(content)
	if err != nil {
		return nil, fault.Input("%s: %w", path, err)
	}
	return n, nil
}

func read(content []byte) (*Network, error) {
	archive, err := pt2.Decode(content)
	if err != nil {
		return nil, err
	}
	n := &Network{definition: definition{Version: definitionVersion, Eval: archive.Program, Train: archive.Train}, reference: archive.Reference}
	if n.Train == nil && inTrainMode(n.Eval) {
		n.Eval, n.Train = nil, n.Eval
	}
	n.State, n.weights = sortState(archive.Weights, n.programs())
	return n, n.prepare()
}

// inTrainMode guesses the mode of a plain file, which does not say.
func inTrainMode(p *pt2.Program) bool {
	for node := range allNodes(&p.Graph) {
		name, _ := operatorName(node.Op)
		flag := func(name string) bool { return argument(node, name).Number != 0 }
		if flag("train") || flag("training") && argument(node, "running_mean").Kind != pt2.None || name == "bernoulli" || name == "rand" {
			return true
		}
	}
	return false
}

// prepare checks a definition, which is as untrusted as a file, and derives the rest of the network from it.
func (n *Network) prepare() (err error) {
	programs := n.programs()
	if len(programs) == 0 {
		return errors.New("it has no graph")
	}
	n.byName, err = indexState(n.State)
	if err != nil {
		return err
	}
	constantBytes := 0
	for _, e := range n.State {
		constantBytes += len(e.Data)
	}
	for _, p := range programs {
		if len(p.Inputs) == 0 || len(p.Outputs) == 0 || len(p.Inputs) != len(programs[0].Inputs) {
			return errors.New("the network must take tensors and return tensors")
		}
		for i, input := range p.Inputs {
			rank := len(input.Example)
			if kindOf(input.Type) != floating || rank < 2 || rank > 5 || rank != len(input.Sizes) || rank != len(programs[0].Inputs[i].Example) ||
				slices.Min(input.Example) < 1 || tensor.Volume(input.Example) > maxElements ||
				input.Example[0] > maxBatch || input.Example[0] != p.Inputs[0].Example[0] {
				return fmt.Errorf("input %s is %s of shape %v, but each must be floating-point, of [batch, channels, space...]",
					input.Name, input.Type, input.Example)
			}
		}
		for name, constant := range p.Constants {
			if !pt2.Whole(constant) {
				return fmt.Errorf("the constant %s does not fill its shape", name)
			}
			constantBytes += len(constant.Data)
		}
	}
	if constantBytes > maxConstantBytes {
		return fmt.Errorf("its constants take over %d MiB: make the large ones persistent floating-point buffers", maxConstantBytes>>20)
	}
	n.signature = sync.OnceValue(n.findSignature)
	n.rules, err = newSizeRules(programs)
	return err
}

// programs lists those that there are, that of eval mode first.
func (n *Network) programs() []*pt2.Program {
	return slices.DeleteFunc([]*pt2.Program{n.Eval, n.Train}, func(p *pt2.Program) bool { return p == nil })
}

// Weights returns the values that the file gives the variables of [Network.Apply], by their names in the state_dict.
// Tied weights are one variable, under the first of their names. A network from [Decode] has none.
func (n *Network) Weights() map[string]tensor.Tensor { return maps.Clone(n.weights) }

// Encode returns the graphs and constants as text, without the weights or the reference. Equal networks give equal text.
func (n *Network) Encode() string {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(w).Encode(n.definition), w.Close()); err != nil {
		panic(err) // every definition is valid JSON, and a buffer takes everything
	}
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

// Decode undoes [Network.Encode]. The network's variables start as zeros.
func Decode(text string) (*Network, error) {
	n := &Network{}
	r, err := zlib.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err == nil {
		err = n.decode(r)
	}
	if n.Version > definitionVersion {
		return nil, fault.Input("the stored network is from a later Stipple: upgrade to use it")
	}
	if err == nil {
		err = n.prepare()
	}
	if err != nil {
		return nil, fault.Input("the stored network is damaged: %w", err)
	}
	return n, nil
}

func (d *definition) decode(r io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(r, maxDefinitionBytes))
	if err != nil {
		return err
	}
	if bytes.Count(text, []byte("{")) > maxObjects {
		return errors.New("its graphs are too large")
	}
	return json.Unmarshal(text, d)
}
