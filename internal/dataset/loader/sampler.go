// Package loader orders, augments and batches training samples ahead of the loop.
// A batch is a function of the seed and its position, so neither prefetching nor
// resuming can change it.
package loader

import (
	"cmp"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/base/seed"
	"github.com/stipple-ml/stipple/internal/config"
)

// A Position is a place in the stream of samples.
type Position struct {
	Epoch  int `json:"epoch"`  // finished epochs
	Cursor int `json:"cursor"` // samples taken from the current one
}

// A Sampler says which samples each epoch has. An epoch is a shuffle of all the
// samples with their repeats or, if their weights differ, as many draws with replacement.
type Sampler struct {
	seed, batch, size int
	pool              []int32
	cumulative        []float64 // by sample; nil for shuffling
}

const maxEpochSamples = 100_000_000

// NewSampler takes each sample's repeats, of which 0 stands for data.repeat, and its weight.
func NewSampler(c *config.Config, repeats []int, weights []float64) (*Sampler, error) {
	s := &Sampler{seed: c.Seed, batch: c.Train.Batch}
	repeats, total := slices.Clone(repeats), 0.0
	for i := range repeats {
		repeats[i] = cmp.Or(repeats[i], c.Data.Repeat)
		n := repeats[i]
		s.size, total = s.size+n, total+float64(n)*weights[i]
		s.cumulative = append(s.cumulative, total)
	}
	switch {
	case total == 0:
		return nil, fault.Input("there is no training sample with a weight above 0")
	case s.size > maxEpochSamples:
		return nil, c.Errorf("data.repeat", "makes an epoch of %d samples, and the limit is %d", s.size, maxEpochSamples)
	case slices.Min(weights) == slices.Max(weights):
		s.cumulative = nil
		for i, n := range repeats {
			s.pool = append(s.pool, slices.Repeat([]int32{int32(i)}, n)...)
		}
	}
	if limit := c.Train.SamplesPerEpoch; limit > 0 {
		s.size = min(s.size, limit)
	}
	if c.Train.DropLast {
		if s.size < s.batch {
			return nil, c.Errorf("train.drop_last", "leaves nothing: an epoch has %d samples and train.batch is %d",
				s.size, s.batch)
		}
		s.size -= s.size % s.batch
	}
	return s, nil
}

// PerEpoch is the updates in an epoch, a short last one included.
func (s *Sampler) PerEpoch() int { return s.updates(s.size) }

func (s *Sampler) updates(samples int) int { return (samples + s.batch - 1) / s.batch }

// Remaining is the updates from p to the end of the given number of epochs.
func (s *Sampler) Remaining(p Position, epochs int) int {
	return max((epochs-p.Epoch-1)*s.PerEpoch()+s.updates(s.size-p.Cursor), 0)
}

// Epochs is the passes made at p, with their fraction.
func (s *Sampler) Epochs(p Position) float64 {
	return float64(p.Epoch) + float64(min(s.updates(p.Cursor), s.PerEpoch()-1))/float64(s.PerEpoch())
}

// Wrap moves a position at or past the end of its epoch to the start of the next.
func (s *Sampler) Wrap(p Position) Position {
	if p.Cursor >= s.size {
		return Position{Epoch: p.Epoch + 1}
	}
	return p
}

func (s *Sampler) order(epoch int) []int32 {
	r := seed.Rand(s.seed, "order", epoch)
	if s.cumulative == nil {
		order := slices.Clone(s.pool)
		r.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		return order[:s.size]
	}
	order := make([]int32, s.size)
	for i := range order {
		// The draw is above 0 and finds the first of equal sums, so never a weight of 0.
		at, _ := slices.BinarySearch(s.cumulative, (1-r.Float64())*s.cumulative[len(s.cumulative)-1])
		order[i] = int32(at)
	}
	return order
}
