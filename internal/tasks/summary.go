package tasks

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/dataset/measure"
	"github.com/stipple-ml/stipple/internal/dataset/read"
	"github.com/stipple-ml/stipple/internal/format/annotation"
	"github.com/stipple-ml/stipple/internal/format/csvtable"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/runlog/writers"
)

// A Census counts objects and their pixels, by class.
type Census struct {
	Counts, Pixels []int
	AtEdge         int
	// Zoom is how much the sample was enlarged for the network, and Diameter that of its objects, if that was the reason. Either may be 0.
	Zoom, Diameter float64
}

// NewCensus takes the number of classes.
func NewCensus(classes int) *Census {
	return &Census{Counts: make([]int, classes), Pixels: make([]int, classes)}
}

// Add takes objects in an image or a volume of some size.
func (c *Census) Add(objects []measure.Object, space []int) {
	for _, o := range objects {
		c.Counts[o.Class]++
		c.Pixels[o.Class] += o.Size()
		if o.TouchesEdge(space) {
			c.AtEdge++
		}
	}
}

// Total gives the objects and the pixels of all classes.
func (c *Census) Total() (count, pixels int) {
	for class, n := range c.Counts {
		count, pixels = count+n, pixels+c.Pixels[class]
	}
	return count, pixels
}

const edgeTitle = "touching_edge"

// A Summary is the table with a row for each sample. Its columns are all that any sample has.
// It also keeps track of the samples' [ObjectFiles].
type Summary struct {
	dir, path string
	noun      string
	classes   []annotation.Class
	total     *Census
	samples   int
	series    map[string]*series // by stem

	titles []string
	rows   [][]string // each as long as the titles were
}

// NewSummary takes what the objects are called, such as cell, and their classes. Class 0 gets no columns.
func NewSummary(dir, noun string, classes []annotation.Class) *Summary {
	return &Summary{dir: dir, noun: noun, classes: classes, total: NewCensus(len(classes)), series: map[string]*series{}}
}

// Add makes a sample's row.
func (s *Summary) Add(c *read.Case, census *Census) {
	_, space := c.Grid()
	var r row
	unit, size := calibrationOf(c), sizeName(len(space))
	addSize := func(prefix, class string, pixels float64) {
		r.number(prefix+size+class, pixels)
		if unit.spacing != nil {
			r.number(prefix+size+unit.suffix(len(space))+class, pixels*unit.pixel())
		}
	}
	r.text("sample", writers.Text(c.ID))
	r.addTime(timeOf(c))
	count, pixels := census.Total()
	r.whole(s.noun+"s", count)
	for class := 1; class < len(s.classes); class++ {
		r.whole("count/"+s.classes[class].Name, census.Counts[class])
		s.total.Counts[class] += census.Counts[class]
	}
	s.total.Counts[0] += census.Counts[0]
	r.whole(edgeTitle, census.AtEdge)
	addSize("mean_", "", float64(pixels)/float64(count))
	addSize("image_", "", float64(ir.Size(space)))
	for class := 1; class < len(s.classes); class++ {
		addSize("", "/"+s.classes[class].Name, float64(census.Pixels[class]))
	}
	if census.Zoom > 0 {
		r.number("zoom", census.Zoom)
	}
	if census.Diameter > 0 {
		r.number("assumed_diameter", census.Diameter)
	}
	s.add(r)
	s.samples++
}

func (s *Summary) add(r row) {
	cells := make([]string, len(s.titles))
	for i, title := range r.titles {
		if column := slices.Index(s.titles, title); column >= 0 {
			cells[column] = r.cells[i]
		} else {
			s.titles, cells = append(s.titles, title), append(cells, r.cells[i])
		}
	}
	s.rows = append(s.rows, cells)
}

// SummaryRows are a part of a [Summary].
type SummaryRows struct {
	Titles []string
	Rows   [][]string
	Counts []int // by class
}

// Tally finishes any files that are still open, and gives the rows so far, and any COCO file's images.
func (s *Summary) Tally(coco *COCOFile) (Tally, error) {
	t := Tally{Summary: SummaryRows{s.titles, s.rows, s.total.Counts}}
	if coco != nil {
		t.COCO = coco.Results
	}
	return t, s.closeSeries()
}

// Merge undoes [Summary.Tally].
func (s *Summary) Merge(t Tally, coco *COCOFile) {
	for _, cells := range t.Summary.Rows {
		s.add(row{t.Summary.Titles[:len(cells)], cells})
		s.samples++
	}
	for class, n := range t.Summary.Counts {
		s.total.Counts[class] += n
	}
	if coco != nil {
		coco.Images = append(coco.Images, t.COCO.Images...)
		if t.COCO.CategoryIDs != nil {
			coco.CategoryIDs = t.COCO.CategoryIDs
		}
	}
}

// Total says what was found in all the samples, once the table is closed. It is "" if there were none.
func (s *Summary) Total() string {
	if s.samples == 0 {
		return ""
	}
	count, _ := s.total.Total()
	var parts []string
	for class, n := range s.total.Counts {
		if n > 0 && len(s.classes) > 2 {
			parts = append(parts, fmt.Sprintf("%s: %d", ClassLabel("class", s.classes[class].Name), n))
		}
	}
	text := fmt.Sprintf("found %s in %s", Counted(count, s.noun), Counted(s.samples, "sample"))
	if parts != nil {
		text += " (" + strings.Join(parts, ", ") + ")"
	}
	return text + ": see " + s.path
}

// ClassLabel puts a word before a name that is only a number, which beside a count would puzzle.
func ClassLabel(word, name string) string {
	if strings.Trim(name, "0123456789") == "" {
		return word + " " + name
	}
	return name
}

// Counted puts a number before a noun that has a regular plural.
func Counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Close finishes any files that are still open, and the table.
func (s *Summary) Close() error { return errors.Join(s.closeSeries(), s.write()) }

// write keeps an earlier table's rows for other samples, whose results are still in the folder.
func (s *Summary) write() error {
	if s.samples == 0 {
		return nil
	}
	replaced := map[string]bool{}
	for _, cells := range s.rows {
		replaced[strings.TrimSpace(cells[0])] = true
	}
	earlier := s.findPlace()
	for _, line := range earlier[min(1, len(earlier)):] {
		if replaced[line.Cell(0)] {
			continue
		}
		var r row
		for column, title := range earlier[0].Cells {
			if cell := line.Cell(column); cell != "" {
				r.text(title, cell)
			}
		}
		s.add(r)
	}
	table := [][]string{s.titles}
	for _, cells := range s.rows {
		table = append(table, append(cells, make([]string, len(s.titles)-len(cells))...))
	}
	return atomicfile.Publish(s.path, func(w io.Writer) error { return csv.NewWriter(w).WriteAll(table) })
}

// findPlace chooses summary.csv, unless a file of another kind has that name. It gives the rows of any earlier summary there.
func (s *Summary) findPlace() []csvtable.Row {
	for i, name := 2, "summary.csv"; ; i, name = i+1, fmt.Sprintf("summary-%d.csv", i) {
		s.path = filepath.Join(s.dir, name)
		if _, err := os.Lstat(s.path); err != nil {
			return nil
		}
		if rows, _ := csvtable.Read(s.path); len(rows) > 0 && rows[0].Cell(0) == s.titles[0] && rows[0].Column(edgeTitle) > 0 {
			return rows
		}
	}
}
