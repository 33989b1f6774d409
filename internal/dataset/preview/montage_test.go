package preview

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"testing"

	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestASavedMontageKnowsItsPanels(t *testing.T) {
	panel := func(red uint8, caption string) image.Image {
		im := image.NewRGBA(image.Rect(5, 5, 25, 15))
		fill(im, im.Rect, color.RGBA{red, 0, 0, 255})
		return Captioned(im, caption)
	}
	var file bytes.Buffer
	Check(Encode(&file, Column(Captioned(Row(panel(1, "a"), panel(2, "b")), "häst"), Captioned(panel(3, "c"), "twice"))))
	layout, im := Layout(file.Bytes()), Must(png.Decode(&file))

	first, second := layout.Parts[0], layout.Parts[1]
	if layout.Row || !first.Row || first.Caption != "häst" || second.Caption != "twice" {
		t.Fatalf("the layout is %+v", layout)
	}
	for i, p := range append(first.Parts, second.Parts...) {
		want, left, top := color.RGBA{uint8(i + 1), 0, 0, 255}, p.Box[0], p.Box[1]
		if p.Caption != "abc"[i:i+1] || im.At(left, top) != want || im.At(left+p.Box[2]-1, top+p.Box[3]-1) != want || p.Box[2]*p.Box[3] != 200 {
			t.Errorf("panel %d is not at %+v", i, p)
		}
	}

	Check(Encode(&file, image.NewGray(image.Rect(0, 0, 1, 1))))
	if Layout(file.Bytes()) != nil || Layout(nil) != nil {
		t.Error("a plain picture has a layout")
	}
}
