package mlflow

import (
	"testing"
	"time"
)

// SetClock replaces the clock for the length of a test.
func SetClock(t *testing.T, clock func(time.Duration) <-chan time.Time) {
	after = clock
	t.Cleanup(func() { after = time.After })
}
