// Package report is the dashboard: one page, which a run keeps as report.html with its
// data inside, and which stipple view serves with live data.
package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"strings"
	"sync"
	"text/template"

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
	script := source("dom.js", "chart.js", "curves.js", "summary.js", "previews.js", "validation.js", "app.js")
	return page().Execute(w, map[string]string{
		"Title": html.EscapeString(title), "Style": style, "Script": script, "Data": string(data),
		"Policy": fmt.Sprintf("default-src 'none'; img-src 'self' data:; connect-src 'self'; style-src %s; script-src %s",
			hash(style), hash(script)),
	})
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
}

type runOverview struct {
	ID       int               `json:"id"`
	Name     string            `json:"name"`
	State    string            `json:"state"`
	Step     int               `json:"step"`
	Length   int               `json:"length"`
	Updated  int64             `json:"updated"` // in milliseconds since 1970
	Settings []history.Setting `json:"settings"`
	Curves   []*history.Curve  `json:"curves"`
	// Validated lists the steps that can be looked into. A report has them in Details, and a server on request.
	Validated []int                   `json:"validated"`
	Details   map[int]json.RawMessage `json:"details,omitempty"`
}

// newOverview leaves out the runs that are nil, but counts them.
func newOverview(runs ...*history.Run) *overview {
	o := &overview{Runs: []runOverview{}}
	var present []*history.Run
	for id, r := range runs {
		if r != nil {
			present = append(present, r)
			o.Runs = append(o.Runs, runOverview{
				ID: id, Name: r.Name, State: r.Status.State, Step: r.Step(),
				Length: r.Status.Length, Updated: r.Updated.UnixMilli(),
				Settings: list(r.Settings), Curves: list(r.Curves), Validated: list(r.Validated()),
			})
		}
	}
	o.Comparison = compare.Runs(present)
	o.Comparison.Groups = list(o.Comparison.Groups)
	return o
}

// list is never null in JSON.
func list[T any](items []T) []T { return append([]T{}, items...) }
