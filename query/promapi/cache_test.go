package promapi

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/sample"
)

// A clock is the store's time, in seconds.
type clock struct{ atomic.Int64 }

func (c *clock) now() time.Time { return time.Unix(c.Load(), 0) }

// refresh checks that a panel is the same with and without the cache, and returns it.
func (h *harness) refresh(path string, header ...string) string {
	h.Helper()
	cached := h.get(path, header...)
	require.Equal(h, h.get(path+"&nocache=1", header...).body, cached.body)
	return cached.body
}

func panel(query string, start, end int) string {
	return fmt.Sprintf("query_range?query=%s&start=%d&end=%d&step=10", query, start, end)
}

func TestRefreshPaysForNewStepsOnly(t *testing.T) {
	h := newHarness(t, Options{})
	samples := rising(200)
	h.write(`gauge`, samples[:101]...)
	const query = `rate(gauge[1m])` // with an info: it might not be a counter
	require.Zero(t, h.explain(panel(query, 0, 1000)+"&nocache=1").CachedSteps)
	require.Zero(t, h.explain(panel(query, 0, 1000)).CachedSteps, "nocache stores nothing")
	require.Zero(t, h.explain(panel(query, 0, 1000)+"&nocache=1").CachedSteps)

	h.write(`gauge`, samples[101:104]...)
	require.NoError(t, h.store.Compact(t.Context()))
	e := h.explain(panel(query, 30, 1030))
	require.Equal(t, 98, e.CachedSteps)
	require.Less(t, e.Scan.Samples, int64(10))
	require.Contains(t, h.refresh(panel(query, 40, 1040)), "might not be a counter")

	off := newHarness(t, Options{CacheSize: -1})
	off.refresh(panel("1", 0, 100))
	require.Zero(t, off.explain(panel("1", 0, 100)).CachedSteps)
}

func TestEveryChangeShowsAtOnce(t *testing.T) {
	var clock clock
	clock.Store(4000)
	h := newHarnessOn(t, regions.Options{Now: clock.now}, Options{})
	h.write(`m`, rising(400)...)
	panels := []string{panel(`m`, 0, 3900), panel(`sum_over_time(m[1m] offset -5m)`, 0, 3900), panel(`m @ 1001`, 0, 900)}
	before := make([]string, len(panels))
	changed := func(by error, affected int) {
		t.Helper()
		require.NoError(t, by)
		for i, path := range panels {
			after := h.refresh(path)
			require.Equal(t, i < affected, after != before[i], path)
			before[i] = after
		}
	}
	changed(nil, 3)
	h.write(`m`, at(1000, -1))
	changed(nil, 3)
	h.write(`m{late="yes"}`, at(505, 1))
	changed(nil, 2)
	selectors, err := ParseSelectors([]string{"m"})
	require.NoError(t, err)
	changed(h.table("default").Delete(t.Context(), selectors, sample.Range{Min: 990_000, Max: 1_010_000}), 3)
	changed(h.store.AlterTable("default", func(s *regions.Schema) { s.Retention = model.Duration(time.Hour) }), 2)
	clock.Add(100)
	changed(nil, 2)
	require.Positive(t, h.explain(panels[0]).CachedSteps, "steps that are far from expiry")
}

func TestEndBetweenStepsIsKept(t *testing.T) {
	h := newHarness(t, Options{})
	h.write(`m`, at(100, 1), at(103, 2))
	for range 2 {
		require.Contains(t, h.refresh(panel(`m @ end()`, 0, 105)), `[0,"2"]`)
		require.Contains(t, h.refresh(panel(`sort(m)`, 100, 105)), "sort is ineffective")
		require.NotContains(t, h.refresh(panel(`sort(m)`, 100, 100)), "sort is ineffective")
	}
}

func TestTablesShareNoEntries(t *testing.T) {
	h := newHarness(t, Options{})
	h.write(`m`, at(0, 0))
	path := panel(`m`, 0, 100)
	for i := range 2 { // the second time, under a name that was dropped
		h.refresh(path)
		require.NoError(t, h.store.CreateTable("other", regions.Schema{}))
		var b regions.Batch
		b.Add(sample.Samples, h.set(`m`), at(0, float64(i+1)))
		h.commit("other", &b)
		require.Contains(t, h.refresh(path, tableHeader, "other"), fmt.Sprintf(`[100,"%d"]`, i+1))
		require.NoError(t, h.store.DropTable("other"))
	}
}

func TestDownsampledDataIsAnnounced(t *testing.T) {
	const day = 86400
	var clock clock
	clock.Store(10 * day)
	h := newHarnessOn(t, regions.Options{Now: clock.now}, Options{})
	h.write(`m`, rising(1000)...)
	h.write(`m`, at(10*day-1000, 1))
	old, recent := panel(`m`, 0, 9000), panel(`m`, 10*day-1000, 10*day)
	require.NotContains(t, h.refresh(old), "infos")
	want := h.refresh(recent)

	thin := func(d regions.Downsample) {
		require.NoError(t, h.store.AlterTable("default", func(s *regions.Schema) { s.Downsample = d }))
		require.NoError(t, h.store.Compact(t.Context()))
		for range 2 {
			require.Contains(t, h.refresh(old), `"infos":["the query read data that was downsampled to an interval of 1h"]`)
		}
		require.Contains(t, h.refresh(old), `[3000,`, "the lookback bridges the gaps")
		require.Equal(t, want, h.refresh(recent))
	}
	thin(regions.Downsample{After: model.Duration(48 * time.Hour), Interval: model.Duration(time.Hour)})
	thin(regions.Downsample{})
}
