package report

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"image/png"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/viewer"
	"github.com/stipple-ml/stipple/internal/runlog/writers"
	"github.com/stipple-ml/stipple/task"
)

// A detail is one split at one validation, in a size that does not grow with the data.
type detail struct {
	Split    string         `json:"split"`
	Metrics  task.Figures   `json:"figures,omitempty"`
	Previews []previewImage `json:"previews,omitempty"`
	Matrices []matrix       `json:"matrices,omitempty"`
	Ranking  *ranking       `json:"ranking,omitempty"`
}

type previewImage struct {
	Title  string        `json:"title"`
	Source string        `json:"source"`
	Width  int           `json:"width"` // that the layout refers to
	Layout *preview.Part `json:"layout"`
}

// details leaves out any file that cannot be read, as happens while a run rewrites it. It calls link for each picture's URL.
func details(r *history.Run, step int, link func(name string, png []byte) string) []detail {
	all := []detail{}
	for _, v := range r.At(step) {
		d := detail{Split: v.Split, Metrics: v.Metrics, Ranking: newRanking(readCSV(r.Folder, v.Samples), r.Status.Best)}
		for _, title := range slices.Sorted(maps.Keys(v.Pictures)) {
			content, _ := r.Read(v.Pictures[title])
			if header, err := png.DecodeConfig(bytes.NewReader(content)); err == nil {
				whole := &preview.Part{Box: []int{0, 0, header.Width, header.Height}}
				d.Previews = append(d.Previews, previewImage{
					title, link(v.Pictures[title], content), header.Width, cmp.Or(preview.Layout(content), whole),
				})
			}
		}
		for _, title := range slices.Sorted(maps.Keys(v.Tables)) {
			if rows := readCSV(r.Folder, v.Tables[title]); len(rows) > 1 {
				d.Matrices = append(d.Matrices, newMatrix(title, rows))
			}
		}
		all = append(all, d)
	}
	return all
}

// readCSV gives rows of equal length, or none.
func readCSV(f history.Folder, name string) [][]string {
	content, _ := f.Read(name)
	rows, _ := csv.NewReader(bytes.NewReader(content)).ReadAll()
	return rows
}

// unescapeFormula undoes [writers.Text].
func unescapeFormula(cell string) string {
	if plain := strings.TrimPrefix(cell, "'"); writers.Text(plain) == cell {
		return plain
	}
	return cell
}

func number(cell string) (x float64, defined bool) {
	if x, err := strconv.ParseFloat(cell, 64); err == nil && tensor.Finite(x) {
		return x, true
	}
	return 0, false
}

// A matrix is the rows and columns of a [task.Table] that have the largest totals.
type matrix struct {
	Title   string      `json:"title"`
	Corner  string      `json:"corner"`
	Rows    []string    `json:"rows"`
	Columns []string    `json:"columns"`
	Values  [][]float64 `json:"values"`
	Totals  []float64   `json:"totals"` // of the whole rows
	Height  int         `json:"height"` // of the whole table
}

func newMatrix(title string, cells [][]string) matrix {
	header, body := cells[0], cells[1:]
	m := matrix{Title: title, Corner: unescapeFormula(header[0]), Columns: []string{}, Height: len(body)}
	rowTotals, columnTotals := make([]float64, len(body)), make([]float64, len(header)-1)
	for i, row := range body {
		for j, cell := range row[1:] {
			x, _ := number(cell)
			rowTotals[i], columnTotals[j] = rowTotals[i]+x, columnTotals[j]+x
		}
	}
	rows, columns := largest(rowTotals), largest(columnTotals)
	if len(rowTotals) == len(columnTotals) {
		columns = rows // keeps the diagonal
	}
	for _, j := range columns {
		m.Columns = append(m.Columns, unescapeFormula(header[j+1]))
	}
	for _, i := range rows {
		values := make([]float64, len(columns))
		for k, j := range columns {
			values[k], _ = number(body[i][j+1])
		}
		m.Rows = append(m.Rows, unescapeFormula(body[i][0]))
		m.Values = append(m.Values, values)
		m.Totals = append(m.Totals, rowTotals[i])
	}
	return m
}

// largest gives the indices of the largest totals, in their own order.
func largest(totals []float64) []int {
	const maxShown = 40
	indices := make([]int, len(totals))
	for i := range indices {
		indices[i] = i
	}
	slices.SortStableFunc(indices, func(a, b int) int { return cmp.Compare(totals[b], totals[a]) })
	return slices.Sorted(slices.Values(indices[:min(maxShown, len(indices))]))
}

// A ranking is the worst samples by one metric, and a histogram of all of them.
type ranking struct {
	Metric        string         `json:"figure"`
	Worst         []viewer.Score `json:"worst"`
	LowerIsBetter bool           `json:"lower_is_better"`
	Low           float64        `json:"low"`
	High          float64        `json:"high"`
	Histogram     [32]int        `json:"histogram"`
}

// newRanking goes by the metric that picks the best weights, or by the loss where no sample has that.
func newRanking(cells [][]string, best *history.Best) *ranking {
	if len(cells) == 0 {
		return nil
	}
	if best != nil && best.Metric != "" {
		if r := rankBy(cells, best.Metric, best.LowerIsBetter); r != nil {
			return r
		}
	}
	return rankBy(cells, "loss", true)
}

func rankBy(cells [][]string, metric string, lowerIsBetter bool) *ranking {
	const shown = 10
	type scored struct {
		value float64
		cells []string
	}
	var rows []scored
	column := slices.Index(cells[0], writers.Text(metric))
	for _, row := range cells[1:] {
		if value, defined := number(row[max(column, 0)]); defined && column > 0 {
			rows = append(rows, scored{value, row})
		}
	}
	if len(rows) == 0 {
		return nil
	}
	slices.SortStableFunc(rows, func(a, b scored) int { return cmp.Compare(a.value, b.value) })
	r := &ranking{Metric: metric, LowerIsBetter: lowerIsBetter, Low: rows[0].value, High: rows[len(rows)-1].value}
	for _, row := range rows {
		bins := len(r.Histogram)
		r.Histogram[min(max(int(float64(bins)*(row.value-r.Low)/max(r.High-r.Low, 1e-30)), 0), bins-1)]++
	}
	if lowerIsBetter {
		slices.Reverse(rows)
	}
	for _, row := range rows[:min(shown, len(rows))] {
		r.Worst = append(r.Worst, scoreOf(cells[0], row.cells, column))
	}
	return r
}

// scoreOf takes a row's overall metrics, and one column whatever it is.
func scoreOf(header, row []string, column int) viewer.Score {
	s := viewer.Score{Name: unescapeFormula(row[0]), Metrics: task.Figures{}}
	for j, name := range header {
		if value, defined := number(row[j]); defined && j > 0 && (j == column || history.Overall(name)) {
			s.Metrics[unescapeFormula(name)] = value
		}
	}
	return s
}
