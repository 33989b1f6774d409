package pt2

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/ir/tensor"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func fixture(name string) []byte {
	return Must(os.ReadFile(Repository("internal/nets/imported/testdata/" + name + ".pt2")))
}

const (
	modelFile   = "archive/models/model.json"
	weightsFile = "archive/data/weights/model_weights_config.json"
)

func unzipped(content []byte) map[string]string {
	files := map[string]string{}
	for _, f := range Must(zip.NewReader(bytes.NewReader(content), int64(len(content)))).File {
		files["archive/"+strings.SplitN(f.Name, "/", 2)[1]] = string(Must(io.ReadAll(Must(f.Open()))))
	}
	return files
}

func zipped(files map[string]string) []byte {
	var content bytes.Buffer
	w := zip.NewWriter(&content)
	for name, text := range files {
		Must(io.WriteString(Must(w.CreateHeader(&zip.FileHeader{Name: name})), text))
	}
	Check(w.Close())
	return content.Bytes()
}

func TestAnArchiveOfBothModes(t *testing.T) {
	a := Must(Decode(fixture("pitfalls")))
	var paths []string
	for _, output := range slices.Concat(a.Program.Outputs, a.Train.Outputs) {
		paths = append(paths, output.Path)
	}
	if got := strings.Join(paths, " "); got != "logits depths.0 depths.1.near depths.1.far logits flat" {
		t.Errorf("the outputs are %s", got)
	}
	if in := a.Program.Inputs[1]; in.Name != "right" || !slices.Equal(in.Example, []int{2, 2, 4, 6}) || in.Sizes[0] == "" || in.Sizes[2] != "" {
		t.Errorf("the second input is %+v", in)
	}
	first := a.Weights["first.weight"]
	if first.Memory != a.Weights["again.weight"].Memory || first.Memory == a.Weights["fixed.weight"].Memory || !first.Learnt || a.Weights["fixed.weight"].Learnt {
		t.Error("weights are not tied or frozen as they were")
	}
	if got := Values[float64](a.Weights["order"].Tensor); !slices.Equal(got, []float64{2, 0, 1}) || !Whole(a.Train.Constants["offset"]) {
		t.Errorf("order is %v, and the constants are %v", got, a.Train.Constants)
	}
}

func TestBadFilesAreExplained(t *testing.T) {
	edited := func(name, old, replacement string) []byte {
		files := unzipped(fixture("plain_eval"))
		if old == "" {
			old = files[name]
		}
		files[name] = strings.ReplaceAll(files[name], old, replacement)
		return zipped(files)
	}
	bomb := zipped(map[string]string{modelFile: "", weightsFile: "{}"})
	for at := range bomb {
		if bytes.HasPrefix(bomb[at:], []byte("PK\x01\x02")) {
			binary.LittleEndian.PutUint32(bomb[at+24:], 1<<31)
		}
	}
	for _, c := range []struct {
		content []byte
		want    string
	}{
		{fixture("unet")[:2000], "not a whole .pt2"},
		{zipped(map[string]string{"net/data.pkl": ""}), "from torch.save"},
		{zipped(map[string]string{"net/data.pkl": "", "net/constants.pkl": ""}), "TorchScript"},
		{zipped(map[string]string{modelFile: "", "archive/data/weights/model.pt": ""}), "before 2.9"},
		{bomb, "far more than the archive's own size"},
		{edited(modelFile, `"nodes": [`, `"nodes": [`+strings.Repeat("{},", 1<<19)), "far more"},
		{edited(modelFile, `"major": 8`, `"major": 9`), "version 9"},
		{edited(weightsFile, `"use_pickle": false`, `"use_pickle": true`), "conv.bias is a pickle"},
		{edited(weightsFile, `"dtype": 7`, `"dtype": 10`), "complex"},
		{edited(weightsFile, `"as_int": 2}`, `"as_int": 4611686018427387904}`), "does not fit its 8 bytes"},
		{edited(weightsFile, `"as_int": 1}`, `"as_int": -1}`), "impossible"},
		{edited(weightsFile, `[{"as_int": 2}], "requires_grad": true, "device": {"type": "cpu", "index": null}, "strides": [{"as_int": 1}]`,
			`[{"as_int": 1099511627776}], "strides": [{"as_int": 0}]`), "far more"},
		{edited("archive/data/weights/weight_0", "", ""), "meta device"},
	} {
		if _, err := Decode(c.content); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}

func TestConvertKeepsWhatEachTypeHolds(t *testing.T) {
	for dtype, values := range map[string][]float32{
		"F16": {0, -1.5, 65504, 0x1p-24, float32(math.Inf(-1))}, "BF16": {1.5, -0x1p100}, "F32": {0.1}, "F64": {-0.1},
		"I64": {-3, 1 << 40}, "I32": {-3, 7}, "I8": {-3, 7}, "BOOL": {1, 0},
	} {
		converted := Convert(tensor.Tensor{Shape: []int{len(values)}, Values: values}, dtype)
		if got := Values[float32](converted); !Whole(converted) || !slices.Equal(got, values) {
			t.Errorf("%s gives %v, want %v", dtype, got, values)
		}
	}
}

// FuzzDecode also puts its input in the place of each JSON file, where no checksum stops it.
func FuzzDecode(f *testing.F) {
	files := unzipped(fixture("plain_square"))
	f.Add(fixture("plain_square"))
	f.Add([]byte(files[modelFile]))
	f.Add([]byte(files[weightsFile]))
	f.Fuzz(func(t *testing.T, content []byte) {
		archives := [][]byte{content}
		for _, name := range []string{modelFile, weightsFile} {
			changed := maps.Clone(files)
			changed[name] = string(content)
			archives = append(archives, zipped(changed))
		}
		for _, archive := range archives {
			a, err := Decode(archive)
			if err != nil {
				continue
			}
			for name, w := range a.Weights {
				if !Whole(w.Tensor) {
					t.Errorf("%s has %d bytes for shape %v", name, len(w.Data), w.Shape)
				}
			}
		}
	})
}
