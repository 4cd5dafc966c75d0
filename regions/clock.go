package regions

import (
	"fmt"
	"sync"
	"time"
)

const (
	// A clock is in doubt while it is this far behind the latest time believed,
	mostClockLag = time.Hour
	// or after it has jumped this far ahead, until it has run for clockProbation.
	mostClockJump  = 7 * 24 * time.Hour
	clockProbation = 24 * time.Hour
)

// A clock guards against a wrong system time, which would otherwise expire good
// data, or have good samples refused for good.
type clock struct {
	now func() time.Time

	mu       sync.Mutex
	trusted  int64     // the latest time believed, in milliseconds
	jumpedAt time.Time // when the clock was first seen far ahead; zero if it is not
}

// A reading is the time, taken with caution in both directions.
type reading struct {
	now     time.Time
	trusted int64
	// earliest and latest are the system's time and the trusted one, in order.
	earliest, latest int64
	// doubt says why the system's time is not believed, if it is not.
	doubt string
}

func newClock(now func() time.Time, trusted int64) *clock { return &clock{now: now, trusted: trusted} }

func (c *clock) read() reading {
	r := reading{now: c.now()}
	millis := r.now.UnixMilli()
	c.mu.Lock()
	defer c.mu.Unlock()
	jumped := millis-c.trusted > mostClockJump.Milliseconds()
	if jumped && c.jumpedAt.IsZero() {
		c.jumpedAt = r.now
	}
	switch {
	case jumped && r.now.Sub(c.jumpedAt) < clockProbation:
		r.doubt = fmt.Sprintf("the server's clock has jumped from %s to %s; deletion by age waits for a day of uptime, or until the clock is confirmed",
			formatTime(c.trusted), formatTime(millis))
	case c.trusted-millis > mostClockLag.Milliseconds():
		r.doubt = fmt.Sprintf("the server's clock says %s, over an hour before its last commit at %s", formatTime(millis), formatTime(c.trusted))
		c.jumpedAt = time.Time{}
	default:
		c.trusted, c.jumpedAt = max(c.trusted, millis), time.Time{}
	}
	r.trusted, r.earliest, r.latest = c.trusted, min(millis, c.trusted), max(millis, c.trusted)
	return r
}

func (c *clock) confirm() {
	millis := c.now().UnixMilli()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trusted, c.jumpedAt = millis, time.Time{}
}

func formatTime(millis int64) string { return time.UnixMilli(millis).UTC().Format(time.RFC3339Nano) }
