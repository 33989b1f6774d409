package nn_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/stipple-ml/stipple"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/nn"
)

// residual is a network of one residual block. Its field is the config key model.width.
type residual struct {
	Width int `key:"width" min:"1"`
}

func (r residual) Apply(s nn.Scope, x graph.Node, outputs int) graph.Node {
	x = nn.Conv{Out: r.Width, Size: 1}.Apply(s.In("stem"), x) // stem.weight and stem.bias
	branch := nn.Conv{Out: r.Width, Size: 3, Pad: 1, NoBias: true}.Apply(s.In("conv"), x)
	branch = graph.ReLU(nn.BatchNorm{}.Apply(s.In("norm"), branch))
	gain := s.Param("gain", nn.Constant(0.1), r.Width)
	return nn.Conv{Out: outputs, Size: 1}.Apply(s.In("head"), graph.MulAdd(branch, gain, x))
}

// Scopes name the parameters, which is how a config refers to them.
func Example() {
	stipple.RegisterModel("residual", residual{Width: 16})

	out, err := os.MkdirTemp("", "run")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(out)
	path, err := stipple.Train(context.Background(), stipple.Training{
		Source:   "../testdata/squares",
		Settings: []string{"model.name=residual", "model.width=4", "optim.groups=[{params: [stem, gain], lr: 0.1}]", "train.steps=5"},
		Out:      out,
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(filepath.Base(path))
	// Output: model.safetensors
}
