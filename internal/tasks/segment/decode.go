package segment

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
)

func (s *setup) decode(outputs data.Sample) data.Sample {
	f := outputs.Fields[scores]
	outputs.Fields = map[string]data.Field{labels: likeliest(f)}
	if !s.Predict.Probabilities && s.Predict.Samples == 0 {
		return outputs
	}
	disorder := data.Field{Shape: append(f.Space(), 1)}
	for pixel := range slices.Chunk(f.Values, f.Channels()) {
		sum, nats := float32(0), 0.0 // a view without sides counts twins twice
		for _, p := range pixel {
			sum += p
		}
		for class := range pixel {
			pixel[class] /= sum
			if pixel[class] > 0 {
				nats -= float64(pixel[class]) * math.Log(float64(pixel[class]))
			}
		}
		disorder.Values = append(disorder.Values, float32(nats))
	}
	if s.Predict.Probabilities {
		outputs.Fields[scores] = f
	}
	if s.Predict.Samples > 0 {
		outputs.Fields[entropy] = disorder
	}
	return outputs
}

// likeliest picks each pixel's first highest score.
func likeliest(f data.Field) data.Field {
	best := data.Field{Kind: data.Labels, Shape: append(f.Space(), 1), Values: make([]float32, 0, len(f.Values)/f.Channels())}
	for pixel := range slices.Chunk(f.Values, f.Channels()) {
		winner, highest := 0, pixel[0]
		for class, score := range pixel {
			if score > highest {
				winner, highest = class, score
			}
		}
		best.Values = append(best.Values, float32(winner))
	}
	return best
}
