package model_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/stipple-ml/stipple"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/model"
	"github.com/stipple-ml/stipple/nn"
)

// twoPasses refines one U-Net's probabilities with a second.
type twoPasses struct {
	model.UNet // its keys, model.widths and model.dropout, become this model's
}

func (m twoPasses) Apply(s nn.Scope, images graph.Node, outputs int) graph.Node {
	coarse := m.UNet.Apply(s.In("coarse"), images, outputs)
	both := graph.Concat(-1, images, graph.Softmax(coarse))
	return graph.Add(coarse, m.UNet.Apply(s.In("fine"), both, outputs))
}

// A built-in network can be a part of your own.
func Example() {
	stipple.RegisterModel("cascade", twoPasses{model.UNet{Widths: []int{32, 64}}})

	out, err := os.MkdirTemp("", "run")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(out)
	path, err := stipple.Train(context.Background(), stipple.Training{
		Source:   "../testdata/squares",
		Settings: []string{"model.name=cascade", "model.widths=4,8", "train.steps=5"},
		Out:      out,
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(filepath.Base(path))
	// Output: model.safetensors
}

func ExampleViT_Patch() {
	small := model.ViT{Family: "dinov2", Transformer: model.Transformer{Width: 384, Depth: 12, Heads: 6}}
	fmt.Println(518/small.Patch(), "tokens a side")
	// Output: 37 tokens a side
}
