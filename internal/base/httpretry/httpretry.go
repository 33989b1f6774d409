// Package httpretry reads from a failed HTTP response whether to try again, and when.
package httpretry

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Transient reports whether a request that got a status may succeed if it is repeated.
func Transient(status int) bool {
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

// spentQuota matches an item of the IETF's RateLimit header that has no requests left, such as
// "api";r=0;t=55. The Hub sends that header with every response.
var spentQuota = regexp.MustCompile(`;\s*r\s*=\s*0+\s*;\s*t\s*=\s*(\d+)`)

// Wait is the longest that a response's Retry-After and RateLimit headers ask for, or 0.
func Wait(response *http.Response, now time.Time) time.Duration {
	header := response.Header
	wait := seconds(header.Get("Retry-After"))
	if until, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		if sent, err := http.ParseTime(header.Get("Date")); err == nil {
			now = sent // the two clocks may differ
		}
		wait = max(until.Sub(now), 0)
	}
	if response.StatusCode == http.StatusTooManyRequests {
		for _, quota := range spentQuota.FindAllStringSubmatch(strings.Join(header.Values("RateLimit"), ","), -1) {
			wait = max(wait, seconds(quota[1])+time.Second) // t is rounded
		}
	}
	return wait
}

func seconds(text string) time.Duration {
	n, _ := strconv.ParseUint(text, 10, 32) // 0 for no number, and the largest for too large a one
	return time.Duration(n) * time.Second
}
