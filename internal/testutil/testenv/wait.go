package testenv

import (
	"testing"
	"time"
)

// Eventually waits for what another process or goroutine is about to do. Its limit only keeps a failure from hanging.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for began := time.Now(); !happened(); time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > 3*time.Minute {
			t.Fatalf("this never happened: %s", what)
		}
	}
}
