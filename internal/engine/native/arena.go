package native

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/stipple-ml/stipple/internal/machine"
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
	if need, limit := 4*float64(n), float64(machine.Memory()); limit > 0 && need > limit {
		return fmt.Errorf("one pass needs %.1f GB of memory and this machine has %.1f GB: raise train.accumulate, or lower train.batch or data.crop",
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

// aligned returns n zeros from the Go heap that start on a cache line.
func aligned(n int) []float32 {
	floats := make([]float32, n+lineFloats)
	skip := int(-uintptr(unsafe.Pointer(&floats[0])) / 4 % lineFloats)
	return floats[skip:][:n:n]
}

// place gives each buffer the lowest offset that is free throughout its life,
// largest first, and returns the floats needed.
func place(buffers []*buffer) (total int) {
	var pending, placed []*buffer
	for _, b := range buffers {
		if b.home == nil && !b.external {
			pending = append(pending, b)
		}
	}
	slices.SortStableFunc(pending, func(a, b *buffer) int { return cmp.Compare(b.size, a.size) })
	for _, b := range pending {
		// The odd lines stop equal powers of two from sharing cache sets.
		room := func(b *buffer) int { return roundUp(b.size, lineFloats) + min(b.size>>14, 5)*lineFloats }
		for _, other := range placed {
			if other.first > b.last || b.first > other.last {
				continue
			}
			if b.offset+room(b) <= other.offset {
				break
			}
			b.offset = max(b.offset, other.offset+room(other))
		}
		at, _ := slices.BinarySearchFunc(placed, b, func(a, b *buffer) int { return cmp.Compare(a.offset, b.offset) })
		placed = slices.Insert(placed, at, b)
		total = max(total, b.offset+b.size)
	}
	return total
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
func roundUp(a, b int) int { return ceilDiv(a, b) * b }
