// Command gallery draws the manual's pictures: what each task's demo predicts for one
// validation sample. It takes a few minutes. From the top of a clone:
//
//	go run ./scripts/gallery DEMOS docs/pictures
//
// DEMOS is a folder for the runs. Those that have finished are not trained again.
package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/image/draw"

	"github.com/stipple-ml/stipple/internal/app/demo"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/format/imageio"
)

const panelSide = 160

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: go run ./scripts/gallery DEMOS PICTURES")
	}
	for _, task := range []string{"segment", "nuclei", "stereo", "flow", "depth", "autoencode"} {
		strip, err := demonstrate(task, filepath.Join(os.Args[1], task))
		if err == nil {
			err = imageio.WritePNG(filepath.Join(os.Args[2], task+".png"), strip)
		}
		if err != nil {
			log.Fatalf("%s: %v", task, err)
		}
	}
}

// demonstrate returns up to three panels of a demo's last preview, cut to squares.
func demonstrate(task, dir string) (image.Image, error) {
	if _, err := demo.Run(context.Background(), task, dir, nil, os.Stderr); err != nil {
		return nil, err
	}
	previews, _ := filepath.Glob(filepath.Join(dir, "run", "previews", "*-val-preview.png")) // the pattern is well formed
	if previews == nil {
		return nil, fmt.Errorf("%s has no preview", dir)
	}
	file, err := os.ReadFile(slices.Max(previews))
	if err != nil {
		return nil, err
	}
	picture, err := png.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	var squares []image.Image
	sample := samples(*preview.Layout(file))[2]
	for _, p := range sample[:min(3, len(sample))] {
		side, square := min(p.Box[2], p.Box[3]), image.NewRGBA(image.Rect(0, 0, panelSide, panelSide))
		corner := image.Pt(p.Box[0]+(p.Box[2]-side)/2, p.Box[1]+(p.Box[3]-side)/2)
		draw.CatmullRom.Scale(square, square.Rect, picture, image.Rectangle{corner, corner.Add(image.Pt(side, side))}, draw.Src, nil)
		name, _, _ := strings.Cut(p.Caption, ",")
		squares = append(squares, preview.Captioned(square, name))
	}
	return preview.Row(squares...), nil
}

// samples lists a preview's rows of panels.
func samples(p preview.Part) (rows [][]preview.Part) {
	if p.Row && p.Parts[0].Box != nil {
		return [][]preview.Part{p.Parts}
	}
	for _, inner := range p.Parts {
		rows = append(rows, samples(inner)...)
	}
	return rows
}
