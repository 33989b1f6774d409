// Head puts a light head of its own on the built-in ResNet, whose pretrained weights still fit:
//
//	go run ./head train DATA model.name=light model.pretrained=hf:timm/resnet18.a1_in1k --out run
package main

import (
	"strconv"

	"github.com/stipple-ml/stipple"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/model"
	"github.com/stipple-ml/stipple/nn"
)

// light sums all five of the encoder's feature maps, at half the input's resolution.
type light struct {
	Encoder model.ResNet `key:"encoder" oneof:"resnet18 resnet34 resnet50"`
	Width   int          `key:"width" min:"1"`
}

func (l light) Apply(s nn.Scope, input graph.Node, outputs int) graph.Node {
	maps := l.Encoder.Features(s.In("encoder"), input)
	sum := input.Scalar(0)
	for i, x := range maps {
		side := nn.Conv{Out: l.Width, Size: 1}.Apply(s.In("side"+strconv.Itoa(i)), x)
		sum = graph.Add(sum, graph.Resize(side, maps[0], graph.Linear))
	}
	return graph.Resize(nn.Conv{Out: outputs, Size: 3, Pad: 1}.Apply(s.In("head"), graph.ReLU(sum)), input, graph.Linear)
}

func main() {
	stipple.RegisterModel("light", light{Encoder: "resnet18", Width: 32})
	stipple.Main()
}
