package depth

import (
	"strconv"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/loader"
	"github.com/stipple-ml/stipple/internal/tasks/depth/photometric"
	"github.com/stipple-ml/stipple/task"
)

type lossSettings struct {
	Supervised   photometric.Supervised   `key:"supervised"`
	Reprojection photometric.Reprojection `key:"reprojection"`
	Smoothness   photometric.Smoothness   `key:"smoothness"`
}

func (s *setup) terms(p task.Pass) (terms []task.Term) {
	depths := []graph.Node{p.Outputs[depth]}
	mask := p.Batch[dataset.Mask.Name]
	for p.Outputs[coarser+strconv.Itoa(len(depths))].Present() {
		depths = append(depths, p.Outputs[coarser+strconv.Itoa(len(depths))])
	}
	if mask.Present() {
		mask = graph.Less(mask.Scalar(0), mask)
	}
	clean := func(name string) graph.Node { return either(p.Batch[name+loader.Clean], p.Batch[name]) }
	if truth := p.Batch[depth]; truth.Present() && s.loss.Supervised.Weight > 0 {
		terms = append(terms, s.loss.Supervised.Term(depths, truth, mask))
	}
	frames := photometric.Frames{Target: clean(images), Intrinsics: p.Batch[intrinsics], Mask: mask}
	for _, name := range s.contexts() {
		pose := either(p.Outputs[poseOf+name], p.Batch[poseOf+name])
		if pose.Present() && clean(name).Present() && frames.Intrinsics.Present() {
			frames.Contexts = append(frames.Contexts, clean(name))
			frames.Poses = append(frames.Poses, pose)
		}
	}
	if frames.Contexts != nil {
		term, _ := s.loss.Reprojection.Term(p.Scope.In("automask"), depths, frames)
		terms = append(terms, term)
	}
	return append(terms, s.loss.Smoothness.Term(depths, clean(images)))
}

func either(first, second graph.Node) graph.Node {
	if first.Present() {
		return first
	}
	return second
}
