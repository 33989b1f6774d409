package instances

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/runlog/writers"
)

// A CellWriter streams cells to a CSV file, and to a GeoJSON file for QuPath. Each is written atomically.
type CellWriter struct {
	stem   string
	types  []string
	file   *atomicfile.Draft
	table  *csv.Writer
	spools []*spool // by type
}

// A spool keeps one type's polygons on disk, since they have to stand together in the GeoJSON file.
type spool struct {
	file *atomicfile.Draft
	*bufio.Writer
}

// NewCellWriter starts stem.csv and stem.geojson. Types are names by number, and nil if there are none.
func NewCellWriter(stem string, types []string) (*CellWriter, error) {
	file, err := atomicfile.NewDraft(stem + ".csv")
	if err != nil {
		return nil, err
	}
	r := &CellWriter{stem: stem, types: []string{"nucleus"}, file: file, table: csv.NewWriter(file)}
	if len(types) > 1 {
		r.types = append([]string{"unclassified"}, types[1:]...)
	}
	r.spools = make([]*spool, len(r.types))
	return r, r.table.Write(strings.Fields("id x y area type confidence left top width height"))
}

// Write adds a cell. One that is only a line of pixels has no polygon.
func (r *CellWriter) Write(c Cell) error {
	whole := strconv.Itoa
	decimal := func(v float64, digits int) string { return strconv.FormatFloat(v, 'f', digits, 64) }
	err := r.table.Write([]string{
		whole(c.ID), decimal(c.X, 2), decimal(c.Y, 2), whole(c.Area), writers.Text(r.types[c.Type]), decimal(c.Confidence, 3),
		whole(c.Box.Min.X), whole(c.Box.Min.Y), whole(c.Box.Dx()), whole(c.Box.Dy()),
	})
	if err != nil || len(c.Contour) < 3 {
		return err
	}
	separator := ",\n"
	if r.spools[c.Type] == nil {
		file, err := atomicfile.NewDraft(r.stem + ".geojson." + whole(c.Type))
		if err != nil {
			return err
		}
		r.spools[c.Type] = &spool{file, bufio.NewWriter(file)}
		separator = "\n"
	}
	polygon := []byte(separator + "[[")
	for _, p := range c.Contour {
		polygon = fmt.Appendf(polygon, "[%d,%d],", p.X, p.Y)
	}
	_, err = r.spools[c.Type].Write(fmt.Appendf(polygon, "[%d,%d]]]", c.Contour[0].X, c.Contour[0].Y))
	return err
}

// Close finishes both files.
func (r *CellWriter) Close() error {
	defer r.Discard()
	r.table.Flush()
	if err := r.file.Publish(r.table.Error()); err != nil {
		return err
	}
	return atomicfile.Publish(r.stem+".geojson", r.writeFeatures) // last, since its longer name may not fit
}

// Discard removes what is unfinished. It can be deferred.
func (r *CellWriter) Discard() {
	r.file.Discard()
	for _, s := range r.spools {
		if s != nil {
			s.file.Discard()
		}
	}
}

const featureStart = `%s{"type":"Feature","id":"%s","properties":{"objectType":"annotation",` +
	`"classification":{"name":%s,"color":[%d,%d,%d]}},"geometry":{"type":"MultiPolygon","coordinates":[`

func (r *CellWriter) writeFeatures(w io.Writer) error {
	out, separator := bufio.NewWriter(w), "" // it keeps its first error for Flush
	fmt.Fprint(out, "[")
	for kind, s := range r.spools {
		if s == nil {
			continue
		}
		name, nameErr := json.Marshal(r.types[kind])
		c := preview.NucleusColour(kind)
		fmt.Fprintf(out, featureStart, separator, uuid(filepath.Base(r.stem), kind), name, c.R, c.G, c.B)
		flushErr := s.Flush()
		_, seekErr := s.file.Seek(0, io.SeekStart)
		_, copyErr := io.Copy(out, s.file)
		if err := cmp.Or(nameErr, flushErr, seekErr, copyErr); err != nil {
			return err
		}
		fmt.Fprint(out, "]}}")
		separator = ",\n"
	}
	fmt.Fprintln(out, "]")
	return out.Flush()
}

// uuid is of version 8, which may be a hash, so that the same prediction gives the same file.
func uuid(name string, kind int) string {
	h := sha256.Sum256(fmt.Append(nil, name, "/", kind))
	h[6], h[8] = h[6]&0x0f|0x80, h[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", h[:4], h[4:6], h[6:8], h[8:10], h[10:16])
}
