package convert

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/app/inference"
	"github.com/stipple-ml/stipple/internal/app/training"
	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/format/weights"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestImportedWeightsPredictAsTheirSource(t *testing.T) {
	t.Chdir(t.TempDir())
	Scans("data", LIA, 2)
	Write("net.yaml", "{model: {name: quicknat, filters: 4, kernel: 3}, data: {classes: 3, channels: 1, views: [coronal]}, predict: {probabilities: true}}")
	Must(training.Train(t.Context(), training.Options{Source: "net.yaml", Out: "run", Overrides: []string{"data.root=data", "train.steps=3"}}))
	theirs := Must(weights.Rename(Must(checkpoint.Read("run/model.safetensors")).Tensors, map[string]string{"classifier": "head"}))
	Check(atomicfile.Publish("theirs.safetensors", (&checkpoint.File{Tensors: theirs}).Encode))

	job := Import{Weights: "theirs.safetensors", Config: "net.yaml", Out: "imported"}
	if _, err := job.Run(t.Context()); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), "classifier.conv.weight") {
		t.Fatal(err)
	}
	job.Rename = map[string]string{"head": "classifier"}
	Must(job.Run(t.Context()))
	for _, model := range []string{"run", "imported"} {
		Check(inference.Predict(t.Context(), inference.Options{Model: model, Inputs: []string{"data"}, Out: model + "-out"}))
	}
	if !bytes.Equal(Must(os.ReadFile("run-out/probabilities/v0.nii")), Must(os.ReadFile("imported-out/probabilities/v0.nii"))) {
		t.Error("the predictions differ")
	}
}
