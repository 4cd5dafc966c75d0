package regions

import (
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A SeriesCheck foretells what Write would refuse for its time, so that a caller
// can store a series whole or not at all. It serves one request.
type SeriesCheck struct{ limits timeLimits }

// SeriesCheck returns the limits that hold now.
func (t *Table) SeriesCheck() *SeriesCheck {
	c := new(SeriesCheck)
	c.limits.reset(t, nil)
	return c
}

// Refusal returns why one of a series' times would be refused, or nil. It is an
// ErrUnavailable if the server's clock may be to blame.
func (c *SeriesCheck) Refusal(family sample.Family, series labelset.Set, times []int64) error {
	accepted := c.limits.of(family, times, func() labelset.Set { return series })
	for _, t := range times {
		if c.limits.takes(t, accepted) {
			continue
		}
		err := refusal(series, t, accepted)
		if doubt := c.limits.clock.doubt; doubt != "" {
			return errorOf(ErrUnavailable, "%s, so it cannot judge %w", doubt, err)
		}
		return err
	}
	return nil
}
