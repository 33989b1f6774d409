package httpretry

import (
	"math"
	"net/http"
	"testing"
	"time"
)

func TestWait(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	date := func(seconds time.Duration) string { return now.Add(seconds * time.Second).Format(http.TimeFormat) }
	for _, c := range []struct {
		status  int
		headers []string
		seconds time.Duration
	}{
		{429, nil, 0},
		{429, []string{"RateLimit", `"resolvers";r=0;t=40`}, 41},
		{429, []string{"RateLimit", `"api"; r=0; t=40, "pages";r=3;t=200`, "RateLimit", `"day";r=0;t=70`}, 71},
		{429, []string{"RateLimit", `"api";r=10;t=40`, "Retry-After", "7"}, 7},
		{503, []string{"RateLimit", `"api";r=0;t=40`}, 0},
		{503, []string{"Retry-After", "120"}, 120},
		{429, []string{"Retry-After", date(90)}, 90},
		{429, []string{"Retry-After", date(3630), "Date", date(3600)}, 30},
		{429, []string{"Retry-After", date(-5)}, 0},
		{429, []string{"Retry-After", "-5"}, 0},
		{429, []string{"Retry-After", "soon"}, 0},
		{429, []string{"Retry-After", "99999999999999999999"}, math.MaxUint32},
	} {
		response := &http.Response{StatusCode: c.status, Header: http.Header{}}
		for i := 0; i < len(c.headers); i += 2 {
			response.Header.Add(c.headers[i], c.headers[i+1])
		}
		if got := Wait(response, now); got != c.seconds*time.Second {
			t.Errorf("%d %q: %v, want %d s", c.status, c.headers, got, c.seconds)
		}
	}
}
