// Package report is the dashboard: one page, which a run keeps as report.html with its
// data inside, and which stipple view serves with live data.
package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"html"
	"image/color"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/runlog/compare"
	"github.com/stipple-ml/stipple/internal/runlog/history"
)

//go:embed web
var web embed.FS

func source(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		content, err := web.ReadFile("web/" + name)
		if err != nil {
			panic(err)
		}
		text.Write(content)
	}
	return text.String()
}

var page = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(source("page.html"))) })

// writePage embeds an overview. Without one, the page asks the server that it came from.
func writePage(w io.Writer, title string, o *overview) error {
	data, err := json.Marshal(o) // which escapes whatever could end a script element
	if err != nil {
		return err
	}
	style := source("style.css")
	script := scales() + source("dom.js", "state.js", "chart.js", "curves.js", "summary.js", "previews.js", "validation.js", "paint.js", "viewer.js", "app.js")
	return page().Execute(w, map[string]string{
		"Title": html.EscapeString(title), "Style": style, "Script": script, "Data": string(data),
		"Policy": fmt.Sprintf("default-src 'none'; img-src 'self' data:; connect-src 'self'; style-src %s; script-src %s",
			hash(style), hash(script)),
	})
}

// scales gives the page the colours of the previews.
func scales() string {
	triples := func(colours []color.RGBA) string {
		var text []string
		for _, c := range colours {
			text = append(text, fmt.Sprintf("[%d,%d,%d]", c.R, c.G, c.B))
		}
		return strings.Join(text, ",")
	}
	colourmap, wheel := preview.Scales()
	return fmt.Sprintf("const colourmap = [%s], wheel = [%s];\n", triples(colourmap), triples(wheel))
}

// hash is a Content Security Policy hash source, which allows exactly one text.
// Browsers drop the carriage returns that a checkout may have added.
func hash(text string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r", "")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// An overview is all that the page shows at once.
type overview struct {
	Runs       []runOverview  `json:"runs"`
	Comparison *compare.Table `json:"comparison"`
	Results    []results      `json:"results"`
}

type results struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

type runOverview struct {
	ID       string            `json:"id"`
	Name     string            `json:"name"`
	State    string            `json:"state"`
	Error    string            `json:"error,omitempty"`
	Step     int               `json:"step"`
	Length   int               `json:"length"`
	Updated  int64             `json:"updated"` // in milliseconds since 1970
	Version  string            `json:"version"` // of its curves
	Settings []history.Setting `json:"settings"`
	Curves   []*history.Curve  `json:"curves"`
	// Validated lists the steps that can be looked into. A report has them in Details, and a server on request.
	Validated []int                   `json:"validated"`
	Details   map[int]json.RawMessage `json:"details,omitempty"`
	// The viewer opens a report's Worst. A server predicts any sample, with the Weights of these steps.
	Worst   *Worst `json:"worst,omitempty"`
	Weights []int  `json:"weights,omitempty"`
}

func newOverview(runs ...*history.Run) *overview {
	o := &overview{Runs: []runOverview{}, Results: []results{}}
	for _, r := range runs {
		o.Runs = append(o.Runs, runOverview{
			ID: r.ID(), Name: r.Name, State: r.Status.State, Error: r.Status.Error, Step: r.Step(),
			Length: r.Status.Length, Updated: r.Updated.UnixMilli(), Weights: slices.Sorted(maps.Keys(r.Weights())),
			Version:  fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Append(nil, r.Folder, r.Updated.UnixNano(), r.Logged()))),
			Settings: list(r.Settings), Curves: list(r.Curves), Validated: list(r.Validated()),
		})
	}
	o.Comparison = compare.Runs(runs)
	o.Comparison.Groups = list(o.Comparison.Groups)
	return o
}

// list is never null in JSON.
func list[T any](items []T) []T { return append([]T{}, items...) }
