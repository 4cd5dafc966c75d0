package regions_test

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	minute = int64(60_000)
	hour   = 60 * minute
	day    = 24 * hour
	// noon is when tests start.
	noon = 20_000*day + 12*hour
)

// A testStore is a store on a simulated disk and clock.
type testStore struct {
	*regions.Store
	t    testing.TB
	opts regions.Options
	now  atomic.Int64
}

func openStore(t testing.TB, opts regions.Options) *testStore {
	s := &testStore{t: t, opts: opts}
	s.now.Store(noon)
	s.opts.Dir, s.opts.Now = "db", func() time.Time { return time.UnixMilli(s.now.Load()) }
	if opts.FS == nil {
		s.opts.FS = vfs.NewMem()
	}
	s.open()
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func openManual(t testing.TB, opts regions.Options) *testStore {
	opts.Manual = true
	return openStore(t, opts)
}

func (s *testStore) open() {
	var err error
	s.Store, err = regions.Open(s.opts)
	require.NoError(s.t, err)
}

func (s *testStore) restart() {
	require.NoError(s.t, s.Close())
	s.open()
}

// crash cuts the power to a store on mem, and recovers.
func (s *testStore) crash(mem *vfs.MemFS) {
	s.opts.FS = mem.CrashClone(vfs.CrashCloneCfg{})
	_ = s.Close()
	s.open()
}

func (s *testStore) table() *regions.Table {
	table, err := s.Table(regions.DefaultTable)
	require.NoError(s.t, err)
	return table
}

func (s *testStore) alter(alter func(*regions.Schema)) {
	require.NoError(s.t, s.AlterTable(regions.DefaultTable, alter))
}

func (s *testStore) flush()   { require.NoError(s.t, s.Flush(s.t.Context())) }
func (s *testStore) compact() { require.NoError(s.t, s.Compact(s.t.Context())) }

// pass lets time go by, with background work at least once a day.
func (s *testStore) pass(millis int64) {
	for ; millis > 0; millis -= day {
		s.now.Add(min(millis, day))
		require.NoError(s.t, s.Maintain(s.t.Context()))
	}
}

// inEveryState checks data in memory, after a flush, after a major compaction and after a restart.
func (s *testStore) inEveryState(check func()) {
	for _, step := range []func(){func() {}, s.flush, s.compact, s.restart} {
		step()
		check()
	}
}

// contents maps the text of each series to its samples.
type contents map[string][]sample.Sample

func (c contents) batch(family sample.Family) *regions.Batch {
	b := new(regions.Batch)
	for _, series := range slices.Sorted(maps.Keys(c)) {
		b.Add(family, setOf(series), c[series]...)
	}
	return b
}

func (s *testStore) tryWrite(c contents) (regions.Written, error) {
	return s.table().Write(s.t.Context(), c.batch(sample.Samples))
}

func (s *testStore) write(c contents) {
	written, err := s.tryWrite(c)
	require.NoError(s.t, err)
	require.NoError(s.t, written.Cause)
}

// scan returns the current and the overwritten samples of a request.
func scan(t testing.TB, table *regions.Table, req tsdb.Request) (current, overwritten contents, stats tsdb.ScanStats, err error) {
	selections, err := table.Select(t.Context(), req)
	current, overwritten = contents{}, contents{}
	for _, selection := range selections {
		for part := 0; part < selection.Parts() && err == nil; part++ {
			var before []int64
			err = selection.Scan(t.Context(), part, func(s *tsdb.Series) error {
				checkHints(t, s, before)
				before = slices.Clone(s.Times)
				name := textOf(selection.Index().Labels(s.ID))
				if current[name] != nil {
					t.Errorf("%s was visited twice", name)
				}
				if current[name] = samplesOf(&s.Column); s.Overwritten.Len() > 0 {
					overwritten[name] = samplesOf(&s.Overwritten)
				}
				return nil
			})
		}
		stats.Add(selection.Stats())
		selection.Close()
	}
	return current, overwritten, stats, err
}

func checkHints(t testing.TB, s *tsdb.Series, timesBefore []int64) {
	if s.SameTimes && !slices.Equal(s.Times, timesBefore) {
		t.Errorf("SameTimes, but %v follows %v", s.Times, timesBefore)
	}
	for i, v := range s.Values {
		before := s.Values[max(0, i-1)]
		if s.Constant && !(sample.Sample{Value: v}).Equal(sample.Sample{Value: before}) || s.Rising && !(v >= before) {
			t.Errorf("Constant=%v Rising=%v, but the values are %v", s.Constant, s.Rising, s.Values)
			return
		}
	}
}

func (s *testStore) readRange(selector string, within sample.Range) contents {
	current, _, _, err := scan(s.t, s.table(), tsdb.Request{Matchers: matchersOf(selector), Range: within})
	require.NoError(s.t, err)
	return current
}

func (s *testStore) read(selector string) contents { return s.readRange(selector, sample.AllTime()) }

func present(t testing.TB, table *regions.Table, selector string, within sample.Range) (series []string, err error) {
	sets, err := table.Whole().Present(t.Context(), [][]*labels.Matcher{matchersOf(selector)}, within)
	for _, set := range sets {
		for _, id := range set.IDs.ToArray() {
			series = append(series, textOf(set.Index.Labels(id)))
		}
	}
	slices.Sort(series)
	return series, err
}

func (s *testStore) present(selector string, within sample.Range) []string {
	series, err := present(s.t, s.table(), selector, within)
	require.NoError(s.t, err)
	return series
}

func (s *testStore) delete(selector string, within sample.Range) {
	require.NoError(s.t, s.table().Delete(s.t.Context(), [][]*labels.Matcher{matchersOf(selector)}, within))
}

// runFiles returns the paths of all runs, dictionaries included.
func (s *testStore) runFiles() []string {
	names, err := s.opts.FS.List("db/runs")
	require.NoError(s.t, err)
	for i := range names {
		names[i] = "db/runs/" + names[i]
	}
	return names
}

const everything = `{__name__=~".+"}`

var promQL = parser.NewParser(parser.Options{})

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func matchersOf(selector string) []*labels.Matcher { return must(promQL.ParseMetricSelector(selector)) }

func setOf(series string) labelset.Set { return labelset.FromLabels(must(promQL.ParseMetric(series))) }

// textOf writes labels as tests do: m{a="1",b="2"}.
func textOf(ls labels.Labels) string {
	rest := labels.NewBuilder(ls).Del("__name__").Labels()
	if rest.IsEmpty() {
		return ls.Get("__name__")
	}
	return ls.Get("__name__") + strings.ReplaceAll(rest.String(), ", ", ",")
}

func samplesOf(c *sample.Column) []sample.Sample {
	samples := make([]sample.Sample, c.Len())
	for i := range samples {
		samples[i] = c.At(i)
	}
	return samples
}

func at(t int64, v float64) sample.Sample { return sample.Sample{Time: t, Value: v} }

// every returns samples at an interval, from a time up to another.
func every(interval, from, to int64, value func(i int) float64) (samples []sample.Sample) {
	for t := from; t < to; t += interval {
		samples = append(samples, at(t, value(len(samples))))
	}
	return samples
}

func rising(i int) float64 { return float64(i) }

// requireSame compares by bits.
func requireSame(t testing.TB, want, got contents) {
	t.Helper()
	require.Equal(t, slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got)))
	for series, samples := range want {
		if !slices.EqualFunc(samples, got[series], sample.Sample.Equal) {
			require.Failf(t, "samples differ", "%s:\nwant %.20v\ngot  %.20v", series, samples[:min(len(samples), 50)], got[series][:min(len(got[series]), 50)])
		}
	}
}
