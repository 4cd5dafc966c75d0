package regions_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/cluster/relay/relaytest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/sample"
)

// numbered returns n series, made from a format and the numbers from first on, with a sample each.
func numbered(format string, first, n int, at int64) contents {
	c := contents{}
	for i := range n {
		c[fmt.Sprintf(format, first+i)] = []sample.Sample{{Time: at, Value: 1}}
	}
	return c
}

func (s *testStore) limit(l regions.Limits) {
	s.alter(func(schema *regions.Schema) { schema.Limits = l })
}

// offer writes what may be refused in part.
func offer(t *testing.T, table *regions.Table, c contents) regions.Written {
	written, err := table.Write(t.Context(), c.batch(sample.Samples))
	require.NoError(t, err)
	return written
}

func TestActiveSeriesLimit(t *testing.T) {
	const known, exploding = `big{id="%d"}`, `requests{job="api",user="%d"}`
	s := openManual(t, regions.Options{})
	s.limit(regions.Limits{ActiveSeries: 100})
	s.write(numbered(known, 0, 98, noon))
	require.Equal(t, 2, offer(t, s.table(), numbered(exploding, 0, 5, noon)).Samples)

	s.inEveryState(func() {
		s.now.Add(minute)
		c := numbered(exploding, 10, 20, noon)
		c[`stray{id="1"}`] = c[`requests{job="api",user="10"}`]
		written := offer(t, s.table(), c)
		require.Equal(t, 21, written.Refused)
		require.ErrorContains(t, written.Cause, `table default is at its limit of 100 active series`)
		require.ErrorContains(t, written.Cause, `most new series is "requests", and its label with the most values is "user"`)
		require.EqualValues(t, 100, s.table().Consumption().ActiveSeries)
		s.write(numbered(known, 0, 98, s.now.Load()))
	})

	own := contents{`__halite_note__`: {{Time: noon, Kind: sample.Bytes, Blob: []byte("x")}}}
	require.Zero(t, must(s.table().Write(t.Context(), own.batch(sample.Notes))).Refused)

	s.delete(`requests`, sample.AllTime())
	s.now.Add(minute)
	require.Equal(t, 2, offer(t, s.table(), numbered(exploding, 100, 5, noon)).Samples, "a delete makes room")

	s.pass(80 * minute)
	require.Zero(t, s.table().Consumption().ActiveSeries)
	require.Equal(t, 100, offer(t, s.table(), numbered(exploding, 200, 500, s.now.Load())).Samples, "so do series that have ended")

	s.limit(regions.Limits{})
	s.write(numbered(exploding, 200, 500, s.now.Load()))
}

func TestConcurrentWritersDoNotPassTheSeriesLimit(t *testing.T) {
	s := openManual(t, regions.Options{})
	s.limit(regions.Limits{ActiveSeries: 500})
	var writers sync.WaitGroup
	for w := range 8 {
		writers.Go(func() {
			for i := range 10 {
				s.now.Add(3000) // so that some write counts again
				_, _ = s.tryWrite(numbered(`m{id="%d"}`, 1000*w+20*i, 20, noon))
			}
		})
	}
	writers.Wait()
	require.LessOrEqual(t, len(s.read("m")), 500)
	s.now.Add(minute)
	offer(t, s.table(), numbered(`m{id="%d"}`, 10_000, 500, noon))
	require.Len(t, s.read("m"), 500)
}

func TestOneSeriesAtATimeNamesItsLabel(t *testing.T) {
	s := openManual(t, regions.Options{})
	s.limit(regions.Limits{ActiveSeries: 3})
	s.write(numbered(`m{a="x",trace="%d",z="y"}`, 0, 3, noon))
	require.ErrorContains(t, offer(t, s.table(), numbered(`m{a="x",trace="%d",z="y"}`, 3, 1, noon)).Cause, `most values is "trace"`)
	require.ErrorContains(t, offer(t, s.table(), numbered(`m_%d`, 0, 200, noon)).Cause, `of many metrics, such as "m`)
}

func TestNewSeriesPerMinute(t *testing.T) {
	s := openManual(t, regions.Options{})
	s.limit(regions.Limits{NewSeriesPerMinute: 60})
	c := numbered(`m{id="%d"}`, 0, 100, noon)
	written := offer(t, s.table(), c)
	require.Equal(t, 60, written.Samples)
	require.ErrorContains(t, written.Cause, `limit of 60 new series a minute; the metric with the most new series is "m"`)
	s.now.Add(minute / 2)
	require.Equal(t, 90, offer(t, s.table(), c).Samples)
	require.Equal(t, regions.Consumption{ActiveSeries: 90, RecentSeries: 90, RecentSamples: 150, Series: 90, Samples: 150, Refused: 50}, s.table().Consumption())
	s.now.Add(minute / 2)
	require.EqualValues(t, 30, s.table().Consumption().RecentSeries)
}

func TestSamplesPerSecond(t *testing.T) {
	s := openManual(t, regions.Options{})
	s.limit(regions.Limits{SamplesPerSecond: 10})
	c, stored := numbered(`m{id="%d"}`, 0, 50, noon), 0
	for range 600 {
		for s.table().Throttled(t.Context()) == nil {
			stored += offer(t, s.table(), c).Samples
		}
		s.now.Add(1000)
	}
	require.InDelta(t, 10*(600+60), stored, 50, "the rate, and a minute's burst")

	s.write(numbered(`m{id="%d"}`, 0, 5000, noon)) // no request is too large ever to pass
	err := s.table().Throttled(t.Context())
	require.ErrorIs(t, err, regions.ErrUnavailable)
	require.ErrorContains(t, err, "limit of 10 samples a second")
	s.limit(regions.Limits{SamplesPerSecond: 10_000})
	require.NoError(t, s.table().Throttled(t.Context()))
}

