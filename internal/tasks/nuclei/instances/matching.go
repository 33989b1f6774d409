package instances

import (
	"cmp"
	"math"
	"slices"
)

// maxAssignment is the most cells, true and predicted, in one linear assignment. Its time grows with their cube.
const maxAssignment = 4096

// matchCentroids pairs true cells with predicted ones by linear assignment on the distance of their centroids, and drops the
// pairs beyond a radius. In a crowded image, it does so within each group of cells that the radius links.
func matchCentroids(truths, predictions []Cell, radius float64) (pairs [][2]*Cell) {
	var all [2][]*Cell
	for side, cells := range [2][]Cell{truths, predictions} {
		for i := range cells {
			all[side] = append(all[side], &cells[i])
		}
	}
	groups := [][2][]*Cell{all}
	if len(truths)+len(predictions) > maxAssignment {
		groups = linkedGroups(all, radius)
	}
	for _, group := range groups {
		few := 0
		if len(group[1]) < len(group[0]) {
			few = 1
		}
		for column, row := range hungarian(group[few], group[1-few]) {
			if row < 0 {
				continue
			}
			var pair [2]*Cell
			pair[few], pair[1-few] = group[few][row], group[1-few][column]
			if distance(pair[0], pair[1]) <= radius {
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs
}

func distance(a, b *Cell) float64 { return math.Sqrt((a.X-b.X)*(a.X-b.X) + (a.Y-b.Y)*(a.Y-b.Y)) }

// linkedGroups finds the connected components of the bipartite graph that joins cells within a radius.
func linkedGroups(sides [2][]*Cell, radius float64) (groups [][2][]*Cell) {
	for _, cells := range sides {
		slices.SortStableFunc(cells, func(a, b *Cell) int { return cmp.Compare(a.Y, b.Y) })
	}
	grouped := map[*Cell]bool{}
	var group [2][]*Cell
	var join func(side int, c *Cell)
	join = func(side int, c *Cell) {
		grouped[c], group[side] = true, append(group[side], c)
		others := sides[1-side]
		i, _ := slices.BinarySearchFunc(others, c.Y-radius, func(other *Cell, y float64) int { return cmp.Compare(other.Y, y) })
		for ; i < len(others) && others[i].Y <= c.Y+radius; i++ {
			if distance(c, others[i]) <= radius && !grouped[others[i]] {
				join(1-side, others[i])
			}
		}
	}
	for _, c := range sides[0] {
		if !grouped[c] {
			join(0, c)
			groups, group = append(groups, group), [2][]*Cell{}
		}
	}
	return groups
}

// hungarian is the Hungarian method, by shortest augmenting paths. There are no more rows
// than columns. It returns each column's row, or -1.
func hungarian(rows, columns []*Cell) []int {
	n := len(columns) // the place of a spare column, from which each path starts
	owner := slices.Repeat([]int{-1}, n+1)
	previous := make([]int, n)
	rowPotential, columnPotential := make([]float64, len(rows)), make([]float64, n+1)
	cost, reached := make([]float64, n+1), make([]bool, n+1)
	for row := range rows {
		for j := range cost {
			cost[j], reached[j] = math.Inf(1), false
		}
		at := n
		for owner[n], cost[n] = row, 0; owner[at] >= 0; {
			from := rows[owner[at]]
			base := cost[at] - rowPotential[owner[at]]
			nearest := -1
			reached[at] = true
			for j, to := range columns {
				if reached[j] {
					continue
				}
				if c := base + distance(from, to) - columnPotential[j]; c < cost[j] {
					cost[j], previous[j] = c, at
				}
				if nearest < 0 || cost[j] < cost[nearest] {
					nearest = j
				}
			}
			at = nearest
		}
		for j := range reached {
			if reached[j] {
				rowPotential[owner[j]] += cost[at] - cost[j]
				columnPotential[j] -= cost[at] - cost[j]
			}
		}
		for ; at != n; at = previous[at] {
			owner[at] = owner[previous[at]]
		}
	}
	return owner[:n]
}
