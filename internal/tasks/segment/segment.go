// Package segment is semantic segmentation: one class for each pixel.
package segment

import (
	"image"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/imageio"
	"github.com/stipple-ml/stipple/internal/picture"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/model"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// The fields and outputs.
const (
	images = "images"
	labels = "labels"
	logits = "logits"
)

// Kind describes the task.
var Kind = tasks.Kind{
	Name:      "segment",
	Fields:    []dataset.Field{{Name: images, Kind: data.Image}, {Name: labels, Kind: data.Labels}},
	Configure: configure,
	Write:     write,
	Protocol:  protocol,
	Demo:      demo,
}

func configure(c *config.Config) (func() *task.Task, error) {
	network, loss := &model.UNet{Widths: []int{16, 32, 64, 128}}, &lossSettings{CE: 1, Dice: 1}
	if _, err := c.ModelName("unet"); err != nil {
		return nil, err
	}
	if err := c.ClaimModel(network); err != nil {
		return nil, err
	}
	if err := c.ClaimLoss(loss); err != nil {
		return nil, err
	}
	if loss.CE == 0 && loss.Dice == 0 {
		return nil, c.Errorf("loss", "needs a weight above 0 for ce or dice")
	}
	return func() *task.Task {
		return &task.Task{
			Inputs: []string{images},
			Forward: func(s nn.Scope, inputs task.Nodes) task.Nodes {
				return task.Nodes{logits: network.Apply(s, inputs[images], len(c.Data.Classes))}
			},
			Decode:     decode,
			Objectives: []task.Objective{{Loss: loss.terms}},
			Metrics:    []task.Metric{overlap(c.Data.Classes)},
			Best:       "dice",
			Preview:    preview,
		}
	}, nil
}

// decode picks each pixel's first highest score.
func decode(outputs data.Sample) data.Sample {
	scores := outputs.Fields[logits]
	best := data.Field{Kind: data.Labels, Shape: append(scores.Space(), 1), Values: make([]float32, 0, len(scores.Values)/scores.Channels())}
	for pixel := range slices.Chunk(scores.Values, scores.Channels()) {
		winner := 0
		for class, score := range pixel {
			if score > pixel[winner] {
				winner = class
			}
		}
		best.Values = append(best.Values, float32(winner))
	}
	return data.Sample{ID: outputs.ID, Fields: map[string]data.Field{labels: best}}
}

func preview(s, prediction data.Sample) image.Image {
	photo := picture.Photo(s.Fields[images])
	panels := []image.Image{picture.Captioned(photo, "input")}
	if truth, ok := s.Fields[labels]; ok {
		panels = append(panels, picture.Captioned(picture.Overlay(photo, truth), "truth"))
	}
	return picture.Row(append(panels, picture.Captioned(picture.Overlay(photo, prediction.Fields[labels]), "prediction"))...)
}

// write saves labels with the values that the training files had, so 0/255 masks give 0/255 masks.
func write(c *config.Config, path string, prediction data.Sample) error {
	f := prediction.Fields[labels]
	values := slices.Clone(f.Values)
	for i, class := range values {
		if int(class) < len(c.Predict.Values) {
			values[i] = float32(c.Predict.Values[int(class)])
		}
	}
	return imageio.Origin{Array: &imageio.Array{Shape: f.Shape}}.Write(path, &imageio.Raster{Shape: f.Shape, Values: values}, true)
}

func protocol(c *config.Config) map[string]any {
	return map[string]any{
		"classes": c.Data.Classes,
		"ignore":  c.Data.Ignore,
		"dice":    "pixels pooled over all samples; mean over classes from 1 that occur in the truth or the prediction",
		"miou":    "pixels pooled over all samples; mean over all classes that occur in the truth or the prediction",
	}
}
