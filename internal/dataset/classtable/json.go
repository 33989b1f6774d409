package classtable

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/format/csvtable"
)

// A member is a key of a JSON object, with its value.
type member struct {
	key   string
	value any
}

// parseDatasetJSON takes the labels of the Decathlon, from numbers to names, and of nnU-Net, from names to
// numbers. nnU-Net's regions, which are lists of numbers, are classes only if they do not overlap.
func parseDatasetJSON(path, text string) (t Table, err error) {
	var description struct{ Labels json.RawMessage }
	if err := json.Unmarshal([]byte(text), &description); err != nil {
		return t, fault.Input("%s is not JSON with a section labels: %w", path, err)
	}
	labels := members(description.Labels)
	if labels == nil {
		return t, fault.Input(`%s has no section such as "labels": {"background": 0, "liver": 1}`, path)
	}
	byNumber := !slices.ContainsFunc(labels, func(m member) bool {
		_, isText := m.value.(string)
		return !isText || !csvtable.IsNumber(m.key) && !isColour(m.key)
	})
	names := map[config.Label]string{}
	for _, m := range labels {
		name, values := m.key, []any{m.value}
		if region, ok := m.value.([]any); ok {
			values = region
		} else if byNumber {
			name, values = fmt.Sprint(m.value), []any{m.key}
		}
		for _, v := range values {
			value, valueErr := label(csvtable.Point, fmt.Sprint(v))
			name, nameErr := cleanName(name)
			if err := cmp.Or(valueErr, nameErr); err != nil {
				return t, fault.Input("%s, at %q: %w", path, m.key, err)
			}
			if other, has := names[value]; has && other != name {
				return t, fault.Input("%s gives the label %s to both %q and %q, and classes cannot overlap as nnU-Net's regions do: "+
					"give each label one name, or list the names in data.classes", path, value, other, name)
			}
			names[value] = name
			if name == "ignore" {
				t.Ignore = &value
			} else {
				t.Rows = append(t.Rows, Row{Value: value, Name: name})
			}
		}
	}
	slices.SortStableFunc(t.Rows, func(a, b Row) int { return cmp.Compare(a.Value, b.Value) })
	return t, nil
}

// members keeps the repeated keys that a map would lose. It gives nil for valid JSON that is no object.
func members(object json.RawMessage) (all []member) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber()
	if start, _ := decoder.Token(); start != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		key, _ := decoder.Token() // the JSON is valid
		m := member{key: fmt.Sprint(key)}
		_ = decoder.Decode(&m.value)
		all = append(all, m)
	}
	return all
}
