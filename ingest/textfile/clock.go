package textfile

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"github.com/halitedb/halite/ingest/decimal"
	"github.com/halitedb/halite/regions"
)

// A unit is what a time that is a number counts.
type unit struct {
	option, name string
	length       time.Duration
}

var (
	seconds      = unit{"s", "seconds", time.Second}
	milliseconds = unit{"ms", "milliseconds", time.Millisecond}
	units        = []unit{seconds, milliseconds, {"us", "microseconds", time.Microsecond}, {"ns", "nanoseconds", time.Nanosecond}}
)

// Times between 1980 and 2200, in milliseconds. A number gives one in at most one unit.
const earliestLikely, latestLikely = 315_532_800_000, 7_258_118_400_000

// A clock reads the times of one file that are numbers. They all have one unit.
type clock struct {
	unit    unit // zero until the first time has shown it
	certain bool // so an unlikely time is no sign of another unit
	latest  int64
}

func newClock(option string, now time.Time) clock {
	c := clock{latest: now.Add(regions.MaxAhead).UnixMilli()}
	for _, u := range units {
		if u.option == option {
			c.unit, c.certain = u, true
		}
	}
	return c
}

// assume sets the unit, unless the user has.
func (c *clock) assume(u unit, certain bool) {
	if !c.certain {
		c.unit, c.certain = u, certain
	}
}

// read returns a time in milliseconds, without what is finer.
func (c *clock) read(text []byte) (int64, error) {
	if c.unit == (unit{}) {
		for _, u := range units {
			if t, ok := u.read(text); ok && isLikely(t) {
				c.unit = u
			}
		}
	}
	t, ok := c.unit.read(text)
	if ok && (c.certain || isLikely(t)) {
		return t, c.check(t)
	}
	switch _, isNumber := decimal.Float(text); {
	case !isNumber:
		return 0, fmt.Errorf("the time %.40q is not a number", text)
	case c.unit == unit{}:
		return 0, fmt.Errorf("cannot tell what the time %.40s counts: if it is since 1970, say --time-unit s, ms, us or ns", text)
	case !ok:
		return 0, fmt.Errorf("the time %.40s is out of range for %s", text, c.unit.name)
	}
	return 0, fmt.Errorf("the time %.40s, in %s, is in the year %d: say --time-unit s, ms, us or ns", text, c.unit.name, time.UnixMilli(t).UTC().Year())
}

func isLikely(t int64) bool { return earliestLikely <= t && t <= latestLikely }

// check finds what the server would refuse, while the line is still known.
func (c *clock) check(t int64) error {
	if t > c.latest {
		return errAhead(t)
	}
	return nil
}

func errAhead(t int64) error {
	return fmt.Errorf("the time %s is over an hour ahead", time.UnixMilli(t).UTC().Format(time.RFC3339))
}

func (u unit) read(text []byte) (t int64, ok bool) {
	whole, n := decimal.IntPrefix(text)
	var thousandths int64
	if rest := text[n:]; n == 0 || len(rest) > 0 {
		if thousandths, ok = fraction(rest); !ok || n == 0 {
			return u.readRounded(text)
		}
	}
	switch {
	case u.length == time.Millisecond:
		return whole, true
	case u.length == 0:
		return 0, false
	case u.length < time.Millisecond:
		return whole / int64(time.Millisecond/u.length), true
	case text[0] == '-':
		t = whole*1000 - thousandths
		return t, whole >= math.MinInt64/1000 && t <= 0
	}
	t = whole*1000 + thousandths
	return t, whole <= math.MaxInt64/1000 && t >= 0
}

// fraction reads a point and digits.
func fraction(text []byte) (thousandths int64, ok bool) {
	digits, ok := bytes.CutPrefix(text, []byte("."))
	weight := int64(100)
	for _, c := range digits {
		ok = ok && c-'0' < 10
		thousandths, weight = thousandths+weight*int64(c-'0'), weight/10
	}
	return thousandths, ok
}

// readRounded reads a number with an exponent.
func (u unit) readRounded(text []byte) (t int64, ok bool) {
	v, ok := decimal.Float(text)
	v = math.Round(v * (float64(u.length) / float64(time.Millisecond)))
	return int64(v), ok && u.length != 0 && math.Abs(v) < 1<<53
}
