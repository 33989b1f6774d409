package history

import (
	"encoding/json"
	"fmt"
	"slices"
)

// A Curve is one metric over the steps, downsampled to a bounded number of points. When it is
// full, neighbours merge into their mean and range, so that a spike still shows.
type Curve struct {
	Split, Metric   string
	points          []point
	last            point
	capacity, width int // points in all, and values in each
}

type point struct {
	count                 int
	step, mean, low, high float64
}

func (p point) with(q point) point {
	share := float64(q.count) / float64(p.count+q.count)
	return point{
		p.count + q.count, p.step + share*(q.step-p.step), (1-share)*p.mean + share*q.mean,
		min(p.low, q.low), max(p.high, q.high),
	}
}

func (c *Curve) add(step int, value float64) {
	c.last = point{1, float64(step), value, value, value}
	if n := len(c.points); n > 0 && c.points[n-1].count < c.width {
		c.points[n-1] = c.points[n-1].with(c.last)
		return
	}
	if len(c.points) == c.capacity {
		for i := range c.capacity / 2 {
			c.points[i] = c.points[2*i].with(c.points[2*i+1])
		}
		c.points, c.width = c.points[:c.capacity/2], 2*c.width
	}
	c.points = append(c.points, c.last)
}

// MarshalJSON gives each point as [step, value], or [step, mean, low, high] if it is
// merged. The last is always the newest value itself.
func (c *Curve) MarshalJSON() ([]byte, error) {
	points := c.points
	if points[len(points)-1].count > 1 {
		points = append(slices.Clip(points), c.last)
	}
	var written []json.RawMessage
	for _, p := range points {
		text := fmt.Appendf(nil, "[%.0f,%.5g", p.step, p.mean)
		if p.count > 1 {
			text = fmt.Appendf(text, ",%.4g,%.4g", p.low, p.high)
		}
		written = append(written, append(text, ']'))
	}
	return json.Marshal(map[string]any{"split": c.Split, "figure": c.Metric, "points": written})
}
