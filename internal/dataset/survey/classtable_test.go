package survey

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
)

func withTable(t *testing.T, table string, paint painter, settings ...string) []string {
	return variant{paint: paint, files: map[string]string{"t.label": table}, settings: append(settings, "data.class_table=t.label")}.write(t)
}

func TestTablesNameTheLabels(t *testing.T) {
	const snap = `0 0 0 0 0 0 0 "Clear Label"
1 0 128 0 1 1 1 "liver"
2 200 0 9 1 1 1 "left kidney"
3 0 0 255 1 1 1 "Label 3"`
	all, merged := []float32{0, 1, 2, 0, 0, 1}, []float32{0, 1, 0, 0, 0, 1}
	for _, c := range []struct {
		table   string
		paint   painter
		setting string
		names   string
		want    []float32
	}{
		{snap, greys(0, 1, 2), "seed=0", "Clear Label,liver,left kidney", all},
		{snap, rgb, "seed=0", "Clear Label,liver,left kidney", all},
		{"0 128 0\ta\n200 0 9\tb\n0 0 0\tVoid", indexed, "seed=0", "Void,a,b", all},
		{"0 none\n1 a\n2 b", greys(0, 1, 2), "data.unlisted=ignore", "none,a,b", all},
		{"name,value\nnone,0\na,1", greys(0, 255, 0), "seed=0", "none,a", merged},
		{"0 none\n1 a", greys(0, 1, 2), "data.unlisted=background", "none,a", merged},
		{"17 a\n99 absent", greys(0, 17, 53), "data.unlisted=background", "background,a", merged},
	} {
		settings := withTable(t, c.table, c.paint, c.setting)
		got := fields(t, settings...)[0]["labels"].Values
		if planned, _, _ := load(t, settings...); strings.Join(planned.Data.Classes, ",") != c.names || !slices.Equal(got, c.want) {
			t.Errorf("%q with %s gave %q and %v", c.table, c.setting, planned.Data.Classes, got)
		}
	}
}

func TestTablesForOtherLabelsAreRefused(t *testing.T) {
	for table, want := range map[string]string{
		"name,value\nnone,0\na,1\nb,2": `t.label has none of the labels that occur \(17, 53, as in .*a0.png\), but 0, 1, 2`,
		"17 a":                         "a0.png has the label 53, which .*t.label does not list",
		"17 a\n53 b\n17 c":             `t.label:3: 17 is "c" here, but "a" on line 1`,
	} {
		if _, _, err := load(t, withTable(t, table, greys(0, 17, 53))...); !errors.Is(err, fault.ErrInput) || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestDoubtfulTablesAreToldOf(t *testing.T) {
	for table, want := range map[string]string{
		"17 a\n53 a":                       `gives 17 and 53 the name "a", so they are one class`,
		"name,value\na,17\nb,53\nTotal,70": "no label file has: Total",
	} {
		if _, sets, err := load(t, withTable(t, table, greys(0, 17, 53))...); err != nil || !strings.Contains(fmt.Sprint(sets.Notes), want) {
			t.Error(err, sets.Notes)
		}
	}
}

func TestTooManyClassesNameTheLimit(t *testing.T) {
	table := "name,value"
	for i := range 1025 {
		table += fmt.Sprintf("\nc%d,%[1]d", i)
	}
	withTable(t, table, nil)
	for _, c := range []struct {
		count, step int
		setting     string
	}{
		{1025, 1, "seed=0"}, {1025, 7, "seed=0"}, {1025, 1, "data.classes=1024"}, {1025, 1, "data.classes=1025"},
		{1025, 1, "data.classes=" + strings.Join(config.Numbered(1025), ",")},
		{1025, 1, "data.class_table=t.label"}, {3, 1, "data.remap={2: 1024}"},
	} {
		e := &dataset.Entry{Stats: dataset.Stats{Space: []int{9, 9}, Labels: []dataset.LabelStats{{File: "a.png", Pixels: map[config.Label]int{}}}}}
		for i := range c.count {
			e.Labels[0].Pixels[config.Label(i*c.step)] = 9
		}
		settings, err := config.Parse("test", "", c.setting)
		if err == nil {
			f, entries := &dataset.Listing{Schema: schema}, []*dataset.Entry{e}
			e.Files = map[string][]string{"images": {"a.png"}}
			Infer(f, settings, entries, entries)
			Compatible(f, entries, &settings.Data)
			err = f.Problems.Err()
		}
		if err == nil || !regexp.MustCompile(`limit is 1024|(to|most) 1024`).MatchString(err.Error()) {
			t.Errorf("%d labels with %.30s: %v", c.count, c.setting, err)
		}
	}
}
