package instances

import (
	"cmp"
	"image"
	"slices"
)

// Tiles covers an image, row by row, with squares that overlap by at least so many pixels,
// which is less than their side. The overlap should be 24 pixels more than most cells are wide.
func Tiles(size image.Point, side, overlap int) (tiles []image.Rectangle) {
	starts := func(length int) (starts []int) {
		for at := 0; at+side < length; at += side - overlap {
			starts = append(starts, at)
		}
		return append(starts, max(length-side, 0))
	}
	for _, y := range starts(size.Y) {
		for _, x := range starts(size.X) {
			tiles = append(tiles, image.Rect(x, y, min(x+side, size.X), min(y+side, size.Y)))
		}
	}
	return tiles
}

// A Stitcher merges the cells of overlapping tiles, and counts those on seams once. Among duplicates it keeps the one
// furthest from its tile's edge, and then the largest. It holds one row of tiles.
type Stitcher struct {
	tiles  []image.Rectangle
	bounds image.Rectangle
	cell   func(Cell) error
	rows   func(ids []int32) error

	added   int // tiles
	waiting []candidate
	count   int     // of cells kept
	top     int     // the first row not yet emitted
	band    []int32 // the ids from there on
}

type candidate struct {
	Cell
	clearance int
}

// edgeMargin is how many pixels from its edge a tile disturbs a [Watershed].
const edgeMargin = 12

// NewStitcher takes tiles that cover an image from the origin, in order of their top edges. It
// calls cell for each cell, numbered from 1 and in the image's coordinates, and rows with the next
// whole rows of the map of ids, which it will overwrite.
func NewStitcher(tiles []image.Rectangle, cell func(Cell) error, rows func(ids []int32) error) *Stitcher {
	s := &Stitcher{tiles: tiles, cell: cell, rows: rows}
	for _, tile := range tiles {
		s.bounds = s.bounds.Union(tile)
	}
	return s
}

// Add takes the next tile's cells, in its own coordinates; none for a blank one. The last tile finishes the work.
func (s *Stitcher) Add(cells []Cell) error {
	tile := s.tiles[s.added]
	neighbours := slices.DeleteFunc(slices.Clone(s.tiles), func(other image.Rectangle) bool { return !other.Overlaps(tile) })
	for _, c := range cells {
		c = c.translated(tile.Min)
		clearance := s.clearance(c.Box, tile)
		if clearance > 0 || !slices.ContainsFunc(neighbours, func(other image.Rectangle) bool {
			return s.clearance(c.Box, other) > 0
		}) {
			s.waiting = append(s.waiting, candidate{c, clearance})
		}
	}
	s.added++
	if s.added == len(s.tiles) {
		return s.flush(s.bounds.Max.Y)
	} else if next := s.tiles[s.added].Min.Y; next > s.top {
		return s.flush(next)
	}
	return nil
}

// clearance is the gap between a box and the nearest edge where a tile cuts the image, up to edgeMargin.
func (s *Stitcher) clearance(box, tile image.Rectangle) int {
	least := edgeMargin
	for _, side := range [4][2]int{
		{box.Min.X - tile.Min.X, tile.Min.X}, {tile.Max.X - box.Max.X, s.bounds.Max.X - tile.Max.X},
		{box.Min.Y - tile.Min.Y, tile.Min.Y}, {tile.Max.Y - box.Max.Y, s.bounds.Max.Y - tile.Max.Y},
	} {
		if gap, beyond := side[0], side[1]; beyond > 0 {
			least = min(least, gap)
		}
	}
	return least
}

// flush decides the cells that start above a row, which no later tile sees whole, and emits the rows above it.
func (s *Stitcher) flush(row int) error {
	slices.SortStableFunc(s.waiting, func(a, b candidate) int { return cmp.Or(b.clearance-a.clearance, b.Area-a.Area) })
	bottom, width := row, s.bounds.Dx()
	for _, c := range s.waiting {
		bottom = max(bottom, c.Box.Max.Y)
	}
	s.band = append(s.band, make([]int32, max((bottom-s.top)*width-len(s.band), 0))...)
	for _, c := range s.waiting {
		if c.Box.Min.Y < row && s.claim(&c) {
			if err := s.cell(c.Cell); err != nil {
				return err
			}
		}
	}
	s.waiting = slices.DeleteFunc(s.waiting, func(c candidate) bool { return c.Box.Min.Y < row })
	done := (row - s.top) * width
	err := s.rows(s.band[:done])
	s.top, s.band = row, slices.Delete(s.band, 0, done)
	return err
}

// claim numbers a cell and draws it, unless it is already there. Two tiles may draw the line between
// neighbours differently, so a whole cell may lose some of its pixels. One that is cut may lose none.
func (s *Stitcher) claim(c *candidate) bool {
	pixels := func(r run) []int32 { return s.band[(r.y-s.top)*s.bounds.Dx():][r.begin:r.end] }
	taken := 0
	for _, r := range c.runs {
		for _, id := range pixels(r) {
			taken += int(min(id, 1))
		}
	}
	if 2*taken > c.Area || taken > 0 && c.clearance == 0 {
		return false
	}
	s.count++
	c.ID = s.count
	for _, r := range c.runs {
		for i, id := range pixels(r) {
			pixels(r)[i] = cmp.Or(id, int32(c.ID))
		}
	}
	return true
}
