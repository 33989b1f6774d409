// Package fault marks the errors that are the user's to fix, and helps to word them.
package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// ErrInput matches, by [errors.Is], every mistake in usage, config or data.
var ErrInput = errors.New("bad usage, config or data")

type input struct{ error }

func (e input) Is(target error) bool { return target == ErrInput }
func (e input) Unwrap() error        { return e.error }

// Input is [fmt.Errorf] for a mistake in usage, config or data. Name the file or key, and the fix.
func Input(format string, args ...any) error { return input{fmt.Errorf(format, args...)} }

// Unreadable reports an input file or folder that could not be opened or decoded.
func Unreadable(path string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return Input("%s: %w", path, err)
}

// Unknown reports a name that is not among the choices, such as: unknown model "unit".
func Unknown(what, name string, choices []string) error {
	if near := Nearest(name, choices); near != "" {
		return Input("unknown %s %q: did you mean %q?", what, name, near)
	}
	return Input("unknown %s %q: choose from %s", what, name, strings.Join(choices, ", "))
}

// Nearest returns the choice that name is most likely a typo for, or "".
func Nearest(name string, choices []string) string {
	best, least := "", len(name)/3+2
	for _, choice := range choices {
		d := editDistance(strings.ToLower(name), choice)
		if len(choice) > 2 && len(name) > 2 && (strings.Contains(name, choice) || strings.Contains(choice, name)) {
			d = min(d, 2)
		}
		if d < least && d < max(len(name), len(choice)) {
			best, least = choice, d
		}
	}
	return best
}

// editDistance is the Damerau-Levenshtein distance (optimal string alignment): the insertions, deletions,
// substitutions and swaps from a to b.
func editDistance(a, b string) int {
	var older, previous []int
	for i := range len(a) + 1 {
		row := make([]int, len(b)+1)
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = previous[j-1]
			default:
				row[j] = 1 + min(previous[j-1], previous[j], row[j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					row[j] = min(row[j], older[j-2]+1)
				}
			}
		}
		older, previous = previous, row
	}
	return previous[len(b)]
}

// List joins the first few items, and counts the rest.
func List(items []string) string {
	const shown = 5
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

// Problems are mistakes that are reported together.
type Problems []error

// Add keeps the errors that are not nil.
func (p *Problems) Add(errs ...error) {
	for _, err := range errs {
		if err != nil {
			*p = append(*p, err)
		}
	}
}

// Err lists the first few problems, one to a line. It is nil if there is none.
func (p Problems) Err() error {
	const shown = 20
	p = p.grouped()
	switch {
	case len(p) == 0:
		return nil
	case len(p) == 1:
		return p[0]
	case len(p) > shown:
		p = append(p[:shown:shown], fmt.Errorf("and %d more, which stipple check lists", len(p)-shown))
	}
	return Input("the data has several problems:\n%w", errors.Join(p...))
}

// grouped tells only once of a problem that many files have. Its messages differ only in their first word.
func (p Problems) grouped() (distinct Problems) {
	const many = 3
	files := map[string][]string{}
	for _, err := range p {
		file, rest, _ := strings.Cut(err.Error(), " ")
		files[rest] = append(files[rest], file)
	}
	for _, err := range p {
		file, rest, _ := strings.Cut(err.Error(), " ")
		if alike := files[rest]; len(alike) < many {
			distinct = append(distinct, err)
		} else if file == alike[0] {
			distinct = append(distinct, fmt.Errorf("%w. The same goes for %s", err, List(alike[1:])))
		}
	}
	return distinct
}
