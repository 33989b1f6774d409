package stereoflow

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/train/predict"
	"github.com/stipple-ml/stipple/task"
)

// The inputs that a guided window has besides its images, both of the target's kind.
const (
	offsetInput = "window offset" // how far the second image's window lies from the first's
	startInput  = "start"         // the first estimate, less that offset
)

// guide returns the means to predict from a first estimate, or nil.
func (s *setup) guide() func(context.Context, predict.Job) (data.Sample, error) {
	if !s.isGuided() {
		return nil
	}
	var previous atomic.Pointer[pairResult]
	return func(ctx context.Context, j predict.Job) (data.Sample, error) {
		whole := j.Members[0].Crop([]int{0, 0}, j.Space())
		// A pair with ground truth stands alone, so that metrics do not depend on the order of samples.
		if _, isScored := whole.Fields[s.target]; isScored || s.axes == 1 || !s.isRecurrent() {
			return s.coarseToFine(ctx, j, data.Field{})
		}
		var start data.Field
		if last := previous.Load(); last != nil && last.leadsTo(whole.Fields[s.first]) {
			start = last.flow
		}
		prediction, err := s.coarseToFine(ctx, j, start)
		if err == nil {
			previous.Store(&pairResult{whole.Fields[s.second], prediction.Fields[s.target]})
		}
		return prediction, err
	}
}

func (s *setup) isGuided() bool { return s.predict.Guide && s.Data.Size == nil }

// coarseToFine predicts a pair that needs several windows at a reduced size first. Start may be empty.
func (s *setup) coarseToFine(ctx context.Context, j predict.Job, start data.Field) (data.Sample, error) {
	space := j.Space()
	if reduced := fitting(space, predict.Tile(s.Config)); s.isGuided() && !slices.Equal(reduced, space) {
		small := s.guided(j, start).On(func(source predict.Source) predict.Source {
			return predict.Whole(data.Resize(source.Crop([]int{0, 0}, space), reduced))
		})
		small.Inspect, small.InspectWindow, small.OnMCSample = nil, nil, nil
		coarse, err := small.Direct(ctx)
		if err != nil {
			return coarse, err
		}
		start = dataset.Resized(coarse.Fields[s.target], space)
	}
	return s.guided(j, start).Direct(ctx)
}

// withOffset turns a shift between two windows into one between their images.
func (p variant) withOffset(outputs, inputs task.Nodes) task.Nodes {
	if offset := inputs[offsetInput]; offset.Present() {
		outputs[p.target] = graph.Add(outputs[p.target], offset)
	}
	return outputs
}

type pairResult struct{ second, flow data.Field }

// leadsTo reports whether a pair with this first frame comes next in the same video.
func (p *pairResult) leadsTo(first data.Field) bool {
	return slices.Equal(p.second.Shape, first.Shape) && slices.Equal(p.second.Values, first.Values)
}

// fitting is the largest size, in the same proportions and no larger, that one window covers.
func fitting(space, tile []int) []int {
	factor := min(1, float64(tile[0])/float64(space[0]), float64(tile[1])/float64(space[1]))
	side := func(axis int) int { return max(int(math.Round(factor*float64(space[axis]))), 1) }
	return []int{side(0), side(1)}
}

func (p variant) guided(j predict.Job, estimate data.Field) predict.Job {
	if estimate.Values == nil {
		return j
	}
	return j.On(func(source predict.Source) predict.Source { return guidedPair{source, p, estimate} })
}

// A guidedPair cuts each window of the second image where an estimate of [H, W, axes] expects the matches to be.
type guidedPair struct {
	predict.Source
	variant
	estimate data.Field
}

// Crop implements [predict.Source].
func (g guidedPair) Crop(corner, window []int) data.Sample {
	_, space := g.Grid()
	start := data.Crop(data.Sample{Fields: map[string]data.Field{"": g.estimate}}, corner, window).Fields[""]
	offset := data.Field{Kind: g.kind, Shape: start.Shape, Values: make([]float32, len(start.Values))}
	moved := slices.Clone(corner)
	for channel := range g.axes {
		axis, sign, quantile := 1-channel, 1, 0.5
		if g.axes == 1 {
			sign, quantile = -1, 0.02 // networks expect no negative disparity
		}
		wanted := corner[axis] + sign*int(quantileOf(start, channel, quantile))
		moved[axis] = min(max(wanted, 0), space[axis]-window[axis])
		shift := float32(sign * (moved[axis] - corner[axis]))
		for i := channel; i < len(start.Values); i += g.axes {
			offset.Values[i] = shift
			start.Values[i] -= shift
		}
	}
	s := g.Source.Crop(corner, window)
	s.Fields = maps.Clone(s.Fields)
	s.Fields[g.second] = g.Source.Crop(moved, window).Fields[g.second]
	s.Fields[startInput], s.Fields[offsetInput] = start, offset
	return s
}

// quantileOf estimates a quantile of one channel from a few thousand pixels.
func quantileOf(f data.Field, channel int, q float64) float32 {
	pixels := ir.Size(f.Space())
	var values []float32
	for pixel := 0; pixel < pixels; pixel += pixels/4096 | 1 {
		values = append(values, f.Values[pixel*f.Channels()+channel])
	}
	slices.Sort(values)
	return values[int(q*float64(len(values)))]
}
