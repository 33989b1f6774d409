package native

import (
	"cmp"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/base/sysmem"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/ir"
)

// lineFloats is the floats in a cache line. Every buffer starts on one.
const lineFloats = 16

// An arena is the working memory that all of an engine's plans share.
type arena struct {
	floats     []float32
	generation int
}

// reserve makes room for n floats, dropping the contents if it has to grow.
func (a *arena) reserve(n int) error {
	if a.floats != nil && n <= len(a.floats) {
		return nil
	}
	a.release()
	floats, err := allocate(max(n, 1))
	if err != nil {
		return fault.Input("reserving %s of working memory: %w: %s", sysmem.Format(4*float64(n)), err, engine.MemoryAdvice)
	}
	a.floats = floats
	a.generation++
	return nil
}

func (a *arena) release() {
	if a.floats != nil {
		free(a.floats)
		a.floats = nil
	}
}

// A store holds variables until its engine closes.
type store struct {
	slabs [][]float32
	spare []float32
	taken int // floats
}

// take returns n zeros that start on a cache line.
func (s *store) take(n int) (values []float32, err error) {
	const slabFloats = 4 << 20
	if len(s.spare) < paddedSize(n) {
		s.spare, err = allocate(max(paddedSize(n), slabFloats))
		if err != nil {
			return nil, err
		}
		s.slabs = append(s.slabs, s.spare)
	}
	values, s.spare = s.spare[:n:n], s.spare[paddedSize(n):]
	s.taken += n
	return values, nil
}

func (s *store) release() {
	for _, slab := range s.slabs {
		free(slab)
	}
	*s = store{}
}

// checkMemory refuses a plan whose arena and outputs do not fit beside the variables. No page of them has been touched yet.
func (p *plan) checkMemory() error {
	e := p.engine
	floats := float64(e.store.taken) + float64(max(len(e.pool.workers)*p.scratch+p.floats, len(e.arena.floats)))
	for _, n := range p.program.Outputs {
		floats += float64(ir.Size(n.Shape))
	}
	return sysmem.Check("one pass", 4*floats, e.memory, engine.MemoryAdvice)
}

// paddedSize is what an array takes up. The extra lines keep sizes that are powers of two from conflicting in the cache.
func paddedSize(size int) int { return roundUp(size, lineFloats) + min(size>>14, 5)*lineFloats }

// slack is for how many steps memory is left unused before it is reused. A step that reuses it at once cannot overlap
// with the one before, which matters only with many threads.
func slack(threads int) int { return min(threads/4, 12) }

// planMemory is static memory planning, greedy by size: it gives each buffer the lowest offset
// that is free throughout its lifetime, largest first, and returns the floats needed.
func planMemory(buffers []*buffer, slack int) (total int) {
	var pending, placed []*buffer
	for _, b := range buffers {
		if b.aliasOf == nil && !b.external {
			pending = append(pending, b)
		}
	}
	slices.SortStableFunc(pending, func(a, b *buffer) int { return cmp.Compare(b.floats(), a.floats()) })
	for _, b := range pending {
		for _, other := range placed {
			if other.first-slack > b.last || b.first-slack > other.last {
				continue
			}
			if b.offset+paddedSize(b.floats()) <= other.offset {
				break
			}
			b.offset = max(b.offset, other.offset+paddedSize(other.floats()))
		}
		at, _ := slices.BinarySearchFunc(placed, b, func(a, b *buffer) int { return cmp.Compare(a.offset, b.offset) })
		placed = slices.Insert(placed, at, b)
		total = max(total, b.offset+b.floats())
	}
	return total
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
func roundUp(a, b int) int { return ceilDiv(a, b) * b }
