package stipple_test

import (
	"context"
	"errors"
	"fmt"
	"image"
	"log"
	"os"

	"github.com/stipple-ml/stipple"
)

// Train a U-Net on a folder of images and labels, and predict with it.
func Example() {
	out, err := os.MkdirTemp("", "run")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(out)
	path, err := stipple.Train(context.Background(), stipple.Training{
		Source:   "testdata/squares",
		Settings: []string{"data.classes=[background, bright, dark]", "model.widths=8", "train.steps=20"},
		Out:      out,
	})
	if err != nil {
		log.Panic(err)
	}

	m, err := stipple.Load(path, "predict.flip=true")
	if err != nil {
		log.Panic(err)
	}
	defer m.Close()
	prediction, err := m.Predict(context.Background(), image.NewGray(image.Rect(0, 0, 40, 30)))
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(m.Classes(), prediction.Fields["labels"].Shape)
	// Output: [background bright dark] [30 40 1]
}

// A mistake in the settings or the data can be told from a failure of the machine.
func ExampleTrain_mistake() {
	_, err := stipple.Train(context.Background(), stipple.Training{
		Source: "testdata/squares", Settings: []string{"optim.lrr=0.1"}, Out: "runs/first",
	})
	fmt.Println(errors.Is(err, stipple.ErrInput))
	fmt.Println(err)
	// Output:
	// true
	// command line: unknown key "optim.lrr": did you mean "optim.lr"?
}
