package opentsdb

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/halitedb/halite/query/opentsdb/compute"
	"github.com/halitedb/halite/tsdb/sample"
)

const maxMillis = 9_999_999_999_999

var (
	epochTime   = regexp.MustCompile(`^(?:(\d{1,10})(?:\.(\d{1,3}))?|(\d{11,13})|(\d{1,13})ms)$`)
	dateLayouts = [...]string{"2006/01/02", "2006/01/02-15:04", "2006/01/02-15:04:05"}
)

// parseTime reads any of OpenTSDB's spellings, and returns milliseconds.
func parseTime(spelled string, now time.Time, zone *time.Location) (int64, error) {
	lower := strings.ToLower(spelled)
	if lower == "now" {
		return now.UnixMilli(), nil
	}
	if duration, isRelative := strings.CutSuffix(lower, "-ago"); isRelative {
		interval, err := compute.ParseInterval(duration)
		return max(0, now.UnixMilli()-interval.Millis()), err
	}
	if m := epochTime.FindStringSubmatch(lower); m != nil {
		if m[1] != "" {
			m[3] = m[1] + (m[2] + "000")[:3]
		}
		return strconv.ParseInt(m[3]+m[4], 10, 64)
	}
	for _, layout := range dateLayouts {
		if t, err := time.ParseInLocation(layout, strings.Replace(spelled, " ", "-", 1), zone); err == nil {
			return min(max(t.UnixMilli(), 0), maxMillis), nil
		}
	}
	return 0, fmt.Errorf("invalid time %.40q: use seconds or milliseconds since 1970, now, 1h-ago, or 2006/01/02-15:04:05", spelled)
}

// A timeSpan is the times of a request as they were spelled.
type timeSpan struct {
	Start    text `json:"start"`
	End      text `json:"end"`
	Timezone text `json:"timezone"`
}

func (s *timeSpan) resolve(now time.Time) (within sample.Range, err error) {
	zone := time.Local
	if s.Timezone != "" {
		if zone, err = time.LoadLocation(string(s.Timezone)); err != nil || zone == time.Local {
			return within, badRequest("Invalid timezone name: %.60q", s.Timezone)
		}
	}
	if s.Start == "" {
		return within, badRequest("Missing start time")
	}
	if within.Min, err = parseTime(string(s.Start), now, zone); err != nil {
		return within, badRequest("Invalid start time: %s", err)
	}
	if within.Max = now.UnixMilli(); s.End != "" {
		if within.Max, err = parseTime(string(s.End), now, zone); err != nil {
			return within, badRequest("Invalid end time: %s", err)
		}
	}
	if within.IsEmpty() {
		return within, badRequest("End time [%d] must be greater than the start time [%d]", within.Max, within.Min)
	}
	return within, nil
}
