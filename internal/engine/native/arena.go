package native

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/sysmem"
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
	const gigabyte = 1 << 30
	if need, limit := 4*float64(n), float64(sysmem.Memory()); limit > 0 && need > limit {
		return fmt.Errorf("one pass needs %.1f GB of memory and this machine has %.1f GB: raise train.accumulate, set train.recompute, or lower train.batch or data.crop",
			need/gigabyte, limit/gigabyte)
	}
	a.release()
	floats, err := allocate(max(n, 1))
	if err != nil {
		return fmt.Errorf("reserving %d MB of working memory: %w", n>>18, err)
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
	return values, nil
}

func (s *store) release() {
	for _, slab := range s.slabs {
		free(slab)
	}
	*s = store{}
}

// paddedSize is what an array takes up. The extra lines keep sizes that are powers of two from conflicting in the cache.
func paddedSize(size int) int { return roundUp(size, lineFloats) + min(size>>14, 5)*lineFloats }

// planMemory is static memory planning, greedy by size: it gives each buffer the lowest offset
// that is free throughout its lifetime, largest first, and returns the floats needed.
func planMemory(buffers []*buffer) (total int) {
	var pending, placed []*buffer
	for _, b := range buffers {
		if b.aliasOf == nil && !b.external {
			pending = append(pending, b)
		}
	}
	slices.SortStableFunc(pending, func(a, b *buffer) int { return cmp.Compare(b.size, a.size) })
	for _, b := range pending {
		for _, other := range placed {
			if other.first > b.last || b.first > other.last {
				continue
			}
			if b.offset+paddedSize(b.size) <= other.offset {
				break
			}
			b.offset = max(b.offset, other.offset+paddedSize(other.size))
		}
		at, _ := slices.BinarySearchFunc(placed, b, func(a, b *buffer) int { return cmp.Compare(a.offset, b.offset) })
		placed = slices.Insert(placed, at, b)
		total = max(total, b.offset+b.size)
	}
	return total
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
func roundUp(a, b int) int { return ceilDiv(a, b) * b }
