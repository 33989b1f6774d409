package inference

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stipple-ml/stipple/internal/dataset"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// stopsAt is cancelled once a file exists.
type stopsAt struct {
	context.Context
	path string
}

func (c stopsAt) Err() error {
	if _, err := os.Stat(c.path); err == nil {
		return context.Canceled
	}
	return nil
}

func TestAnInterruptedPredictionGoesOn(t *testing.T) {
	t.Chdir(t.TempDir())
	Squares("data", 6)
	trainBriefly(t)
	predict := func(ctx context.Context, out string, settings ...string) (string, error) {
		var said strings.Builder
		err := Predict(ctx, Options{Model: "run", Inputs: []string{"data/images"}, Out: out, Messages: &said, Overrides: append(settings, "predict.coco=true")})
		return said.String(), err
	}
	Must(predict(t.Context(), "whole"))
	for i, c := range []struct {
		meanwhile func(out string)
		settings  []string
		skipped   int
	}{
		{func(string) {}, []string{"threads=1"}, 4},
		{func(out string) { Check(os.Remove(out + "/s1.png")) }, nil, 3},
		{func(string) { Check(os.Chtimes("data/images/s2.png", time.Time{}, time.Unix(1e9, 0))) }, nil, 3},
		{func(string) {}, []string{"predict.overlap=0.3"}, 0},
	} {
		out := fmt.Sprint("out", i)
		if _, err := predict(stopsAt{context.Background(), out + "/s3.png"}, out); err == nil {
			t.Fatal("it was not interrupted")
		}
		c.meanwhile(out)
		said := Must(predict(t.Context(), out, c.settings...))
		if strings.Contains(said, "skipped") != (c.skipped > 0) || c.skipped > 0 && !strings.Contains(said, fmt.Sprint("has done ", c.skipped)) {
			t.Errorf("case %d should skip %d:\n%s", i, c.skipped, said)
		}
		SameFiles(t, out, "whole")
	}
}

func TestFramesOfAVideoStayTogetherInAnyOrder(t *testing.T) {
	var entries []*dataset.Entry
	for _, pair := range []string{"1 2", "10 11", "3 4", "9 10", "2 3", "20 21"} {
		entries = append(entries, &dataset.Entry{ID: pair, Files: map[string][]string{"frames": strings.Fields(pair)}})
	}
	var got []string
	for _, u := range unitsOf(dataset.Schema{Sequences: true}, entries) {
		got = append(got, fmt.Sprint(u[0].ID, " and ", len(u)-1))
	}
	if want := []string{"1 2 and 2", "10 11 and 1", "20 21 and 0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
