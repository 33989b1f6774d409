package tasks

import (
	"slices"
	"strconv"

	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/survey"
	"github.com/stipple-ml/stipple/internal/nets"
	"github.com/stipple-ml/stipple/internal/nets/encoders"
)

// EncoderDecoder names the model that is a head over a built-in encoder.
const EncoderDecoder = "encoder_decoder"

// encoderKeys are those that only it has, so they imply its name.
var encoderKeys = []string{"model.head", "model.encoder.family", "model.encoder.stride"}

// DINOv2Small has the weights that plans start from (Oquab et al., 2024).
const DINOv2Small = "hf:facebook/dinov2-small"

// NewEncoderDecoder has that model's defaults.
func NewEncoderDecoder() *nets.EncoderDecoder {
	return &nets.EncoderDecoder{Encoder: encoders.Spec{Family: "dinov2"}, Head: nets.Head{Name: "unet"}}
}

// EncoderOf gives the encoder of a config whose network is a head over one, or nil.
func EncoderOf(c *config.Config) encoders.Encoder {
	switch m := c.Model.Settings().(type) {
	case interface {
		Backbone() (encoders.Encoder, error)
	}:
		encoder, _ := m.Backbone() // tracing reports a mistake
		return encoder
	case interface{ self() *Imported }:
		return m.self().encoder()
	}
	return nil
}

// InColour reports whether the samples are photographs or stained tissue: true colour in 8 bits, and not tiny.
// Those are what pretrained encoders have seen.
func InColour(c *config.Config, entries []*dataset.Entry) bool {
	const least = 128
	d, coloured := &c.Data, 0
	for _, e := range entries {
		if len(e.Images) > 0 && e.Images[0].TrueColour && e.Images[0].EightBit && !e.Images[0].Grey {
			coloured++
		}
	}
	return d.Dims == 2 && 2*coloured > len(entries) && *d.Channels == 3 && slices.Min(survey.MedianSpace(d, entries)) >= least &&
		(!c.Given("data.normalize") || d.Normalize == "unit")
}

// PlanFineTuning suggests how a pretrained encoder learns: more slowly than its head and, on a CPU, only in its later layers,
// below which there is no backward pass.
func PlanFineTuning(c *config.Config, encoder encoders.Encoder) {
	c.SuggestAll("optim.name=adamw optim.lr=2e-3")
	if c.Model.Weights() == "" && c.Train.FineTune == "" && ImportedOf(c) == nil {
		return
	}
	pattern := nets.EncoderScope
	if len(c.Data.Views) > 1 {
		pattern = "*." + pattern
	}
	rate := func(lr float64, params ...string) config.Group {
		return config.Group{Params: params, Optimiser: config.Optimiser{LR: &lr}}
	}
	vit, isViT := encoder.(encoders.ViT)
	if !isViT {
		c.Suggest("optim.groups", []config.Group{rate(5e-4, pattern)})
		return
	}
	if c.HasGPU {
		c.Suggest("optim.groups", []config.Group{rate(3e-5, pattern)})
		return
	}
	var last []string
	for block := vit.Size.Depth * 2 / 3; block < vit.Size.Depth; block++ {
		last = append(last, pattern+".blocks."+strconv.Itoa(block))
	}
	frozen := config.Group{Params: []string{pattern}, Optimiser: config.Optimiser{Freeze: &config.Freeze{}}}
	c.Suggest("optim.groups", []config.Group{rate(1e-4, last...), frozen})
}

// FitPatches rounds each side to a whole number of an encoder's coarsest cells, taken in pairs if they are patches.
func FitPatches(space []int, encoder encoders.Encoder) (fitted []int) {
	strides := encoder.Strides()
	cell := strides[len(strides)-1]
	if strides[0] == cell {
		cell *= 2
	}
	for _, side := range space {
		fitted = append(fitted, max(side/cell, 1)*cell)
	}
	return fitted
}