func TestLoweringARateLeavesNoDebt(t *testing.T) {
	s := openManual(t, regions.Options{})
	s.limit(regions.Limits{SamplesPerSecond: 100, NewSeriesPerMinute: 6000})
	s.write(numbered(`m{id="%d"}`, 0, 6000, noon))
	s.limit(regions.Limits{SamplesPerSecond: 1, NewSeriesPerMinute: 60})
	s.now.Add(10_000)
	require.Equal(t, 10, offer(t, s.table(), numbered(`m{id="%d"}`, 6000, 20, noon)).Samples)
	s.now.Add(1000)
	require.NoError(t, s.table().Throttled(t.Context()))
}

func TestLimitsInACluster(t *testing.T) {
	now := time.Now()
	c := relaytest.New(t, 5, func(o *regions.Options) { o.Now = func() time.Time { return now } })
	entry := c.Servers[4] // which has none of the four regions
	require.NoError(t, entry.Store.AlterTable(regions.DefaultTable, func(s *regions.Schema) {
		s.Limits = regions.Limits{ActiveSeries: 400, SamplesPerSecond: 10}
	}))
	c.Deal()
	all := numbered(`m{user="%d"}`, 0, 1000, now.UnixMilli())
	written := offer(t, entry.Table(), all)
	require.Equal(t, 400, written.Samples)
	require.ErrorContains(t, written.Cause, `most values is "user"`)
	require.NoError(t, entry.Table().Throttled(t.Context()))

	c.Move(entry.Table().Locations()[0].Region, c.Servers[1])
	require.Equal(t, 400, offer(t, entry.Table(), all).Samples, "the count moves with a region")
	require.ErrorIs(t, entry.Table().Throttled(t.Context()), regions.ErrUnavailable)
}

func TestOneTableCannotFillTheIndex(t *testing.T) {
	s := openManual(t, regions.Options{Memory: 16 << 20})
	require.NoError(t, s.CreateTable("quiet", regions.Schema{PreSplit: 1}))
	var cause error
	for i := 0; cause == nil; i += 100 {
		cause = offer(t, s.table(), numbered(`m{id="%d`+strings.Repeat("x", 2000)+`"}`, i, 100, noon)).Cause
	}
	require.ErrorContains(t, cause, `the rest is kept for smaller tables`)
	require.ErrorContains(t, cause, `most values is "id"`)
	require.Equal(t, 1000, offer(t, must(s.Table("quiet")), numbered(`m{id="%d"}`, 0, 1000, noon)).Samples)
}

func TestStrayTimesMakeFewFiles(t *testing.T) {
	s := openManual(t, regions.Options{PreSplit: 1})
	rng := rand.New(rand.NewPCG(1, 1))
	var ancient, far []sample.Sample
	for i := range int64(3000) {
		ancient = append(ancient, sample.Sample{Time: -1 - i*33*day})
		far = append(far, sample.Sample{Time: math.MinInt64 + rng.Int64N(math.MaxInt64/2)})
	}
	s.write(contents{"ancient": ancient})
	written := offer(t, s.table(), contents{"far": far})
	require.Equal(t, regions.MaxFarDays, written.Samples)
	require.ErrorContains(t, written.Cause, "limit of 256 different days before 1678")
	s.write(contents{"far": far[:regions.MaxFarDays]})
	s.inEveryState(func() {
		require.Less(t, s.Status().Runs, regions.MaxFarDays+100)
		require.Len(t, s.read("ancient")["ancient"], len(ancient))
	})
}

func TestSchemaLimits(t *testing.T) {
	s := openManual(t, regions.Options{})
	rule := func(selector string) regions.Schema {
		return regions.Schema{Rules: []regions.RetentionRule{{Selector: selector, Retention: 1 << 50}}}
	}
	for want, schema := range map[string]regions.Schema{
		"cannot be negative":  {Limits: regions.Limits{SamplesPerSecond: -1}},
		"minimum of 1 MiB":    {Limits: regions.Limits{QueryMemoryBytes: 64}},
		"limit of 4096 bytes": rule(`{a="` + strings.Repeat("x", 4096) + `"}`),
		"limit of 10000":      rule(`{a=~"` + strings.Repeat("[ab]{1000}", 11) + `"}`),
	} {
		require.ErrorContains(t, s.CreateTable("t", schema), want)
	}
	require.NoError(t, s.CreateTable("t", rule(`{a=~"`+strings.Repeat("[ab]{1000}", 9)+`"}`)))
}

func TestTenThousandTables(t *testing.T) {
	s := openManual(t, regions.Options{})
	require.NoError(t, s.AddTables(10_000-2))
	s.restart()
	require.NoError(t, s.CreateTable("last", regions.Schema{}))
	require.Equal(t, 1, offer(t, must(s.Table("last")), numbered(`m{id="%d"}`, 0, 1, noon)).Samples)
	for i := range 100 {
		require.ErrorContains(t, s.CreateTable(fmt.Sprint("over", i), regions.Schema{}), "limit of 10000 tables")
	}
	require.NoError(t, s.DropTable("last"))
	require.NoError(t, s.CreateTable("over", regions.Schema{}))
}

func TestSplitsEndAtASingleSalt(t *testing.T) {
	s := openManual(t, regions.Options{PreSplit: 1})
	splitFirst := func() error { return s.table().Split(t.Context(), s.table().Regions()[0].ID) }
	for range 16 {
		require.NoError(t, splitFirst())
	}
	require.ErrorContains(t, splitFirst(), "single salt")
}
