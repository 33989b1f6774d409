package survey

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/find"
	"github.com/stipple-ml/stipple/internal/format/csvtable"
)

// A classTable names the values in label files. Values with one name are one class, and the first class is 0.
type classTable struct {
	rows     []classRow
	unlisted string
	ignore   *config.Label
}

type classRow struct {
	value config.Label
	name  string
}

func applyTable(f *dataset.Listing, c *config.Config, occurring []config.Label) error {
	d := &c.Data
	source := cmp.Or(c.Data.ClassTable, f.ClassTable)
	if source == "" || d.Remap != nil || d.ClassTable == "" && d.Classes != nil {
		return nil
	}
	t, err := readClassTable(source, occurring)
	if err != nil && d.ClassTable == "" {
		f.Note("the classes are not named, because of this: %v", err)
		return nil
	} else if err != nil {
		return fmt.Errorf("data.class_table: %w", err)
	}
	if t.ignore != nil {
		c.Suggest("data.ignore", *t.ignore)
	}
	t.putBackgroundFirst(!c.Given("data.unlisted") && slices.Contains(occurring, 0))
	names := config.Classes{}
	remap := map[config.Label]int{}
	identity := t.unlisted == "refuse"
	for _, row := range t.rows {
		if d.Ignore != nil && row.value == *d.Ignore {
			continue
		}
		if !slices.Contains(names, row.name) {
			names = append(names, row.name)
		}
		remap[row.value] = slices.Index(names, row.name)
		identity = identity && remap[row.value] == int(row.value)
	}
	if len(names) < 2 || len(names) > config.MaxClasses {
		return fault.Input("%s names %d classes, and there must be from 2 to %d", source, len(names), config.MaxClasses)
	}
	if !identity && d.Ignore != nil && int(*d.Ignore) < len(names) {
		return c.Errorf("data.ignore", "is %s, which is also the number of a class in %s: "+
			"leave its row out, and set data.unlisted=ignore instead", d.Ignore, source)
	}
	c.Suggest("data.classes", names)
	if !identity {
		c.Suggest("data.remap", remap)
		c.Suggest("data.unlisted", t.unlisted)
	}
	return nil
}

// putBackgroundFirst takes the row named so, or else that of 0, which it may add.
func (t *classTable) putBackgroundFirst(add bool) {
	at := slices.IndexFunc(t.rows, func(r classRow) bool { return strings.EqualFold(r.name, "background") })
	if at < 0 {
		at = slices.IndexFunc(t.rows, func(r classRow) bool { return r.value == 0 })
	}
	if at >= 0 {
		t.rows = slices.Concat(t.rows[at:at+1], t.rows[:at], t.rows[at+1:])
	} else if add {
		t.rows = slices.Insert(t.rows, 0, classRow{0, "background"})
	}
}

func readClassTable(source string, occurring []config.Label) (classTable, error) {
	if ids, ok := brainIDs[source]; ok {
		return brainTable(ids), nil
	}
	if find.IsManifest(source) && !strings.EqualFold(filepath.Ext(source), ".txt") {
		return readClassCSV(source)
	}
	if info, err := os.Stat(source); err == nil && (!info.Mode().IsRegular() || info.Size() > 64<<20) {
		return classTable{}, fault.Input("%s is not an ordinary file of under 64 MB", source)
	}
	content, err := os.ReadFile(source)
	if err != nil {
		return classTable{}, fault.Unreadable(source, err)
	}
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	if strings.EqualFold(filepath.Ext(source), ".json") {
		return readDatasetJSON(source, content)
	}
	return readLUT(source, string(content), occurring)
}

// readClassCSV takes a column name, and one of value, id, label and colour, or r, g and b.
func readClassCSV(path string) (classTable, error) {
	t := classTable{unlisted: "refuse"}
	rows, err := csvtable.Read(path)
	if err != nil || len(rows) == 0 {
		return t, err
	}
	for _, row := range rows[1:] {
		cell := func(titles ...string) string { return row.Lookup(rows[0], titles...) }
		text := cell("value", "id", "label", "colour", "color")
		var r, g, b uint8
		if _, err := fmt.Sscan(cell("r")+" "+cell("g")+" "+cell("b"), &r, &g, &b); err == nil && text == "" {
			text = config.Colour(r, g, b).String()
		}
		entry := classRow{name: cell("name", "class")}
		if err := entry.value.UnmarshalText([]byte(text)); err != nil || entry.name == "" {
			return t, fault.Input("%s:%d: a class needs a column name, and a column value (or r, "+
				"g and b) with a number or a colour such as #ff8000", path, row.Line)
		}
		t.rows = append(t.rows, entry)
	}
	return t, nil
}

// readLUT takes FreeSurfer's lines of an id and a name. Such tables are long, so it keeps the ids that occur.
func readLUT(path, text string, occurring []config.Label) (classTable, error) {
	t := classTable{unlisted: "refuse"}
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		row := classRow{name: words[min(1, len(words)-1)]}
		if err := row.value.UnmarshalText([]byte(words[0])); err != nil || len(words) < 2 {
			return t, fault.Input("%s:%d: a line must begin with an id and a name", path, i+1)
		}
		if occurring == nil || row.value == 0 || slices.Contains(occurring, row.value) {
			t.rows = append(t.rows, row)
		}
	}
	return t, nil
}

// readDatasetJSON takes the labels of the Decathlon, from numbers to names, and of nnU-Net, the other way round.
func readDatasetJSON(path string, content []byte) (classTable, error) {
	t := classTable{unlisted: "refuse"}
	var description struct{ Labels map[string]any }
	if err := json.Unmarshal(content, &description); err != nil || description.Labels == nil {
		return t, fault.Input("%s is not JSON with a section labels", path)
	}
	for _, key := range slices.Sorted(maps.Keys(description.Labels)) {
		other := fmt.Sprint(description.Labels[key])
		row := classRow{name: other}
		if row.value.UnmarshalText([]byte(key)) != nil {
			row.name = key
			if row.value.UnmarshalText([]byte(other)) != nil {
				return t, fault.Input("%s gives %q the value %s, which is not one number", path, key, other)
			}
		}
		if row.name == "ignore" {
			t.ignore = &row.value
		} else {
			t.rows = append(t.rows, row)
		}
	}
	slices.SortStableFunc(t.rows, func(a, b classRow) int { return cmp.Compare(a.value, b.value) })
	return t, nil
}
