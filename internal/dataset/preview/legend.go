package preview

import (
	"cmp"
	"fmt"
	"image"
	"image/color"

	"github.com/stipple-ml/stipple/data"
)

// A Key is one item of a legend.
type Key struct {
	Text   string
	Colour color.RGBA
	Name   string // if the text has more, such as a count
}

// ClassKeys lists the classes above 0 that occur in some labels.
func ClassKeys(names []string, labels ...data.Field) (keys []Key) {
	present := make([]bool, len(names))
	for _, f := range labels {
		for _, class := range f.Values {
			if class > 0 && int(class) < len(names) {
				present[int(class)] = true
			}
		}
	}
	for class, name := range names {
		if present[class] {
			keys = append(keys, Key{Text: name, Colour: ClassColour(class)})
		}
	}
	return keys
}

// WithLegend adds one below a picture, unless there are no keys.
func WithLegend(im image.Image, keys []Key) image.Image {
	const swatch = 9
	if len(keys) == 0 {
		return im
	} else if more := len(keys) - paletteSize; more > 0 {
		keys = append(keys[:paletteSize:paletteSize], Key{Text: fmt.Sprintf("and %d more", more), Colour: background})
	}
	size := im.Bounds().Size()
	places, at := make([]image.Point, len(keys)), image.Pt(1, size.Y+1)
	for i, key := range keys {
		width := swatch + textWidth(key.Text) + 2*charWidth
		if at.X > 1 && at.X+width > size.X {
			at = image.Pt(1, at.Y+lineHeight)
		}
		places[i] = at
		at.X += width
	}
	out := blank(size.X, at.Y+lineHeight-1)
	for i, key := range keys {
		fill(out, image.Rect(0, 2, swatch, 2+swatch).Add(places[i]), key.Colour)
		write(out, places[i].X+swatch+gap, places[i].Y, key.Text, foreground)
	}
	layout := paste(out, image.Point{}, im)
	for _, key := range keys {
		layout.Keys = append(layout.Keys, [2]string{cmp.Or(key.Name, key.Text), Hex(key.Colour)})
	}
	return &Montage{out, layout}
}

// Hex is a colour as CSS writes it.
func Hex(c color.RGBA) string {
	return fmt.Sprintf("#%02x%02x%02x", c.R, c.G, c.B)
}
