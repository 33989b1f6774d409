package hub

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

func limited(header, value string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", "Tue, 01 Jan 2030 12:00:00 GMT")
		w.Header().Set(header, value)
		w.WriteHeader(http.StatusTooManyRequests)
	}
}

// instantClient notes its pauses, and skips them.
func instantClient() (c *client, told *observer, pauses *[]time.Duration) {
	c, told, pauses = fastClient(), &observer{}, new([]time.Duration)
	c.observer = told
	c.after = func(pause time.Duration) <-chan time.Time {
		*pauses = append(*pauses, pause)
		return time.After(0)
	}
	return c, told, pauses
}

func TestARateLimitIsWaitedOutAndSaid(t *testing.T) {
	f := serve(t)
	f.hubMishaps = []http.HandlerFunc{limited("RateLimit", `"resolvers";r=0;t=40`), limited("Retry-After", "Tue, 01 Jan 2030 12:01:30 GMT")}
	f.storageMishaps = f.hubMishaps
	c, told, pauses := instantClient()
	expect(t, c, "hf:a/b", content)
	want := slices.Repeat([]time.Duration{41 * time.Second, 90 * time.Second}, 2)
	if !slices.Equal(*pauses, want) || !slices.Equal(told.waits, want) {
		t.Errorf("it paused for %v, and said %v", *pauses, told.waits)
	}
}

func TestWaitingIsBounded(t *testing.T) {
	for seconds, want := range map[string]int{"86400": 0, "280": 2, "1": maxFailures - 1} {
		f := serve(t)
		f.hubMishaps = slices.Repeat([]http.HandlerFunc{limited("RateLimit", `"api";r=0;t=`+seconds)}, 9)
		c, _, pauses := instantClient()
		_, err := c.fetch(t.Context(), "hf:a/b")
		if status(err) != http.StatusTooManyRequests || !strings.Contains(err.Error(), "set HF_TOKEN") || len(*pauses) != want {
			t.Errorf("told %s s, it paused for %v: %v", seconds, *pauses, err)
		}
	}
}

func TestASignalEndsAWait(t *testing.T) {
	f, c := serve(t), fastClient()
	f.hubMishaps = []http.HandlerFunc{limited("Retry-After", "300")}
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	signal := errors.New("interrupted")
	c.after = func(time.Duration) <-chan time.Time {
		cancel(signal)
		return nil
	}
	if _, err := c.fetch(ctx, "hf:a/b"); !errors.Is(err, signal) {
		t.Error(err)
	}
}
