package fusion

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/ir"
)

// A value is a C++ expression.
type value struct {
	code   string
	varies variation
}

func (v value) String() string { return v.code }

// A variation says what a value depends on within one thread.
type variation uint8

const (
	byLane variation = 1 << iota
	byRow
)

var lane = value{"l", byLane}

// A body is the function that runs one block of a loop. Loops that differ only in their memory have the same source.
type body struct {
	*generator
	grid
	loop      *loop
	arguments []Argument

	statements []statement
	defined    map[string]value
	elements   map[request]value
	source     string
	shared     int // floats
}

// A statement with a name is dropped if nothing uses that.
type statement struct {
	name, code string
	varies     variation
}

// format is Sprintf, and what the values among its arguments vary by.
func format(text string, args ...any) value {
	v := value{code: fmt.Sprintf(text, args...)}
	for _, arg := range args {
		if operand, ok := arg.(value); ok {
			v.varies |= operand.varies
		}
	}
	return v
}

// declare gives a new variable its value with the code that write makes from its name, unless there is one for that key.
func (b *body) declare(key value, write func(name string) string) value {
	if known, ok := b.defined[key.code]; ok {
		return known
	}
	name := fmt.Sprint("v", len(b.statements))
	b.statements = append(b.statements, statement{name, write(name), key.varies})
	if key.varies&byLane != 0 {
		name += "[l]"
	}
	b.defined[key.code] = value{name, key.varies}
	return b.defined[key.code]
}

func (b *body) define(kind, text string, args ...any) value {
	v := format(text, args...)
	return b.declare(v, func(name string) string {
		if v.varies&byLane != 0 {
			return fmt.Sprintf("%s %s[LANES]; EACH_LANE %[2]s[l] = %s;", kind, name, v)
		}
		return fmt.Sprintf("const %s %s = %s;", kind, name, v)
	})
}

// do adds a statement to the loop over the rows.
func (b *body) do(text string, args ...any) {
	b.statements = append(b.statements, statement{code: fmt.Sprintf(text, args...), varies: byRow})
}

func (b *body) parameter(a Argument) string {
	i := slices.IndexFunc(b.arguments, func(other Argument) bool { return b.sameAddress(a, other) })
	if i < 0 {
		i, b.arguments = len(b.arguments), append(b.arguments, a)
	}
	return fmt.Sprint("p", i)
}

// pointer is to an element of a node's memory.
func (b *body) pointer(n *ir.Node, element int) string {
	return fmt.Sprintf("((%s*)%s)", typeNames[n.Type], b.parameter(Argument{n, element * bytesOf(n)}))
}

func (b *body) load(n *ir.Node, at index, mask value) value {
	first, isVector := b.firstLane(at)
	offset := 0
	if len(n.Shape) == 1 && len(at.terms) > 0 && b.loop.elsewhere[n] && mask.code == "" { // so that the parts of a bucket share their source
		offset = at.constant
	}
	memory := b.pointer(n, offset)
	if isVector && mask.varies&byLane == 0 {
		address, guard := format("%s + %s", memory, first.shifted(-offset).value()), ""
		if mask.code != "" {
			guard = "if (" + mask.code + ") "
		}
		return b.declare(value{guard + address.code, address.varies | mask.varies | byLane}, func(name string) string {
			return fmt.Sprintf("float %s[LANES] = {}; %sload(%[1]s, %[3]s);", name, guard, address)
		})
	}
	if mask.code != "" {
		return b.define("float", "%s ? widen(%s[%s]) : 0", mask, memory, at.shifted(-offset).value())
	}
	return b.define("float", "widen(%s[%s])", memory, at.shifted(-offset).value())
}

func (b *body) store(n *ir.Node, offset int, at index, v value) {
	if first, isVector := b.firstLane(at); isVector && offset%b.lanes == 0 {
		b.do("{ float y[LANES]; EACH_LANE y[l] = %s; store(%s + %s, y); }", v, b.pointer(n, offset), first.value())
	} else {
		b.do("EACH_LANE narrow(%s[%s], %s);", b.pointer(n, offset), at.value(), v)
	}
}

