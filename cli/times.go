package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/ingest/textfile"
	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/tsdb/sample"
)

// timeHelp is the paragraph on times in a command's help.
const timeHelp = `A time is written as 2026-03-01T12:00:00Z, "2026-03-01 12:00" or 2026-03-01 (in UTC), ` +
	`now, now-2h, "2h ago", today, yesterday, or seconds since 1970.`

// An instant is a time as people type it. One without a zone is in UTC.
type instant struct{ time.Time }

var (
	// These numbers are more likely a year, a date or milliseconds than seconds, and a delete must not guess.
	ambiguousTime = regexp.MustCompile(`^((19|20)\d\d(\d{2}|\d{4})?|\d{12,})$`)
	relativeTime  = regexp.MustCompile(`^(?:(?:now)?-(\w+)|(\w+)[ -]ago)$`)
)

func (i *instant) UnmarshalText(text []byte) (err error) {
	i.Time, err = parseInstant(string(text), time.Now().UTC())
	return err
}

func parseInstant(text string, now time.Time) (time.Time, error) {
	const day = 24 * time.Hour
	word := strings.ToLower(text)
	switch {
	case ambiguousTime.MatchString(text):
		return now, fmt.Errorf("%q is ambiguous: write a date as 2026-03-01, or seconds since 1970 as %[1]s.0", text)
	case word == "now":
		return now, nil
	case word == "today":
		return now.Truncate(day), nil
	case word == "yesterday":
		return now.Truncate(day).Add(-day), nil
	}
	if t, err := promapi.ParseTime(text); err == nil {
		return t, nil
	}
	if m := relativeTime.FindStringSubmatch(word); m != nil {
		if ago, err := model.ParseDuration(m[1] + m[2]); err == nil {
			return now.Add(-time.Duration(ago)), nil
		}
	}
	if t, err := textfile.ParseDate(text); err == nil {
		return t, nil
	}
	return now, fmt.Errorf("%q is not a time: write 2026-03-01T12:00:00Z, 2026-03-01, now-2h or seconds since 1970", text)
}

// parameter spells t for the HTTP API.
func parameter(t time.Time) string {
	return strconv.FormatFloat(float64(t.UnixMilli())/1000, 'f', -1, 64)
}

// rangeFlags limit a command to a stretch of time.
type rangeFlags struct {
	Start *instant `xor:"start" placeholder:"TIME" help:"The first time (default: the beginning)."`
	Since duration `xor:"start" placeholder:"DURATION" help:"Start this long before the end, or before now, such as 2h."`
	End   *instant `placeholder:"TIME" help:"The last time (default: no end)."`
}

// within returns the range that the flags name.
func (f rangeFlags) within(now time.Time) (sample.Range, error) {
	r := sample.AllTime()
	if f.End != nil {
		r.Max = f.End.UnixMilli()
	}
	if f.Start != nil {
		r.Min = f.Start.UnixMilli()
	} else if f.Since != 0 {
		r.Min = cmp.Or(f.End, &instant{now}).Add(-time.Duration(f.Since)).UnixMilli()
	}
	if r.IsEmpty() {
		return r, errors.New("the range ends before it starts")
	}
	return r, nil
}

// setRange adds the ends of r that are not open to the parameters of a call.
func setRange(form url.Values, r sample.Range) {
	if r.Min != sample.AllTime().Min {
		form.Set("start", parameter(time.UnixMilli(r.Min)))
	}
	if r.Max != sample.AllTime().Max {
		form.Set("end", parameter(time.UnixMilli(r.Max)))
	}
}
