package activity_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/cluster/activity"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

type fixture struct {
	*activity.Recorder
	t     *testing.T
	store *regions.Store
	table *regions.Table
	now   time.Time
}

func newFixture(t *testing.T) *fixture {
	store, err := regions.Open(regions.Options{Dir: "db", FS: vfs.NewMem(), PreSplit: 1, Manual: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	f := &fixture{t: t, store: store, table: store.Tables()[0], now: time.Now().Truncate(24 * time.Hour).Add(-12 * time.Hour)}
	f.Recorder = activity.NewRecorder(store, func() time.Time { return f.now })
	return f
}

// pass writes some series in one interval.
func (f *fixture) pass(series int) {
	var b regions.Batch
	for i := range series {
		set := labelset.FromLabels(labels.FromStrings("__name__", "m", "id", fmt.Sprint(i)))
		b.Add(sample.Samples, set, sample.Sample{Time: f.now.UnixMilli()})
	}
	_, err := f.table.Write(f.t.Context(), &b)
	require.NoError(f.t, err)
	f.now = f.now.Add(activity.Interval)
	f.Sample()
}

func TestRatesCoverAMinuteAndHistoriesFive(t *testing.T) {
	f := newFixture(t)
	for range 70 {
		f.pass(50)
	}
	for range 6 {
		f.pass(0)
	}
	region := f.Regions(f.table.ID(), true)[0]
	require.Equal(t, time.Minute, region.Measured)
	require.Equal(t, activity.Rates{Writes: 5}, region.Rates)
	require.Len(t, region.History, 60)
	require.Equal(t, activity.Rates{Writes: 10}, region.History[53].Rates)
	require.Equal(t, activity.Point{Time: f.now.UTC()}, region.History[59])

	require.Empty(t, f.Regions(0, false)[0].History)
	require.Empty(t, f.Regions(f.table.ID()+1, false))
}

func TestEvents(t *testing.T) {
	f := newFixture(t)
	last := func() string {
		events := f.Events()
		e := events[len(events)-1]
		return fmt.Sprint(e.Kind, " of ", e.Table, " ", e.Span, "; ", e.Detail)
	}
	for range 2 {
		f.pass(10)
		require.NoError(t, f.store.Flush(t.Context()))
	}
	require.Equal(t, "flush of default 0000-ffff; now 2 runs", last())
	require.NoError(t, f.store.Compact(t.Context()))
	require.Equal(t, "compaction of default 0000-ffff; now 1 run", last())
	require.NoError(t, f.table.Split(t.Context(), f.table.Regions()[0].ID))
	daughters := f.table.Regions()
	require.Equal(t, fmt.Sprintf("split of default 0000-ffff; into %d and %d", daughters[0].ID, daughters[1].ID), last())

	for range 2 * activity.MostEvents {
		f.NoteArrival(regions.CatalogTable{Name: "other"}, 9, daughters[1].Span, "drain")
	}
	require.Len(t, f.Events(), activity.MostEvents)
	require.Equal(t, "move of other 8000-ffff; drain", last())
}
