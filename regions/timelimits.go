package regions

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// MaxAhead is how far in the future a sample may lie.
const MaxAhead = time.Hour

// timeLimits says which times one write accepts: none that would expire at once.
type timeLimits struct {
	clock  reading
	policy tsdb.Policy
	batch  sample.Range
	near   sample.Range
	far    *farDays

	allAccepted bool // so no sample needs a check of its own
	refused     bool // some sample was
}

func (l *timeLimits) reset(t *Table, times []int64) {
	l.clock, l.batch, l.refused = t.store.clock.read(), sample.NoTime(), false
	t.fillPolicy(&l.policy, l.clock.earliest)
	if len(times) > 0 {
		l.batch = sample.Range{Min: slices.Min(times), Max: slices.Max(times)}
	}
	l.near, l.far = nearTimes(l.clock.latest), &t.farDays
	l.allAccepted = l.batch.Max <= l.newest() && l.batch.Min >= l.near.Min
	for _, family := range l.policy.Families {
		l.allAccepted = l.allAccepted && l.batch.Min >= family.Oldest
	}
	for _, rule := range l.policy.Rules {
		l.allAccepted = l.allAccepted && l.batch.Min >= rule.Oldest
	}
}

func (l *timeLimits) newest() int64 { return l.clock.latest + MaxAhead.Milliseconds() }

// oldestAccepted returns a time before which the write changes no sample.
func (l *timeLimits) oldestAccepted() int64 {
	return max(l.batch.Min, l.policy.Families[sample.Samples].Oldest)
}

// of returns the times accepted for a series that was sent with some times.
func (l *timeLimits) of(family sample.Family, times []int64, set func() labelset.Set) sample.Range {
	accepted := sample.Range{Min: l.policy.Families[family].Oldest, Max: l.newest()}
	if family == sample.Notes { // they may be about what is planned, or timeless
		accepted.Max = math.MaxInt64
	}
	for _, rule := range l.policy.Rules {
		mayRefuse := slices.ContainsFunc(times, func(t int64) bool { return t < rule.Oldest })
		if mayRefuse && matchesAll(rule.Matchers, set().Labels()) {
			accepted.Min = max(accepted.Min, rule.Oldest)
		}
	}
	return accepted
}

// takes reports whether a time may be written, given what of has returned.
func (l *timeLimits) takes(t int64, accepted sample.Range) bool {
	return accepted.Contains(t) && (l.near.Contains(t) || l.far.take(t))
}

func matchesAll(matchers []*labels.Matcher, ls labels.Labels) bool {
	return !slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return !m.Matches(ls.Get(m.Name)) })
}

func refusal(series labelset.Set, t int64, accepted sample.Range) error {
	if accepted.Contains(t) {
		return farRefusal(series, t)
	}
	if t < accepted.Min {
		return fmt.Errorf("a sample at %s, older than the retention: the oldest accepted time is %s; series %.300s",
			formatTime(t), formatTime(accepted.Min), series)
	}
	return fmt.Errorf("a sample at %s, over 1 hour ahead: the latest accepted time is %s; series %.300s",
		formatTime(t), formatTime(accepted.Max), series)
}
