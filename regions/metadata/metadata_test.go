package metadata

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/cluster/relay/relaytest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

type harness struct {
	*testing.T
	opts    regions.Options
	elapsed atomic.Int64
	store   *regions.Store
	table   *regions.Table
}

func newHarness(t *testing.T, retention time.Duration) *harness {
	h := &harness{T: t}
	h.opts = regions.Options{
		Dir: "db", FS: vfs.NewMem(), Manual: true, Retention: retention,
		Now: func() time.Time { return time.Unix(1_800_000_000, h.elapsed.Load()) },
	}
	h.open()
	t.Cleanup(func() { require.NoError(t, h.store.Close()) })
	return h
}

func (h *harness) open() {
	var err error
	h.store, err = regions.Open(h.opts)
	require.NoError(h, err)
	h.table, err = h.store.Table(regions.DefaultTable)
	require.NoError(h, err)
}

func (h *harness) restart() {
	require.NoError(h, h.store.Close())
	h.open()
}

func (h *harness) pass(d time.Duration) { h.elapsed.Add(int64(d)) }

func (h *harness) write(entries ...Entry) { require.NoError(h, Write(h.Context(), h.table, entries)) }

func (h *harness) read(metric string) []Entry {
	entries, err := Read(h.Context(), h.table, metric)
	require.NoError(h, err)
	return entries
}

// holds checks the entries as they are, and as they are read back from the log.
func (h *harness) holds(want ...Entry) {
	h.Helper()
	require.Equal(h, want, h.read(""))
	h.restart()
	require.Equal(h, want, h.read(""))
}

func (h *harness) notes() (n int) {
	selections, err := h.table.Select(h.Context(), tsdb.Request{Family: sample.Notes, Range: sample.AllTime()})
	require.NoError(h, err)
	for _, s := range selections {
		for part := range s.Parts() {
			require.NoError(h, s.Scan(h.Context(), part, func(s *tsdb.Series) error { n += s.Len(); return nil }))
		}
		s.Close()
	}
	return n
}

func gauge(metric, help string) Entry { return Entry{metric, model.MetricTypeGauge, help, "bytes"} }

func TestEntriesLastAndResendsWriteNothing(t *testing.T) {
	h := newHarness(t, 0)
	h.holds()
	a, b, newB := gauge("a.é", "Two\nlines."), gauge("b", "Old."), gauge("b", "New.")
	h.write(b, a, b, Entry{Metric: "silent"})
	h.write(newB, Entry{Metric: "c", Help: "\xff"})
	want := []Entry{a, newB, b, {"c", model.MetricTypeUnknown, "\uFFFD", ""}}
	require.Equal(t, []Entry{newB, b}, h.read("b"))
	require.Empty(t, h.read("silent"))
	h.holds(want...)
	for range 20 {
		h.pass(time.Hour)
		h.write(a, b, newB)
	}
	require.Equal(t, 2, h.notes())
	require.NoError(t, h.store.Compact(t.Context()))
	h.holds(want...)
}

func TestOldHelpGivesWay(t *testing.T) {
	h := newHarness(t, 0)
	h.write(gauge("ended", ""), gauge("m", "Old."))
	for range 100 { // long enough for the log to restart
		h.pass(12 * time.Hour)
		h.write(gauge("m", "New."))
	}
	h.holds(gauge("ended", ""), gauge("m", "New."))
}

func TestWhatIsStillSentOutlivesTheRetention(t *testing.T) {
	h := newHarness(t, time.Hour)
	h.write(gauge("ended", ""))
	for range 200 {
		h.write(gauge("m", ""))
		h.pass(time.Minute)
	}
	h.restart()
	require.Equal(t, []Entry{gauge("m", "")}, h.read("m"))
}

func TestLimits(t *testing.T) {
	h := newHarness(t, 0)
	for _, bad := range []Entry{gauge("", ""), gauge("\xff", ""), gauge("long", strings.Repeat("x", MaxEntryBytes))} {
		require.ErrorIs(t, Write(t.Context(), h.table, []Entry{bad, gauge("good", "")}), ErrRefused)
	}
	h.holds(gauge("good", ""))

	for i := range 3 * MaxPerMetric {
		h.write(gauge("m", fmt.Sprint(i)))
	}
	require.Len(t, h.read("m"), MaxPerMetric)
	require.Equal(t, 1+MaxPerMetric, h.notes())

	var many []Entry
	help := strings.Repeat("x", MaxEntryBytes-100)
	for i := range MaxTableBytes/MaxEntryBytes + 10 {
		many = append(many, gauge(fmt.Sprint("big", i), help))
	}
	require.ErrorContains(t, Write(t.Context(), h.table, many), "limit of 16 MiB")
	require.Len(t, h.read("big0"), 1)
	require.Empty(t, h.read(many[len(many)-1].Metric))

	h.pass(3 * 24 * time.Hour)
	h.write(gauge("late", help))
	h.holds(gauge("late", help))
}

func TestMetadataMovesWithItsRegion(t *testing.T) {
	cluster := relaytest.New(t, 3)
	lowest := cluster.Servers[0].Table().Regions()[0].ID
	var want []Entry
	for i := range 5 { // so that a server gets the region back
		want = append(want, gauge(fmt.Sprint("m", i), ""))
		require.NoError(t, Write(t.Context(), cluster.Servers[i%2].Table(), want[i:]))
		cluster.Move(lowest, cluster.Servers[(i+1)%3])
		for _, server := range cluster.Servers {
			got, err := Read(t.Context(), server.Table(), "")
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	}
}
