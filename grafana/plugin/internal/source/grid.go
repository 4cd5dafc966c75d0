package source

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/backend/gtime"
)

// maxSteps is one less than the server takes, since aligning a range may add one.
const maxSteps = 10_999

// A grid is the times at which a range query is evaluated.
type grid struct {
	start, end time.Time
	step       time.Duration
	scrape     time.Duration // the interval at which samples are expected
	span       time.Duration // of the dashboard, before alignment
}

// gridOf aligns both ends to the step, so that a refresh finds its old steps in
// Halite's step cache, and the graph does not shimmer.
func gridOf(q *query, scrapeInterval time.Duration) (grid, error) {
	minStep, err := parseInterval("minimum step", q.MinStep, scrapeInterval)
	if err != nil {
		return grid{}, err
	}
	span := q.TimeRange.Duration()
	step := max(minStep, q.Interval)
	if q.MaxDataPoints > 0 {
		step = max(step, gtime.RoundInterval(span/time.Duration(q.MaxDataPoints)))
	}
	if span/maxSteps >= step {
		step = (span / maxSteps).Truncate(time.Second) + time.Second
	}
	step = step.Truncate(time.Millisecond)
	floor := func(t time.Time) time.Time {
		ms, n := t.UnixMilli(), step.Milliseconds()
		return time.UnixMilli(ms - (ms%n+n)%n)
	}
	return grid{floor(q.TimeRange.From), floor(q.TimeRange.To), step, minStep, span}, nil
}

// parseInterval gives byDefault for a blank, and for a macro, which stands for the step itself.
func parseInterval(setting, text string, byDefault time.Duration) (time.Duration, error) {
	if text = strings.TrimSpace(text); text == "" || macro.MatchString(text) {
		return byDefault, nil
	}
	d, err := gtime.ParseIntervalStringToTimeDuration(text)
	if err != nil || d < time.Millisecond {
		return 0, invalid("the %s %q is not a duration such as 15s", setting, text)
	}
	return d, nil
}

const macroNames = `__(?:interval|rate_interval|range)(?:_ms|_s)?`

var macro = regexp.MustCompile(`\$(?:` + macroNames + `\b|\{` + macroNames + `\})`)

// expand replaces $__interval, $__rate_interval and $__range by durations, and
// the same names with _s or _ms by numbers.
func (g grid) expand(expr string) string {
	return macro.ReplaceAllStringFunc(expr, func(found string) string {
		name, d := strings.Trim(found, "${}"), g.step
		if strings.HasPrefix(name, "__rate_interval") {
			d = max(g.step+g.scrape, 4*g.scrape)
		} else if strings.HasPrefix(name, "__range") {
			d = g.span
		}
		switch {
		case strings.HasSuffix(name, "_ms"):
			return strconv.FormatInt(d.Milliseconds(), 10)
		case strings.HasSuffix(name, "_s"):
			return strconv.FormatFloat(d.Seconds(), 'f', -1, 64)
		}
		return formatDuration(d)
	})
}

func formatDuration(d time.Duration) string {
	if d%time.Second == 0 {
		return strconv.FormatInt(int64(d/time.Second), 10) + "s"
	}
	return strconv.FormatInt(d.Milliseconds(), 10) + "ms"
}
