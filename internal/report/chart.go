package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// A chart is one figure over the steps, in the coordinates of the template's SVG.
type chart struct {
	Title     string
	Low, High float64
	LastStep  float64
	Lines     []line
}

type line struct {
	Split, Points string
	Colour        int
}

func newChart(figure string, rows []map[string]any) chart {
	const left, width, top, height, mostPoints, colours = 52, 300, 8, 150, 600, 5
	c := chart{Title: figure, Low: math.Inf(1), High: math.Inf(-1)}
	series := map[string][][2]float64{}
	for _, row := range rows {
		split, _ := row["split"].(string)
		step, _ := row["step"].(float64)
		if value, ok := row[figure].(float64); ok {
			series[split] = append(series[split], [2]float64{step, value})
			c.Low, c.High, c.LastStep = min(c.Low, value), max(c.High, value), max(c.LastStep, step)
		}
	}
	next := 0
	for _, split := range slices.Sorted(maps.Keys(series)) {
		l := line{Split: split}
		if split != "train" {
			l.Colour, next = 1+next%(colours-1), next+1
		}
		for group := range slices.Chunk(series[split], len(series[split])/mostPoints+1) {
			p := group[len(group)-1]
			point := fmt.Sprintf("%.1f,%.1f ", left+width*p[0]/max(c.LastStep, 1), top+height*(c.High-p[1])/max(c.High-c.Low, 1e-12))
			if l.Points == "" {
				l.Points = point // twice, so that a lone point shows as a dot
			}
			l.Points += point
		}
		c.Lines = append(c.Lines, l)
	}
	return c
}
