package instances

import (
	"math"

	"github.com/stipple-ml/stipple/task"
)

// A Scorer compares predicted instances with true ones.
type Scorer struct {
	Types  []string // names by number, so the first is background's. Nil ignores types
	Radius float64  // within which centroids pair up: 12 pixels at 40×, and 6 at 20×
}

// A panoptic counts pairs that overlap by more than half of their union, which makes them unique.
type panoptic struct{ truths, predictions, pairs, overlap float64 }

func (p panoptic) quality() float64 { return 2 * p.overlap / (p.truths + p.predictions) }

// Score returns one image's totals, each of which is a numerator and a denominator.
// The maps have one size. A mean over images leaves out those with no true instance to find.
func (s Scorer) Score(truth, predicted Map) task.Totals {
	truths, predictions := s.typed(truth), s.typed(predicted)
	all := panoptic{truths: float64(len(truths)), predictions: float64(len(predictions))}
	byType := make([]panoptic, len(s.Types)+1)
	byID, area, shared := map[int32]*Cell{}, 0.0, 0.0
	for i, p := range predictions {
		byID[int32(p.ID)] = &predictions[i]
		area += float64(p.Area)
		byType[p.Type].predictions++
	}
	for _, t := range truths {
		overlaps := map[int32]int{}
		for _, r := range t.runs {
			for _, id := range predicted.IDs[r.y*truth.Width:][r.begin:r.end] {
				if id > 0 {
					overlaps[id]++
				}
			}
		}
		area += float64(t.Area)
		byType[t.Type].truths++
		for id, n := range overlaps {
			shared += float64(n)
			if p := byID[id]; 3*n > t.Area+p.Area {
				iou := float64(n) / float64(t.Area+p.Area-n)
				all.pairs, all.overlap = all.pairs+1, all.overlap+iou
				if p.Type == t.Type {
					byType[t.Type].overlap += iou
				}
			}
		}
	}

	totals := task.Totals{"dice": {2 * shared, area}, "bpq_pooled": {2 * all.overlap, all.truths + all.predictions}}
	mean := func(name string, value float64, counts bool) {
		totals[name] = []float64{0, 0}
		if counts {
			totals[name] = []float64{value, 1}
		}
	}
	mean("bpq", all.quality(), all.truths > 0)
	mean("dq", 2*all.pairs/(all.truths+all.predictions), all.truths > 0)
	mean("sq", all.overlap/max(all.pairs, 1), all.truths > 0)
	mean("dice_image", 2*shared/area, all.truths > 0)
	mean("jaccard_image", shared/(area-shared), all.truths > 0)
	sum, present := 0.0, 0.0
	for kind := 1; kind < len(s.Types); kind++ {
		p := byType[kind]
		mean("pq/"+s.Types[kind], p.quality(), p.truths > 0)
		if p.truths > 0 {
			sum, present = sum+p.quality(), present+1
		}
	}
	if len(s.Types) > 1 {
		mean("mpq", sum/present, present > 0)
	}
	s.detect(totals, truths, predictions)
	return totals
}

// typed lists the cells, and takes a type with no name for none.
func (s Scorer) typed(m Map) []Cell {
	cells := m.shapes()
	if s.Types != nil {
		for i := range cells {
			if kind, _ := m.vote(&cells[i]); kind < len(s.Types) {
				cells[i].Type = kind
			}
		}
	}
	return cells
}

// detect adds the pooled F1 of centroids. For a type, a pair whose sides disagree costs as much as two unpaired cells.
func (s Scorer) detect(totals task.Totals, truths, predictions []Cell) {
	n := len(s.Types) + 1
	agreed, missed, invented := make([]float64, n), make([]float64, n), make([]float64, n)
	for _, t := range truths {
		missed[t.Type]++
	}
	for _, p := range predictions {
		invented[p.Type]++
	}
	pairs := pairUp(truths, predictions, s.Radius)
	for _, pair := range pairs {
		if t, p := pair[0].Type, pair[1].Type; t == p {
			agreed[t], missed[t], invented[t] = agreed[t]+1, missed[t]-1, invented[t]-1
		} else {
			missed[t], invented[p] = missed[t]+1, invented[p]+1
		}
	}
	add := func(suffix string, agreed, missed, invented float64) {
		totals["f1"+suffix] = []float64{2 * agreed, 2*agreed + missed + invented}
		totals["precision"+suffix] = []float64{agreed, agreed + invented}
		totals["recall"+suffix] = []float64{agreed, agreed + missed}
	}
	add("", float64(len(pairs)), float64(len(truths)-len(pairs)), float64(len(predictions)-len(pairs)))
	for kind := 1; kind < len(s.Types); kind++ {
		add("/"+s.Types[kind], agreed[kind], missed[kind], invented[kind])
	}
}

// Metrics divides totals. It gives every name, with NaN for what is undefined.
func (s Scorer) Metrics(totals task.Totals) task.Figures {
	figures := task.Figures{}
	for name := range s.Score(Map{Width: 1}, Map{Width: 1}) {
		figures[name] = math.NaN()
		if len(totals[name]) == 2 {
			figures[name] = totals[name][0] / totals[name][1]
		}
	}
	return figures
}
