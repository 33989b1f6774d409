package native

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
)

// regionFloats pads the chunks of scratch against cache conflicts.
const regionFloats = chunkFloats + lineFloats

// loopState is a worker's place in a loop.
type loopState struct {
	slots      [][]float32
	position   []int // by axis
	rows, cols int   // of the current chunk
	gathered   []span
	offsets    []int // of the loads
}

// A span says which chunk of an operand its slot holds, so that a broadcast is gathered once.
type span struct{ offset, size int }

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func (l *loop) run(w *worker, task int) {
	s := &w.loop
	s.slots, s.position, s.gathered = resize(s.slots, len(l.regions)), resize(s.position, len(l.axes)), resize(s.gathered, len(l.loads))
	s.offsets = resize(s.offsets, len(l.loads))
	clear(s.gathered)
	for slot, region := range l.regions {
		s.slots[slot] = w.scratch[region*regionFloats:][:chunkFloats]
	}
	// One chunk that is reduced along its rows needs no running total.
	totals := l.depth > 1 || !l.cols.reduced
	for unit := task * l.batch; unit < min((task+1)*l.batch, l.units); unit++ {
		cell, part := unit/l.parts, unit%l.parts
		for i := 0; totals && i < len(l.reductions); i++ {
			w.Fill(s.slots[l.reductions[i].total], 0, 1, l.rows.block*l.cols.block, l.reductions[i].identity)
		}
		for chunk := part * l.share; chunk < min((part+1)*l.share, l.depth); chunk++ {
			l.locate(s, cell*l.depth+chunk)
			l.compute(w, s)
			for i := 0; totals && i < len(l.reductions); i++ {
				r := &l.reductions[i]
				w.Maps[r.combine](s.slots[r.total][:s.rows*s.cols], s.slots[r.total], s.slots[r.slot], nil)
			}
		}
		for i := range l.reductions {
			r := &l.reductions[i]
			if totals {
				l.flush(w, r, s.slots[r.total], part)
			} else {
				l.flush(w, r, s.slots[r.slot], part)
			}
		}
	}
}

func (l *loop) locate(s *loopState, chunk int) {
	s.rows, s.cols = l.rows.block, l.cols.block
	for i := len(l.axes) - 1; i >= 0; i-- {
		a := &l.axes[i]
		s.position[i], chunk = chunk%a.count, chunk/a.count
		size := min(a.dim.block, a.dim.size-s.position[i]*a.dim.block)
		if a.rows {
			s.rows = size
		} else if a.cols {
			s.cols = size
		}
	}
}

func (o *operand) offsetAt(position []int) int {
	offset := o.start
	for i, step := range o.steps {
		offset += step * position[i]
	}
	return offset
}

// compute takes one chunk from its loads to its stores.
func (l *loop) compute(w *worker, s *loopState) {
	n := s.rows * s.cols
	for i := range l.loads {
		o := &l.loads[i]
		at := span{o.offsetAt(s.position), n}
		s.offsets[i] = at.offset
		if o.contiguous {
			s.slots[o.slot] = o.buffer.data[at.offset:][:n]
		} else if s.gathered[i] != at {
			s.gathered[i] = at
			w.load(s.slots[o.slot], s.cols, o.buffer, at.offset, o.row, o.col, s.rows, s.cols)
		}
	}
	for i := range l.direct {
		o := &l.direct[i]
		s.slots[o.slot] = o.buffer.data[o.offsetAt(s.position):][:n]
	}
	for i := range l.code {
		in := &l.code[i]
		l.prefetch(w, s, i)
		in.kernel(s.slots[in.dst][:n], s.slots[in.a], s.slots[in.b], s.slots[in.c])
	}
	for i := range l.stores {
		o := &l.stores[i]
		w.store(o.buffer, o.offsetAt(s.position), o.row, o.col, s.slots[o.slot], s.cols, s.rows, s.cols)
	}
}

// prefetch asks for a share of the chunk after next before each instruction, so that memory and arithmetic overlap.
func (l *loop) prefetch(w *worker, s *loopState, instruction int) {
	for _, i := range l.streams {
		o := &l.loads[i]
		half, rows, row, cols := count(o.narrow), s.rows, o.row, s.cols
		if rows == 1 || row == cols {
			row, cols = lineFloats<<half, lineFloats<<half
			rows = s.rows * s.cols / cols
		}
		from, to := rows*instruction/len(l.code), rows*(instruction+1)/len(l.code)
		if at := s.offsets[i] + (2*rows+from)*row; at+(to-from)*row <= o.size {
			ahead := o.buffer.data[min(at>>half, len(o.buffer.data)):]
			w.Rows(kernel.PrefetchRows, ahead, row>>half, ahead, row>>half, to-from, cols>>half)
		}
	}
}

// move copies rows × cols elements between matrices with any strides.
func (w *worker) move(dst []float32, dstRow, dstCol int, src []float32, srcRow, srcCol, rows, cols int) {
	switch {
	case dstCol == 1 && srcCol == 1:
		w.Rows(kernel.CopyRows, dst, dstRow, src, srcRow, rows, cols)
	case dstCol == 1 && srcCol == 0:
		w.Rows(kernel.FillRows, dst, dstRow, src, srcRow, rows, cols)
	case dstCol == 1 && srcRow == 1:
		w.Transpose(dst, dstRow, src, srcCol, rows, cols)
	case dstRow == 1 && srcCol == 1:
		w.Transpose(dst, dstCol, src, srcRow, cols, rows)
	default:
		for r := range rows {
			to, from := r*dstRow, r*srcRow
			for range cols {
				dst[to] = src[from]
				to, from = to+dstCol, from+srcCol
			}
		}
	}
}

// flush folds a chunk of totals along its reduced dimensions, into the result or a part of it.
func (l *loop) flush(w *worker, r *reduction, totals []float32, part int) {
	s := &w.loop
	dst := r.buffer.data
	if l.parts > 1 {
		dst = r.partials.data()[part*r.size:]
	}
	dst = dst[r.offsetAt(s.position):]
	switch {
	case l.rows.reduced && l.cols.reduced:
		w.Rows(r.fold, dst, 0, totals, 0, 1, l.rows.block*l.cols.block)
	case l.cols.reduced:
		w.Rows(r.fold, dst, r.row, totals, l.cols.block, s.rows, l.cols.block)
	case l.rows.reduced:
		w.foldRows(r.combine, totals, l.rows.block, s.cols)
		copy(dst, totals[:s.cols])
	default:
		w.Rows(kernel.CopyRows, dst, r.row, totals, s.cols, s.rows, s.cols)
	}
}

func (l *loop) combineParts(w *worker) {
	for i := range l.reductions {
		r := &l.reductions[i]
		w.foldRows(r.combine, r.partials.data(), l.parts, r.size)
		copy(r.buffer.data, r.partials.data())
	}
}

// foldRows is a pairwise (tree) reduction of the rows of a dense matrix, into the first.
func (w *worker) foldRows(combine kernel.Map, matrix []float32, rows, cols int) {
	for rows > 1 {
		half := rows / 2
		rows -= half
		w.Maps[combine](matrix[:half*cols], matrix, matrix[rows*cols:], nil)
	}
}
