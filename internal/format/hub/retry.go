package hub

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A transient error may not happen again.
type transient struct {
	error
	wait     time.Duration // the least that the server asks for
	advanced bool          // the attempt got further than any before
}

func (t transient) Unwrap() error { return t.error }

const (
	maxFailures = 5
	// maxWait bounds the waits that servers ask for, over one fetch. It is two of the Hub's rate limit windows.
	maxWait = 10 * time.Minute
)

// retry backs off exponentially, and gives up after maxFailures transient errors in a row that got no further.
func (c *client) retry(ctx context.Context, attempt func() error) error {
	for failures := 1; ; failures++ {
		err := attempt()
		t, ok := errors.AsType[transient](err)
		if t.advanced {
			failures = 1
		}
		if !ok || failures == maxFailures {
			return err
		}
		if t.wait > maxWait-c.waited {
			return fmt.Errorf("%w, and it asks for a wait of %v, which would pass the limit of %v in all", err, t.wait, maxWait)
		}
		pause := max(c.initialBackoff<<(failures-1), t.wait)
		if t.wait > 0 {
			c.waited += t.wait
			c.observer.Waiting(pause, err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-c.after(pause):
		}
	}
}
