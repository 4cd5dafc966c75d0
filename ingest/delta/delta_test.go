package delta

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/cluster/relay/relaytest"
	"github.com/halitedb/halite/ingest/ingesttest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/sample"
)

const origin = int64(1_700_000_000_000)

// between returns a delta for the time between two seconds.
func between(start, end int64, v float64) sample.Sample {
	return sample.Sample{Start: origin + 1000*start, Time: origin + 1000*end, Value: v}
}

type node struct {
	*ingesttest.Node
	t *testing.T
	w *Writer
}

func start(t *testing.T, opts regions.Options) node {
	return node{ingesttest.Start(t, opts), t, NewWriter(1 << 20)}
}

func (n node) try(deltas ...sample.Sample) (regions.Written, error) {
	var b regions.Batch
	for _, d := range deltas {
		b.Add(sample.Samples, ingesttest.Set(n.t, "m"), d)
	}
	return n.w.Write(n.t.Context(), n.Table, &b)
}

func (n node) send(deltas ...sample.Sample) {
	n.t.Helper()
	written, err := n.try(deltas...)
	require.NoError(n.t, err)
	require.NoError(n.t, written.Cause)
	require.Equal(n.t, len(deltas), written.Samples+written.Histograms)
}

func (n node) refuses(d sample.Sample, why string) {
	n.t.Helper()
	written, err := n.try(d)
	require.NoError(n.t, err)
	require.Equal(n.t, 1, written.Refused)
	require.ErrorContains(n.t, written.Cause, why)
}

func (n node) totals() []sample.Sample {
	return ingesttest.Read(n.t, n.Table, sample.Samples)[`{__name__="m"}`]
}

// has requires totals written as second=value.
func (n node) has(want string) {
	n.t.Helper()
	var got []string
	for _, s := range n.totals() {
		got = append(got, fmt.Sprintf("%v=%v", float64(s.Time-origin)/1000, s.Value))
	}
	require.Equal(n.t, want, strings.Join(got, " "))
}

func TestEachRiseHasASampleOnBothSides(t *testing.T) {
	n := start(t, regions.Options{})
	n.send(between(0, 10, 5))
	n.send(between(10, 20, 2), between(900, 910, 1))
	n.send(sample.Sample{Time: origin + 920_000, Value: 1}, sample.Sample{Time: origin + 2_000_000, Value: 1})
	n.has("0=0 10=5 20=7 900=7 910=8 920=9 1999.999=9 2000=10")
}

func TestLateAndResentDeltas(t *testing.T) {
	n := start(t, regions.Options{})
	n.send(between(10, 20, 0.1))
	n.send(between(30, 40, 4))
	n.send(between(20, 30, 2))
	n.send(between(0, 10, 1))
	n.Restart()
	n.send(between(10, 20, 0.1), between(30, 40, 4))
	n.has("0=0 10=1 20=1.1 30=3.1 40=7.1")

	n.refuses(between(20, 30, 3), "differs from one that was counted")
	n.send(between(40, 700, 1))
	n.refuses(between(40, 50, 1), "too late to count")
	n.has("0=0 10=1 20=1.1 30=3.1 40=7.1 700=8.1")

	for i := range int64(MaxLaterTotals + 1) {
		n.send(between(700+i, 701+i, 1))
	}
	n.refuses(between(600, 610, 1), "too late to count")
}

func TestOneMillisecondOfARequestIsOneDelta(t *testing.T) {
	n := start(t, regions.Options{})
	for range 2 {
		n.send(between(0, 10, 1), between(0, 10, 1), between(0, 10, -5))
		n.has("0=0 10=-3")
	}
}

func TestResendAfterAFailedSync(t *testing.T) {
	for _, crashFirst := range []bool{false, true} {
		n := start(t, regions.Options{})
		n.send(between(0, 10, 1))
		n.SyncFails.Store(true)
		_, err := n.try(between(10, 20, 2))
		require.Error(t, err)
		n.SyncFails.Store(false)
		if crashFirst {
			n.Crash()
		}
		require.Eventually(t, func() bool {
			_, err := n.try(between(10, 20, 2))
			return err == nil
		}, time.Minute, time.Millisecond)
		n.Crash()
		n.send(between(20, 30, 4))
		n.has("0=0 10=1 20=3 30=7")
	}
}

