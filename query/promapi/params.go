package promapi

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"time"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/failure"
)

// The times that stand for open ends in Prometheus, and that its Go client sends as such.
var (
	earliest = time.Unix(math.MinInt64/1000+62135596801, 0).UTC()
	latest   = time.Unix(math.MaxInt64/1000-62135596801, 999999999).UTC()
)

// params reads the parameters of a request, and remembers the first that is bad.
type params struct {
	form url.Values
	err  error
}

func (p *params) text(name string) string { return p.form.Get(name) }

// size returns the bytes of all parameters, unknown ones included.
func (p *params) size() (bytes int64) {
	for name, values := range p.form {
		for _, value := range values {
			bytes += int64(len(name) + len(value) + stringBytes)
		}
	}
	return bytes
}

// refuse records that the request is bad, if err is not nil.
func (p *params) refuse(err error) {
	if p.err == nil && err != nil {
		p.err = failure.Invalid.Wrap(err)
	}
}

// check records that a parameter is bad, if err is not nil.
func (p *params) check(name string, err error) {
	if p.err == nil && err != nil {
		p.err = invalidParam(name, err)
	}
}

// limit returns the most results wanted; 0 is all.
func (p *params) limit() int {
	text := p.text("limit")
	if text == "" {
		return 0
	}
	limit, err := strconv.Atoi(text)
	if err == nil && limit < 0 {
		err = errors.New("limit must be non-negative")
	}
	p.check("limit", err)
	return min(limit, math.MaxInt-1) // callers ask for one more, to notice a cut
}

func (p *params) time(name string) time.Time {
	t, err := ParseTime(p.text(name))
	p.check(name, err)
	return t
}

func (p *params) optionalTime(name string, otherwise time.Time) time.Time {
	text := p.text(name)
	if text == "" {
		return otherwise
	}
	t, err := ParseTime(text)
	if err != nil {
		p.check(name, fmt.Errorf("invalid time value for '%s': %w", name, err))
	}
	return t
}

// checkEvaluable refuses a time that the engine, which counts in nanoseconds, would take for another.
func (p *params) checkEvaluable(name string, t time.Time) {
	if !time.Unix(0, t.UnixNano()).Equal(t) {
		p.check(name, fmt.Errorf("%.40q is outside the years 1678 to 2261; a number is read as seconds, not milliseconds", p.text(name)))
	}
}

// timeout returns 0 if none is given.
func (p *params) timeout() time.Duration {
	text := p.text("timeout")
	if text == "" {
		return 0
	}
	d, err := parseDuration(text)
	if err == nil && d <= 0 {
		err = fmt.Errorf("timeout must be positive, got %s", d)
	}
	p.check("timeout", err)
	return d
}

// flag returns whether a switch is on; absent is off.
func (p *params) flag(name string) bool {
	text := p.text(name)
	if text == "" {
		return false
	}
	on, err := strconv.ParseBool(text)
	p.check(name, err)
	return on
}

// ParseTime reads Unix seconds, rounded to milliseconds, or RFC 3339.
func ParseTime(text string) (time.Time, error) {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(seconds) {
		switch {
		case seconds <= float64(earliest.Unix()):
			return earliest, nil
		case seconds >= float64(latest.Unix()):
			return latest, nil
		}
		whole, fraction := math.Modf(seconds)
		return time.UnixMilli(int64(whole)*1000 + int64(math.Round(fraction*1000))).UTC(), nil
	}
	if t, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return t, nil
	}
	for _, t := range [...]time.Time{earliest, latest} { // their years are too long for time.Parse
		if text == t.Format(time.RFC3339Nano) {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("cannot parse %q to a valid timestamp", text)
}

// parseDuration reads seconds, or a duration such as 1h30m.
func parseDuration(text string) (time.Duration, error) {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		if nanos := seconds * 1e9; nanos >= math.MinInt64 && nanos < math.MaxInt64 {
			return time.Duration(nanos), nil
		}
		return 0, fmt.Errorf("cannot parse %q to a valid duration. It overflows int64", text)
	}
	d, err := model.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("cannot parse %q to a valid duration", text)
	}
	return time.Duration(d), nil
}
