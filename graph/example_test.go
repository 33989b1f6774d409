package graph_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/stipple-ml/stipple"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/task"
)

// crossEntropy is a loss written with graph operations.
type crossEntropy struct{}

func (crossEntropy) Terms(p task.Pass) []task.Term {
	logits := p.Outputs["scores"]                            // [batch, H, W, classes]
	truth := graph.OneHot(p.Batch["labels"], logits.Dim(-1)) // all 0 where a pixel is ignored
	sum := graph.Neg(graph.Sum(graph.Mul(truth, graph.LogSoftmax(logits))))
	return []task.Term{{Name: "own", Sum: sum, Count: graph.Sum(truth)}}
}

// lastLoss is a callback that keeps the newest loss.
type lastLoss struct{ value float64 }

func (l *lastLoss) Notify(e task.Event) error {
	if e.Moment == task.Updated {
		l.value = e.Figures["loss"]
	}
	return nil
}

// Nodes only describe a computation. It runs, and gets its gradient, as part of a model or a loss.
func Example() {
	stipple.RegisterLoss("entropy", crossEntropy{})
	loss := &lastLoss{value: 1}

	out, err := os.MkdirTemp("", "run")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(out)
	_, err = stipple.Train(context.Background(), stipple.Training{
		Source:    "../testdata/squares",
		Settings:  []string{"custom.entropy={}", "model.widths=8", "train.steps=60", "optim.lr=0.05"},
		Out:       out,
		Callbacks: []task.Callback{loss},
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("the loss fell below 0.2:", loss.value < 0.2)
	// Output: the loss fell below 0.2: true
}
