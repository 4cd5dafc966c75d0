package regions_test

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

// A plainStore is what a table must behave like: a map, and the promises written out.
type plainStore struct {
	cells     map[cell][]sample.Sample // each value that the cell has had, oldest first
	retention int64                    // 0 for none
	rules     map[string]int64         // from a selector to its retention
	versions  int
	// leastVersions is the lowest that the setting has been; what it cut stays cut.
	leastVersions int
}

type cell struct {
	series string
	time   int64
}

func newPlainStore() *plainStore {
	return &plainStore{cells: map[cell][]sample.Sample{}, rules: map[string]int64{}, versions: 3, leastVersions: 3}
}

func (p *plainStore) clone() *plainStore {
	c := *p
	c.cells, c.rules = maps.Clone(p.cells), maps.Clone(p.rules)
	return &c
}

var matchResults = map[[2]string]bool{}

func matches(selector, series string) bool {
	result, known := matchResults[[2]string{selector, series}]
	if !known {
		ls := setOf(series).Labels()
		result = !slices.ContainsFunc(matchersOf(selector), func(m *labels.Matcher) bool { return !m.Matches(ls.Get(m.Name)) })
		matchResults[[2]string{selector, series}] = result
	}
	return result
}

func (p *plainStore) hasExpired(c cell, now int64) bool {
	for selector, retention := range p.rules {
		if c.time < now-retention && matches(selector, c.series) {
			return true
		}
	}
	return p.retention > 0 && c.time < now-p.retention
}

// write returns how many samples it refused.
func (p *plainStore) write(batch contents, now int64) (refused int) {
	for series, samples := range batch {
		for _, s := range samples {
			c := cell{series, s.Time}
			if s.Time > now+hour || p.hasExpired(c, now) {
				refused++
				continue
			}
			history := p.cells[c]
			if n := len(history) - 1; n >= 0 && (history[n].Equal(s) || value.IsStaleNaN(s.Value) && !value.IsStaleNaN(history[n].Value)) {
				continue
			}
			p.cells[c] = append(slices.Clip(history), s)
		}
	}
	return refused
}

func (p *plainStore) delete(selector string, within sample.Range) {
	maps.DeleteFunc(p.cells, func(c cell, _ []sample.Sample) bool { return within.Contains(c.time) && matches(selector, c.series) })
}

func (p *plainStore) read(selector string, within sample.Range, now int64) contents {
	result := contents{}
	for c, history := range p.cells {
		if within.Contains(c.time) && matches(selector, c.series) && !p.hasExpired(c, now) {
			result[c.series] = append(result[c.series], history[len(history)-1])
		}
	}
	for _, samples := range result {
		slices.SortFunc(samples, func(a, b sample.Sample) int { return cmp.Compare(a.Time, b.Time) })
	}
	return result
}

// check holds every kind of read of a table against the map.
func (p *plainStore) check(t *testing.T, table *regions.Table, selector string, within sample.Range, now int64) {
	want := p.read(selector, within, now)
	req := tsdb.Request{Matchers: matchersOf(selector), Range: within}
	got, _, _, err := scan(t, table, req)
	require.NoError(t, err)
	requireSame(t, want, got)

	req.Versions = true
	got, overwritten, _, err := scan(t, table, req)
	require.NoError(t, err)
	requireSame(t, want, got)
	for series, samples := range want {
		rest := overwritten[series]
		for _, s := range samples {
			n := 0
			for n < len(rest) && rest[n].Time == s.Time {
				n++
			}
			p.checkVersions(t, cell{series, s.Time}, rest[:n])
			rest = rest[n:]
		}
		require.Empty(t, rest, "overwritten values without a current one")
	}

	req.Latest = true
	got, _, _, err = scan(t, table, req)
	require.NoError(t, err)
	latest := contents{}
	for series, samples := range want {
		latest[series] = samples[len(samples)-1:]
	}
	requireSame(t, latest, got)

	listed, err := present(t, table, selector, within)
	require.NoError(t, err)
	slack := sample.Range{Min: max(within.Min, math.MinInt64+hour) - hour, Max: min(within.Max, math.MaxInt64-hour) + hour}
	require.Subset(t, listed, slices.Collect(maps.Keys(want)))
	require.Subset(t, slices.Collect(maps.Keys(p.read(selector, slack, now))), listed)
}

func (p *plainStore) checkVersions(t *testing.T, c cell, got []sample.Sample) {
	earlier := p.cells[c][:len(p.cells[c])-1]
	promised := min(len(earlier), p.leastVersions-1)
	if len(got) < promised || len(got) > min(len(earlier), p.versions-1) ||
		!slices.EqualFunc(earlier[len(earlier)-promised:], got[len(got)-promised:], sample.Sample.Equal) {
		require.Failf(t, "wrong versions", "%v has had %v, and keeps %d to %d, but returns %v", c, p.cells[c], p.leastVersions, p.versions, got)
	}
}

// checkBetween allows each cell its state before an operation or after it.
func checkBetween(t *testing.T, before, after *plainStore, got contents, now int64) {
	index := func(c contents) map[cell]sample.Sample {
		cells := map[cell]sample.Sample{}
		for series, samples := range c {
			for _, s := range samples {
				cells[cell{series, s.Time}] = s
			}
		}
		return cells
	}
	states := []map[cell]sample.Sample{index(got), index(before.read(everything, sample.AllTime(), now)), index(after.read(everything, sample.AllTime(), now))}
	for _, state := range states {
		for c := range state {
			if s := states[0][c]; !s.Equal(states[1][c]) && !s.Equal(states[2][c]) {
				require.Failf(t, "neither before nor after", "%v is %v; before %v, after %v", c, s, states[1][c], states[2][c])
			}
		}
	}
}
