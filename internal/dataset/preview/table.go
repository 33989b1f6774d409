package preview

import (
	"fmt"
	"image"
	"image/color"

	"github.com/stipple-ml/stipple/task"
)

// Heatmap shows a table, with each cell shaded by its fraction of the row's sum. A table
// too large for labels gets only the shades.
func Heatmap(t task.Table) image.Image {
	const maxLabelled, labelChars, cellChars = 40, 14, 9
	labelled := max(len(t.Rows), len(t.Columns)) <= maxLabelled
	side := max(1024/max(len(t.Rows), len(t.Columns), 1), 1)
	cell, corner := image.Pt(side, side), image.Pt(0, lineHeight)
	if labelled {
		cell, corner = image.Pt((cellChars+1)*charWidth, 2*lineHeight), image.Pt((labelChars+1)*charWidth, 2*lineHeight)
	}
	im := blank(max(corner.X+cell.X*len(t.Columns), charWidth*len(t.Corner)), corner.Y+cell.Y*len(t.Rows))
	write(im, 1, 1, t.Corner, foreground)
	for row, values := range t.Values {
		for col, fraction := range Fractions(values) {
			at := corner.Add(image.Pt(col*cell.X, row*cell.Y))
			fill(im, image.Rectangle{at, at.Add(cell)}, mix(background, color.RGBA{40, 120, 220, 255}, fraction))
			if !labelled {
				continue
			}
			number := fmt.Sprintf("%*.*g", cellChars, cellChars, values[col])
			if len(number) > cellChars {
				number = fmt.Sprintf("%*.3g", cellChars, values[col])
			}
			write(im, at.X+3, at.Y+lineHeight/2, number, foreground)
			if row == 0 {
				write(im, at.X+3, lineHeight, fmt.Sprintf("%*.*s", cellChars, cellChars, t.Columns[col]), foreground)
			}
			if col == 0 {
				write(im, 1, at.Y+lineHeight/2, fmt.Sprintf("%.*s", labelChars, t.Rows[row]), foreground)
			}
		}
	}
	return im
}

// Fractions divides counts by their sum.
func Fractions(counts []float64) []float64 {
	sum, fractions := 1e-300, make([]float64, len(counts))
	for _, n := range counts {
		sum += n
	}
	for i, n := range counts {
		fractions[i] = n / sum
	}
	return fractions
}
