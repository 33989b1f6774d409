package imported

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

var creationOperators = map[string]operator{
	"zeros": filled(0), "empty": filled(0), "ones": filled(1), "full": filled(0),
	"new_zeros": filled(0), "new_empty": filled(0), "new_ones": filled(1), "new_full": filled(0),
	"zeros_like": filled(0), "empty_like": filled(0), "ones_like": filled(1), "full_like": filled(0), "zero": filled(0),
	"fill":          func(c *call) any { return c.array("value").cast(c.x().kind).expand(c.x().shape) },
	"scalar_tensor": func(c *call) any { return c.x().cast(c.kind(floating)) },
	"arange": func(c *call) any {
		k := integer
		for _, name := range []string{"start", "end", "step"} {
			if c.has(name) {
				k = max(k, c.array(name).kind)
			}
		}
		start, step := c.float("start", 0), c.float("step", 1)
		count := toInt(math.Ceil((c.float("end", 0) - start) / step))
		return c.vector(count, c.kind(k), func(i int) float64 { return start + float64(i)*step })
	},
	"linspace": func(c *call) any {
		start, end, count := c.float("start", 0), c.float("end", 0), c.int("steps", 0)
		return c.vector(count, floating, func(i int) float64 { return start + float64(i)*(end-start)/float64(max(count-1, 1)) }).cast(c.kind(floating))
	},
	"eye": func(c *call) any {
		return c.fold([]int{c.int("n", 0), c.int("m", c.int("n", 0))}, c.kind(floating), func(at []int) float64 { return truth(at[0] == at[1]) })
	},
	"meshgrid": func(c *call) any {
		vectors := c.arrays("tensors")
		axes, shape := identity(len(vectors)), make([]int, len(vectors))
		if c.text("indexing", "ij") == "xy" && len(vectors) > 1 {
			axes = swapped(len(vectors), 0, 1)
		}
		for i, v := range vectors {
			shape[axes[i]] = v.size()
		}
		var grids []any
		for i, v := range vectors {
			grids = append(grids, v.onAxis(axes[i], len(shape)).expand(shape))
		}
		return grids
	},
}

// filled makes a tensor of one value, whose shape and dtype default to those of self.
func filled(value float64) operator {
	return func(c *call) any {
		shape, k, fill := c.ints("size"), floating, c.full(value)
		if c.has("fill_value") {
			fill = c.array("fill_value")
			k = fill.kind
		}
		if like := c.array("self"); like != nil {
			k = like.kind
			if !c.has("size") {
				shape = like.shape
			}
		}
		return fill.cast(c.kind(k)).expand(shape)
	}
}

var indexOperators = map[string]operator{
	"index": func(c *call) any { return c.x().index(c.arrays("indices")) },
	"index_select": func(c *call) any {
		return c.x().lookup(c.axis("dim", 0), c.array("index").ranked(1))
	},
	"embedding": func(c *call) any {
		rows, indices := c.x().lookup(0, c.array("indices")), c.array("indices")
		if padding := c.int("padding_idx", -1); padding >= 0 { // that row gets no gradient
			rows = where(indices.equal(c.full(float64(padding))).unsqueeze(indices.rank()), rows.detach(), rows)
		}
		return rows
	},
	"gather": func(c *call) any {
		chosen := c.array("index")
		indices := make([]*array, chosen.rank())
		for axis, size := range chosen.shape {
			indices[axis] = c.iota(size).onAxis(axis, chosen.rank())
		}
		indices[c.axis("dim", 0)] = chosen
		return c.x().index(indices)
	},
	"index_put": func(c *call) any {
		x, indices, values := c.x(), c.arrays("indices"), c.array("values")
		if len(indices) != 1 || indices[0].kind != boolean || values.size() != 1 || c.bool("accumulate", false) {
			c.fail("only one value can be written through an index, and only through one mask")
		}
		mask := indices[0]
		for mask.rank() < x.rank() {
			mask = mask.unsqueeze(mask.rank())
		}
		return where(mask, values.reshape().cast(x.kind), x)
	},
	"tril": func(c *call) any { return c.triangle(func(above int) bool { return above <= c.int("diagonal", 0) }) },
	"triu": func(c *call) any { return c.triangle(func(above int) bool { return above >= c.int("diagonal", 0) }) },
}

func (t *tracer) iota(n int) *array {
	return t.vector(n, integer, func(i int) float64 { return float64(i) })
}

// triangle keeps the diagonals of the last two axes that are chosen, by how far they lie above the main one.
func (c *call) triangle(chosen func(above int) bool) *array {
	x := c.x()
	return where(c.fold(x.shape[x.rank()-2:], boolean, func(at []int) float64 { return truth(chosen(at[1] - at[0])) }), x, c.full(0).as(x.kind))
}

// index is NumPy's advanced indexing, in which nil keeps an axis whole.
func (a *array) index(indices []*array) *array {
	var indexed, others []int
	flat := a.full(0).as(integer)
	for axis, size := range a.shape {
		if axis >= len(indices) || indices[axis] == nil {
			others = append(others, axis)
			continue
		}
		i, n := indices[axis], a.full(float64(size)).as(integer)
		if i.kind == boolean {
			a.fail("indexing by a mask gives a shape that depends on its values, which is not supported: use torch.where")
		}
		indexed, flat = append(indexed, axis), flat.mul(n).add(where(i.less(a.full(0)), i.add(n), i))
	}
	place := 0 // of the indices' axes in the result: first, unless the indexed axes are neighbours
	if indexed[len(indexed)-1]-indexed[0] == len(indexed)-1 {
		place = indexed[0]
	}
	table := a.permute(slices.Insert(slices.Clone(others), place, indexed...))
	if len(indexed) > 1 {
		table = table.reshape(slices.Insert(permuted(a.shape, others), place, ir.Size(permuted(a.shape, indexed)))...)
	}
	return table.lookup(place, flat)
}
