package compute

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	second = 1000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
	year   = 365 * day

	maxInterval = 1000 * year
)

var unitMillis = map[string]int64{"ms": 1, "s": second, "m": minute, "h": hour, "d": day, "w": 7 * day, "n": 30 * day, "y": year}

// An Interval is a length of time such as 5m.
type Interval struct {
	Count int64
	Unit  string // in lower case
}

// ParseInterval reads a positive whole number and a unit, in any letter case.
func ParseInterval(text string) (Interval, error) {
	unit := strings.TrimLeft(text, "0123456789")
	count, err := strconv.ParseInt(text[:len(text)-len(unit)], 10, 64)
	unit = strings.ToLower(unit)
	switch millis := unitMillis[unit]; {
	case err != nil || count == 0 || millis == 0:
		return Interval{}, fmt.Errorf("invalid duration %.40q: it must be a positive whole number and one of ms, s, m, h, d, w, n and y", text)
	case count > maxInterval/millis:
		return Interval{}, fmt.Errorf("invalid duration %.40q: it is over the limit of 1000 years", text)
	}
	return Interval{count, unit}, nil
}

// Millis returns the length, with months of 30 days and years of 365.
func (i Interval) Millis() int64 { return i.Count * unitMillis[i.Unit] }

func floorDiv(a, b int64) int64 {
	if a < 0 {
		a -= b - 1
	}
	return a / b
}