func (g *generator) newBody(l *loop) *body {
	b := &body{generator: g, loop: l, grid: chooseGrid(l), defined: map[string]value{}, elements: map[request]value{}}
	at := b.position()
	// Every load comes before any store, since a variable may be both read and written.
	values := make([]value, len(l.sinks))
	for i, k := range l.sinks {
		values[i] = literal(0)
		if k.value != nil {
			values[i] = b.element(k.value, at, value{})
		}
	}
	var results []string
	maxima := 0
	for i, k := range l.sinks {
		switch n := k.node; k.kind {
		case stores, clears:
			if g.needed[n] {
				b.store(n, 0, at, values[i])
			}
		case storesPart:
			within := b.along(place{at, k.value.Shape}, n.Axis, n.Shape[n.Axis], func(c index) index { return c })
			b.store(n, k.start*ir.Size(n.Shape[n.Axis+1:]), within.index, values[i])
		case scatters:
			b.do("EACH_LANE scatter(%s + %s, %s);", b.pointer(n, 0), b.indexed(at, n.Inputs[1], n.Shape, value{}).value(), values[i])
		case reduces:
			if n.Op == ir.ReduceMax {
				maxima |= 1 << len(results)
			}
			b.do("EACH_LANE R::add(totals, %d + l %% %d, %s);", len(results)*b.width(), b.width(), values[i])
			results = append(results, b.pointer(n, 0))
		}
	}
	b.write(results, maxima)
	return b
}

// position is the element that a lane is at.
func (b *body) position() index {
	column, row, lanes := ranging(value{code: "column"}, b.columns), ranging(value{"row", byRow}, b.rows), ranging(lane, b.lanes)
	if b.byRow {
		row = row.times(b.lanes).plus(lanes)
	} else {
		column = column.times(b.lanes).plus(lanes)
	}
	return b.spread(column, b.kept.sizes, b.kept.strides).plus(b.spread(row, b.passed.sizes, b.passed.strides))
}

var variableName = regexp.MustCompile(`\bv\d+\b`)

// live gives the statements that matter: those before the loop over the rows, and those within it.
func (b *body) live() (before, within string) {
	used := map[string]bool{"": true}
	var lines [2][]string
	for _, s := range slices.Backward(b.statements) {
		if used[s.name] {
			for _, name := range variableName.FindAllString(s.code, -1) {
				used[name] = true
			}
			lines[s.varies/byRow] = append(lines[s.varies/byRow], strings.Repeat("  ", 3+int(s.varies/byRow))+s.code+"\n")
		}
	}
	slices.Reverse(lines[0])
	slices.Reverse(lines[1])
	return strings.Join(lines[0], ""), strings.Join(lines[1], "")
}

// write makes the source from the parameter list on. results are those of the reductions.
func (b *body) write(results []string, maxima int) {
	integer, largest := "int", ir.Size(b.loop.shape)
	for r := range b.elements {
		largest = max(largest, ir.Size(r.node.Shape))
	}
	for _, k := range b.loop.sinks {
		largest = max(largest, ir.Size(k.node.Shape))
	}
	if largest > b.largestInt {
		integer = "long long"
	}
	var declare, begin, unroll, end, finish string
	if len(results) > 0 {
		counters, partials := "0", "0"
		b.shared = len(results) * b.width() * Threads
		if b.splits > 1 {
			first, second := b.scratch(b.tiles(), b.splits*len(results)*b.width()*b.columns)
			counters, partials = b.parameter(first), b.parameter(second)
		}
		declare = fmt.Sprintf("  typedef G::Reduction<%d, %d, %d> R;\n", len(results), b.width(), maxima)
		begin, end = "    R totals;\n    R::clear(totals);\n", "    R::share(totals, shared, t);\n"
		finish = fmt.Sprintf("  R::finish(block, shared, {%s}, (unsigned*)%s, (float*)%s);\n", strings.Join(results, ", "), counters, partials)
	}
	before, within := b.live()
	// Unrolling puts more loads in flight, unless stores lie between them.
	unroll = `_Pragma("unroll 1")`
	if len(results) == len(b.loop.sinks) && strings.Count(within, "\n") < 32 {
		unroll = `_Pragma("unroll 4")`
	}
	var parameters strings.Builder
	for i := range b.arguments {
		fmt.Fprint(&parameters, ", void* p", i)
	}
	b.source = fmt.Sprintf(`(int block, float* shared%s) {
  typedef %s I;
  typedef unsigned %[2]s U;
  constexpr int LANES = %d;
  typedef Grid<I, %d, %d, %d, %d, %t> G;
%s  EACH_THREAD {
%s    if (G::active(block, t)) {
      const I column = G::column(block, t);
%s      %s for (I row = G::firstRow(block, t); row < %d; row += G::STRIDE) {
%s      }
    }
%s  }
%s}
`, &parameters, integer, b.lanes, b.columns, b.across, b.down, b.splits, b.byRow, declare, begin, before, unroll, b.rows, within, end, finish)
}