func TestADeltaFromTheFutureLeavesNoTrace(t *testing.T) {
	n := start(t, regions.Options{Now: func() time.Time { return time.UnixMilli(origin) }})
	written, err := n.try(between(0, 10, 1), between(90_000, 90_010, 100))
	require.NoError(t, err)
	require.Equal(t, []int{1, 1}, []int{written.Samples, written.Refused})
	require.ErrorContains(t, written.Cause, "ahead")
	n.send(between(10, 20, 2))
	n.has("0=0 10=1 20=3")
}

func TestAClockThatIsAheadShutsNobodyOut(t *testing.T) {
	n, now := start(t, regions.Options{}), (time.Now().UnixMilli()-origin)/1000
	n.send(between(now+3000, now+3010, 1))
	n.send(between(now-10, now, 2))
	n.has(fmt.Sprintf("%v=0 %v=2 %v=2 %v=3", float64(now-10), float64(now), float64(now+3000), float64(now+3010)))
}

func histogramAt(second int64, h histogram.Histogram) sample.Sample {
	s, _ := sample.OfHistogram(nil, origin+1000*second, origin+1000*(second-1), &h)
	return s
}

func oneObservation(schema, index int32, bounds ...float64) histogram.Histogram {
	return histogram.Histogram{
		Schema: schema, CustomValues: bounds, Count: 1, Sum: 2,
		PositiveSpans: []histogram.Span{{Offset: index, Length: 1}}, PositiveBuckets: []int64{1},
	}
}

func (n node) lastHistogram() *histogram.FloatHistogram {
	totals := n.totals()
	var h histogram.FloatHistogram
	require.NoError(n.t, totals[len(totals)-1].FloatHistogram(&h))
	require.NoError(n.t, h.Validate())
	return &h
}

func TestHistograms(t *testing.T) {
	n := start(t, regions.Options{})
	n.send(histogramAt(1, oneObservation(1, 4)))
	n.send(histogramAt(3, oneObservation(0, 3)))
	n.Restart()
	n.send(histogramAt(2, oneObservation(2, 7)), histogramAt(3, oneObservation(0, 3)))
	n.has("0=0 1=2 2=4 3=6")
	require.Equal(t, "{count:3, sum:6, (2,4]:2, (4,8]:1}", n.lastHistogram().String())

	const custom = histogram.CustomBucketsSchema
	n.send(histogramAt(4, oneObservation(custom, 1, 1, 5)), histogramAt(5, oneObservation(custom, 0, 1, 5)))
	require.Equal(t, "{count:2, sum:4, [-Inf,1]:1, (1,5]:1}", n.lastHistogram().String())
	n.send(histogramAt(6, oneObservation(custom, 1, 1, 9)))
	require.Equal(t, "{count:1, sum:2, (1,9]:1}", n.lastHistogram().String())
}

func TestExponentialTotalsStaySmall(t *testing.T) {
	n := start(t, regions.Options{})
	var deltas []sample.Sample
	for i := range int32(1000) {
		deltas = append(deltas, histogramAt(int64(i), oneObservation(8, 5*i)))
	}
	n.send(deltas...)
	h := n.lastHistogram()
	require.Equal(t, 1000.0, h.Count)
	require.Equal(t, int32(3), h.Schema)
	require.LessOrEqual(t, len(h.PositiveBuckets), usualBuckets)
}

