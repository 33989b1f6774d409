package recipe

import (
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestDegenerateModelsAreDiagnosed(t *testing.T) {
	type fields map[string][]float32
	sample := func(values fields) data.Sample {
		s := data.Sample{Fields: map[string]data.Field{}}
		for name, v := range values {
			s.Fields[name] = data.Field{Shape: []int{1, len(v), 1}, Values: v}
		}
		return s
	}
	const segment, nuclei = "task=segment data.classes=none,car,bus,tram", "task=nuclei data.classes=none,a,b"
	labels := fields{"labels": {0, 1, 2, data.Ignore}}
	cells := fields{"instances": {1, 1, 0, 2}, "types": {1, 1, 0, 2}}
	for _, c := range []struct {
		settings         string
		truth, predicted fields
		want             string
	}{
		{segment, labels, fields{"labels": {0, 0, 0, 1}}, "finds nothing: it predicts only background"},
		{segment, labels, fields{"labels": {0, 1, 1, 2}}, "never predicts these classes: bus"},
		{segment, labels, fields{"labels": {2, 0, 1, 0}}, ""},
		{segment, fields{"labels": {0, 0}}, fields{"labels": {0, 0}}, ""},
		{nuclei, cells, fields{"instances": {0, 0, 0, 0}, "types": {1, 1, 2, 2}}, "finds no nuclei"},
		{nuclei, cells, fields{"instances": {1, 1, 1, 0}, "types": {1, 1, 2, 2}}, "never predicts these types: b"},
		{nuclei, cells, cells, ""},
		{"task=nuclei", fields{"instances": {1, 0}}, fields{"instances": {0, 0}}, "finds no nuclei"},
		{"task=nuclei", fields{"instances": {1, 0}}, fields{"instances": {1, 0}}, ""},
		{"task=stereo", fields{"disparity": {4, 8}}, fields{"disparity": {0.01, 0.02}}, "is no better than predicting a disparity of zero"},
		{"task=stereo", fields{"disparity": {4, 8}}, fields{"disparity": {6, 6.1}}, "predicts nearly the same disparity all over each image"},
		{"task=stereo", fields{"disparity": {4, 8}}, fields{"disparity": {5, 7}}, ""},
		{"task=flow", fields{"flow": {3, 1, 3, 1}}, fields{"flow": {-1, 0, 0, 0}}, "is no better than predicting a flow of zero"},
		{"task=flow", fields{"flow": {3, 1, 3, 1}}, fields{"flow": {3, 2, 3, 2}}, ""},
		{"task=depth", fields{"depth": {2, 4, 8}}, fields{"depth": {4, 4, 4}}, "is no better than predicting one depth for each image"},
		{"task=depth", fields{"depth": {2, 4, 8}}, fields{"depth": {1, 2, 3}}, ""},
		{"task=autoencode model.codes=8", nil, fields{"codes": {3, 3, 3, 3}}, "uses only 1 of its 8 codes: the codebook has collapsed"},
		{"task=autoencode model.codes=8", nil, fields{"codes": {3, 1, 3, 0}}, ""},
	} {
		d := testenv.Must(FromSettings(strings.Fields(c.settings)...)).Hooks.BeforeTraining()
		var got []string
		for _, f := range d.Judge(d.Measure(sample(c.truth), sample(c.predicted))) {
			got = append(got, f.Symptom)
		}
		if !slices.Equal(got, slices.DeleteFunc([]string{c.want}, func(s string) bool { return s == "" })) {
			t.Errorf("%s, predicting %v: got %q, want %q", c.settings, c.predicted, got, c.want)
		}
	}
}
