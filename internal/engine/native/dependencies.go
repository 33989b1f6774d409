package native

import (
	"cmp"
	"slices"
)

// An access is a step's use of a buffer.
type access struct {
	*buffer
	step   int
	writes bool
}

// A hazards is what has last happened to a piece of memory.
type hazards struct {
	writer  int // plus 1
	readers []int
}

// link gives each step its successors: those that read what it writes, or write over what it uses. The arena must be laid out.
func link(steps []*step, buffers []*buffer) {
	var accesses []access
	var edges []int // of the pieces into which the buffers cut the arena
	for _, b := range buffers {
		accesses = append(accesses, b.accesses...)
		b.accesses = nil
		if root := b.root(); !root.external {
			edges = append(edges, root.offset, root.offset+b.floats())
		}
	}
	slices.SortStableFunc(accesses, func(a, b access) int { return cmp.Compare(a.step, b.step) })
	slices.Sort(edges)
	edges = slices.Compact(edges)

	pieces, externals, linked := make([]hazards, len(edges)), map[*buffer][]hazards{}, map[[2]int]bool{}
	follow := func(before, after int) {
		if before >= 0 && before != after && !linked[[2]int{before, after}] {
			linked[[2]int{before, after}] = true
			steps[before].successors = append(steps[before].successors, steps[after])
		}
	}
	for _, a := range accesses {
		root := a.root()
		if root.external && externals[root] == nil {
			externals[root] = make([]hazards, 1)
		}
		touched := externals[root]
		if !root.external {
			first, _ := slices.BinarySearch(edges, root.offset)
			end, _ := slices.BinarySearch(edges, root.offset+a.floats())
			touched = pieces[first:end]
		}
		for i := range touched {
			h := &touched[i]
			if i == 0 || h.writer != touched[i-1].writer {
				follow(h.writer-1, a.step)
			}
		}
		for i := range touched {
			h := &touched[i]
			if !a.writes {
				h.readers = append(h.readers, a.step)
				continue
			}
			for _, reader := range h.readers {
				follow(reader, a.step)
			}
			h.writer, h.readers = a.step+1, h.readers[:0]
		}
	}
	previous := -1
	for i, s := range steps {
		if s.ordered {
			follow(previous, i)
			previous = i
		}
	}
}
