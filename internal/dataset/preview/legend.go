package preview

import (
	"image"
	"image/color"
	"slices"
	"unicode/utf8"

	"github.com/stipple-ml/stipple/data"
)

// WithLegend adds a legend of the foreground classes that occur in some labels, below a picture. It adds nothing if
// there is only one foreground class.
func WithLegend(im image.Image, names []string, colour func(class int) color.RGBA, labels ...data.Field) image.Image {
	const swatch, maxNamed = 9, 40
	present := make([]bool, len(names))
	for _, f := range labels {
		for _, class := range f.Values {
			if class > 0 && int(class) < len(names) {
				present[int(class)] = true
			}
		}
	}
	if len(names) <= 2 || !slices.Contains(present, true) {
		return im
	}
	size := im.Bounds().Size()
	out := blank(size.X, size.Y+maxNamed*lineHeight)
	layout := paste(out, image.Point{}, im)
	at, named := image.Pt(1, size.Y+1), 0
	for class, name := range names {
		if !present[class] || named == maxNamed {
			continue
		}
		width := swatch + charWidth*(utf8.RuneCountInString(name)+2)
		if at.X > 1 && at.X+width > size.X {
			at = image.Pt(1, at.Y+lineHeight)
		}
		fill(out, image.Rect(0, 2, swatch, 2+swatch).Add(at), colour(class))
		write(out, at.X+swatch+gap, at.Y, name, foreground)
		at.X += width
		named++
	}
	out.Rect.Max.Y = at.Y + lineHeight - 1
	return &Montage{out, layout}
}
