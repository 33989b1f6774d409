package onnx

import (
	"bufio"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/format/safetensors"
)

// Opset is the version of ONNX's operators. It is the first with the bitwise ones that random numbers need.
const Opset = 18

const irVersion = 8

// largestFile keeps below the 2 GiB of a protocol buffer, with room for the metadata.
var largestFile = 1<<31 - 1<<24

// Files lists what [Model.Write] makes: path itself, and a file of external data if one cannot hold all.
func (m *Model) Files(path string) []string {
	length := len(m.graph.encoded)
	for _, w := range m.graph.weights {
		length += 4*len(w.Values) + len(w.header())
	}
	if length > largestFile {
		return []string{path, path + ".data"}
	}
	return []string{path}
}

func (w weight) header() message {
	return message(nil).number(tensorDims, w.Shape...).number(tensorType, typeFloat).text(tensorName, w.name)
}

// Write makes all of the model's files or none. It makes no copy of the weights.
func (m *Model) Write(path string) error {
	files := m.Files(path)
	if len(files) == 1 {
		return atomicfile.Publish(path, m.encodeWhole)
	}
	graph, err := m.writeWeights(files[1])
	if err != nil {
		return err
	}
	err = atomicfile.Publish(path, atomicfile.Text(string(m.header().nest(modelGraph, graph))))
	if err != nil {
		_ = os.Remove(files[1])
	}
	return err
}

// header is all of the model but its graph.
func (m *Model) header() message {
	header := message(nil).number(modelIRVersion, irVersion).text(modelProducer, "stipple")
	header = header.nest(modelOpset, message(nil).number(opsetVersion, Opset))
	for _, key := range slices.Sorted(maps.Keys(m.Metadata)) {
		header = header.entry(modelMetadata, key, m.Metadata[key])
	}
	return header
}

func (m *Model) encodeWhole(file io.Writer) error {
	length := len(m.graph.encoded)
	starts := make([]message, len(m.graph.weights))
	for i, w := range m.graph.weights {
		header := w.header().begin(tensorData, 4*len(w.Values))
		starts[i] = append(message(nil).begin(graphInitializer, len(header)+4*len(w.Values)), header...)
		length += len(starts[i]) + 4*len(w.Values)
	}
	out := bufio.NewWriter(file) // keeps its first error for Flush
	_, _ = out.Write(append(m.header().begin(modelGraph, length), m.graph.encoded...))
	for i, w := range m.graph.weights {
		_, _ = out.Write(starts[i])
		_ = safetensors.WriteFloats(out, w.Values)
	}
	return out.Flush()
}

// writeWeights returns the graph that refers to them.
func (m *Model) writeWeights(path string) (graph message, err error) {
	const page = 4096 // each starts on one, so that it can be mapped
	graph = slices.Clone(m.graph.encoded)
	err = atomicfile.Publish(path, func(file io.Writer) error {
		out, offset := bufio.NewWriter(file), 0
		for _, w := range m.graph.weights {
			length := 4 * len(w.Values)
			graph = graph.nest(graphInitializer, w.header().number(tensorLocation, locationExternal).
				entry(tensorExternal, "location", filepath.Base(path)).
				entry(tensorExternal, "offset", strconv.Itoa(offset)).
				entry(tensorExternal, "length", strconv.Itoa(length)))
			_ = safetensors.WriteFloats(out, w.Values)
			gap, _ := out.Write(make([]byte, -length&(page-1)))
			offset += length + gap
		}
		return out.Flush()
	})
	return graph, err
}
