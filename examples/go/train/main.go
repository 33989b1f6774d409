// Train is the whole stipple command, with a model, a loss and a data set of its own:
//
//	go run ./train train train/rings.yaml --out run
package main

import (
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/stipple-ml/stipple"
	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// dilated is a stack of dilated convolutions, so its receptive field grows with each layer.
type dilated struct {
	Width int `key:"width" min:"1"`
}

func (d dilated) Apply(s nn.Scope, x graph.Node, outputs int) graph.Node {
	for i, step := range []int{1, 2, 4} {
		x = graph.ReLU(nn.Conv{Out: d.Width, Size: 3, Pad: step, Dilation: step}.Apply(s.In(strconv.Itoa(i)), x))
	}
	return nn.Conv{Out: outputs, Size: 1}.Apply(s.In("head"), x)
}

// focal is the focal loss: cross-entropy that down-weights pixels that are already right.
type focal struct {
	Gamma float64 `key:"gamma" min:"0"`
}

func (f focal) Terms(p task.Pass) []task.Term {
	logP := graph.LogSoftmax(p.Outputs["scores"])
	truth := graph.OneHot(p.Batch["labels"], logP.Dim(-1))
	focus := graph.Exp(graph.Scale(graph.Log(graph.Shift(graph.Neg(graph.Exp(logP)), 1.001)), f.Gamma))
	sum := graph.Neg(graph.Sum(graph.Mul(graph.Mul(focus, logP), truth)))
	return []task.Term{{Name: "focal", Sum: sum, Count: graph.Sum(truth)}}
}

// rings draws a noisy ring in each sample, and labels what it encloses.
type rings struct {
	Count int `key:"count" min:"2"`
}

func (r rings) Open(string) (train, val data.Dataset, err error) { return r, nil, nil }
func (r rings) Len() int                                         { return r.Count }

func (r rings) Sample(i int) (data.Sample, error) {
	random := rand.New(rand.NewPCG(1, uint64(i)))
	shape := []int{32, 32, 1}
	image, labels := data.Field{Shape: shape}, data.Field{Kind: data.Labels, Shape: shape}
	x, y := 8+random.IntN(16), 8+random.IntN(16)
	for k := range 32 * 32 {
		beyond := math.Hypot(float64(k%32-x), float64(k/32-y)) - 5
		image.Values = append(image.Values, float32(math.Exp(-beyond*beyond)+0.1*random.NormFloat64()))
		class := float32(0)
		if beyond < 0 {
			class = 1
		}
		labels.Values = append(labels.Values, class)
	}
	return data.Sample{Fields: map[string]data.Field{"images": image, "labels": labels}}, nil
}

func main() {
	stipple.RegisterModel("dilated", dilated{Width: 8})
	stipple.RegisterLoss("focal", focal{Gamma: 2})
	stipple.RegisterData("rings", rings{Count: 40})
	stipple.Main()
}
