package annotation

import (
	"bufio"
	"encoding/json"
	"fmt"
	"image"
	"io"
	"math"
	"strconv"
)

// MaxCOCOPixels is the most that pycocotools can count in one image.
const MaxCOCOPixels = math.MaxUint32

// A Mask is one predicted object, as COCO's run-length encoding has it.
type Mask struct {
	Class int // an index into the classes of the [Results]
	Score float64

	Counts cocoCounts
	Box    image.Rectangle
	Area   int
}

// EncodeMask takes the pixels of an object in an image of some size. They must reach each side of their box.
func EncodeMask(size image.Point, box image.Rectangle, covers func(x, y int) bool) Mask {
	m, end := Mask{Box: box}, 0 // of the last run, down the columns
	for x := box.Min.X; x < box.Max.X; x++ {
		for y := box.Min.Y; y < box.Max.Y; y++ {
			if !covers(x, y) {
				continue
			}
			at := x*size.Y + y
			if at > end || m.Area == 0 {
				m.Counts = append(m.Counts, uint32(at-end), 0)
			}
			m.Counts[len(m.Counts)-1]++
			m.Area, end = m.Area+1, at+1
		}
	}
	if rest := size.X*size.Y - end; rest > 0 {
		m.Counts = append(m.Counts, uint32(rest))
	}
	return m
}

// Results are the predictions for some images.
type Results struct {
	Classes []string
	// CategoryIDs are by class, and numbered from 1 if nil.
	CategoryIDs []ID
	Images      []Result
}

// A Result is the predictions for one image.
type Result struct {
	Name  string
	ID    ID // if any is "" or repeats, all are numbered from 1
	Size  image.Point
	Masks []Mask
}

// WriteCOCO writes a data set in the instances format. Its annotations have scores, so they also serve as a list of results.
func (r *Results) WriteCOCO(w io.Writer) error {
	distinct := map[string]bool{"": true}
	for _, im := range r.Images {
		distinct[im.ID.key()] = true
	}
	images, categories := make([]cocoImage, len(r.Images)), make([]cocoCategory, len(r.Classes))
	for i, im := range r.Images {
		images[i] = cocoImage{im.ID, im.Name, side(im.Size.X), side(im.Size.Y)}
		if len(distinct) <= len(r.Images) {
			images[i].ID = ID(strconv.Itoa(i + 1))
		}
	}
	for i, name := range r.Classes {
		categories[i] = cocoCategory{ID: ID(strconv.Itoa(i + 1)), Name: name}
		if r.CategoryIDs != nil {
			categories[i].ID = r.CategoryIDs[i]
		}
	}
	head, err := json.Marshal(map[string]any{"info": struct{}{}, "licenses": []int{}, "images": images, "categories": categories})
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w) // it keeps its first error for Flush
	fmt.Fprintf(out, `%s,"annotations":[`, head[:len(head)-1])
	id, separator := 0, ""
	for i, im := range r.Images {
		for _, m := range im.Masks {
			counts, err := m.Counts.MarshalJSON()
			if err != nil {
				return err
			}
			id++
			fmt.Fprintf(out, "%s\n"+`{"id":%d,"image_id":%s,"category_id":%s,"iscrowd":0,"score":%.4f,"area":%d,"bbox":[%d,%d,%d,%d],`+
				`"segmentation":{"size":[%d,%d],"counts":%s}}`, separator, id, images[i].ID, categories[m.Class].ID, m.Score, m.Area,
				m.Box.Min.X, m.Box.Min.Y, m.Box.Dx(), m.Box.Dy(), im.Size.Y, im.Size.X, counts)
			separator = ","
		}
	}
	fmt.Fprintln(out, "]}")
	return out.Flush()
}