// sendInDisorder has several senders deliver each of some rounds of deltas twice,
// in any order, and requires the totals that one orderly sender would leave.
func sendInDisorder(t *testing.T, seed uint64, table func(i int) *regions.Table, disturb func(stage int)) {
	const series, rounds, stages, senders = 30, 24, 4, 4
	rng := rand.New(rand.NewPCG(seed, 0))
	want := map[string][]sample.Sample{}
	var batches []*regions.Batch
	for round := range int64(rounds) {
		first, second := new(regions.Batch), new(regions.Batch)
		for i := range series {
			set, d := ingesttest.Set(t, fmt.Sprintf(`m{i="%d"}`, i)), between(10*round, 10*round+10, float64(rng.IntN(4)))
			first.Add(sample.Samples, set, d)
			second.Add(sample.Samples, set, d)
			totals := want[set.String()]
			if round == 0 {
				totals = []sample.Sample{{Time: origin}}
			}
			want[set.String()] = append(totals, sample.Sample{Time: d.Time, Value: totals[round].Value + d.Value})
		}
		batches = append(batches, first, second)
	}
	rng.Shuffle(len(batches), func(i, j int) { batches[i], batches[j] = batches[j], batches[i] })
	w := NewWriter(2000)
	for stage := range stages {
		var group sync.WaitGroup
		for sender := range senders {
			to, n := table(sender), len(batches)/stages/senders
			group.Go(func() {
				for _, b := range batches[(stage*senders+sender)*n:][:n] {
					if written, err := w.Write(t.Context(), to, b); err != nil || written.Samples != series {
						t.Errorf("wrote %+v: %v", written, err)
					}
				}
			})
		}
		group.Wait()
		disturb(stage)
	}
	require.Equal(t, want, ingesttest.Read(t, table(0), sample.Samples))
}

func TestAnyOrderGivesTheSameTotals(t *testing.T) {
	for seed := range uint64(5) {
		n := start(t, regions.Options{})
		sendInDisorder(t, seed, func(int) *regions.Table { return n.Table }, func(stage int) {
			[]func(){n.Crash, n.Restart}[stage%2]()
		})
	}
}

func TestAnyServerGivesTheSameTotals(t *testing.T) {
	c := relaytest.New(t, 3)
	table := func(i int) *regions.Table { return c.Servers[i%3].Table() }
	sendInDisorder(t, 1, table, func(stage int) {
		// Regions come back to servers that have cached their older totals.
		for i, l := range table(0).Locations() {
			c.Move(l.Region, c.Servers[(i+(stage+1)%2)%3])
		}
	})
}

func TestTotalsAreNotTakenFromBeforeARegionLeft(t *testing.T) {
	c := relaytest.New(t, 2)
	n := node{&ingesttest.Node{Table: c.Servers[0].Table()}, t, NewWriter(1 << 20)}
	for i := range int64(4) {
		c.Move(n.Table.Locations()[0].Region, c.Servers[(i+1)%2])
		n.send(between(10*i, 10*i+10, 1))
	}
	n.has("0=0 10=1 20=2 30=3 40=4")
}

func TestRecentIsBounded(t *testing.T) {
	var r recent[total]
	for i := range uint64(10_000) {
		r.age(100 * (entryBytes + 88))
		r.set(r.at(xxh3.Uint128{Lo: i}), total{time: int64(i), blob: string(slices.Repeat([]byte{0}, 88))})
	}
	require.LessOrEqual(t, r.young.count+r.old.count, 102)
	require.Equal(t, int64(9_960), r.at(xxh3.Uint128{Lo: 9_960}).time)
	require.Zero(t, *r.at(xxh3.Uint128{Lo: 9_000}))
}

var onShare = regions.NewCoprocessor("delta.test", func(_ context.Context, s regions.Share, use *func(regions.Share), _ func(int) error) error {
	(*use)(s)
	return nil
})

func TestAClaimOutlastsTheCache(t *testing.T) {
	var l ledger
	use := func(s regions.Share) {
		claimOf := func(key uint64) *claim {
			return &claim{ledger: &l, accounts: []*account{{key: xxh3.Uint128{Hi: key}, newest: noTotal()}}, released: make(chan struct{})}
		}
		held := claimOf(0)
		require.Nil(t, l.try(held, s))
		for key := range uint64(5) { // each starts a generation, as there is no room
			passing := claimOf(key + 1)
			require.Nil(t, l.try(passing, s))
			passing.release(true)
		}
		require.Same(t, held, l.try(claimOf(0), s))
		held.release(true)
		require.Nil(t, l.try(claimOf(0), s))
	}
	_, err := onShare.Call(t.Context(), ingesttest.Start(t, regions.Options{}).Table, rowkey.AllSalts(), &use)
	require.NoError(t, err)
}

func TestAnOverflowStartsAgain(t *testing.T) {
	n := start(t, regions.Options{})
	n.send(between(0, 10, math.MaxFloat64), between(10, 20, math.MaxFloat64), between(20, 30, 1))
	n.has(fmt.Sprintf("0=0 10=%v 20=+Inf 30=1", math.MaxFloat64))
}
