package loader

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"

	"github.com/stipple-ml/stipple/internal/cluster"

	"golang.org/x/sync/errgroup"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/base/seed"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/ir/trace"
)

// A Loader makes batches.
type Loader struct {
	*Sampler
	Data       data.Dataset
	Transform  Transform
	Accumulate int
	Prefetch   int
	World      cluster.World
}

// A Batch is the samples of one update, in micro-batches for gradient accumulation. They hold
// only this rank's share.
type Batch struct {
	MicroBatches []MicroBatch
	Size         int
	Next         Position
}

// A MicroBatch holds fields of [samples, space..., channels], and the samples' random keys.
type MicroBatch struct {
	IDs    []string
	Fields map[string]tensor.Tensor
	// Dummy marks one of which this rank has no share. It holds another's sample.
	Dummy bool
}

// Stack joins samples into a micro-batch. Their keys are left at zero.
func Stack(samples ...data.Sample) (MicroBatch, error) {
	n := len(samples)
	p := MicroBatch{Fields: map[string]tensor.Tensor{trace.KeysInput: trace.ZeroKeys(n)}}
	for _, s := range samples {
		p.IDs = append(p.IDs, s.ID)
	}
	for name, first := range samples[0].Fields {
		t := tensor.Tensor{Shape: append([]int{n}, first.Shape...), Values: slices.Clip(first.Values)}
		t.Values = slices.Grow(t.Values, (n-1)*len(first.Values))
		for _, s := range samples[1:] {
			if f := s.Fields[name]; !slices.Equal(f.Shape, first.Shape) {
				return p, fault.Input("%s of %s has shape %v, but that of %s has %v: set data.crop",
					name, s.ID, f.Shape, samples[0].ID, first.Shape)
			}
			t.Values = append(t.Values, s.Fields[name].Values...)
		}
		p.Fields[name] = t
	}
	return p, nil
}

// First returns up to n samples as the first epoch sees them.
func (l *Loader) First(n int) ([]data.Sample, error) {
	return l.samples(Position{}, l.order(0)[:min(n, l.size)])
}

func (l *Loader) samples(at Position, indices []int32) ([]data.Sample, error) {
	samples := make([]data.Sample, len(indices))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, index := range indices {
		group.Go(func() (err error) {
			samples[i], err = l.Data.Sample(int(index))
			if err == nil && l.Transform != nil {
				samples[i] = l.Transform(samples[i], seed.Rand(l.seed, "augment", at.Epoch, at.Cursor+i))
			}
			return err
		})
	}
	return samples, group.Wait()
}

func (l *Loader) load(at Position, indices []int32) (*Batch, error) {
	n := len(indices)
	rank := l.World.Rank
	workers := l.World.Size()
	b := &Batch{Size: n, Next: l.Wrap(Position{at.Epoch, at.Cursor + n})}
	parts := (n*l.Accumulate + l.batch - 1) / l.batch // fewer for a short batch
	for i := range parts {
		start, size := i*n/parts, (i+1)*n/parts-i*n/parts
		begin, end := start+rank*size/workers, start+(rank+1)*size/workers
		samples, err := l.samples(Position{at.Epoch, at.Cursor + begin}, indices[begin:max(end, begin+1)])
		if err != nil {
			return nil, err
		}
		part, err := Stack(samples...)
		if err != nil {
			return nil, err
		}
		keys := part.Fields[trace.KeysInput].Values
		for j := range samples {
			r := seed.Rand(l.seed, "keys", at.Epoch, at.Cursor+begin+j)
			keys[2*j], keys[2*j+1] = float32(r.IntN(1<<24)), float32(r.IntN(1<<24))
		}
		part.Dummy = begin == end
		b.MicroBatches = append(b.MicroBatches, part)
	}
	return b, nil
}

// Stream loads batches from a position on. Each call of next waits for one; stop ends the loading.
func (l *Loader) Stream(from Position) (next func() (*Batch, error), stop func()) {
	type result struct {
		batch *Batch
		err   error
	}
	ctx, cancel := context.WithCancel(context.Background())
	queue := make(chan chan result, l.Prefetch)
	go func() {
		defer close(queue)
		order := l.order(from.Epoch)
		for at := from; ctx.Err() == nil; {
			indices := order[at.Cursor:min(at.Cursor+l.batch, l.size)]
			done := make(chan result, 1)
			queue <- done
			go func(at Position) {
				batch, err := l.load(at, indices)
				done <- result{batch, err}
			}(at)
			at = l.Wrap(Position{at.Epoch, at.Cursor + len(indices)})
			if at.Cursor == 0 {
				order = l.order(at.Epoch)
			}
		}
	}()
	next = func() (*Batch, error) {
		r := <-<-queue
		return r.batch, r.err
	}
	stop = func() {
		cancel()
		for done := range queue {
			<-done
		}
	}
	return next, stop
}

// IDs names this rank's samples.
func (b *Batch) IDs() (ids []string) {
	for _, part := range b.MicroBatches {
		if !part.Dummy {
			ids = append(ids, part.IDs...)
		}
	}
	return ids
}

// A Transform returns a changed copy of a training sample. It takes all its
// randomness from r, which makes runs repeatable.
type Transform func(s data.Sample, r *rand.Rand) data.Sample
