package regions

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/bucket/buckettest"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/wal"
)

const (
	testSlot = 56 * time.Millisecond
	putTakes = 5 * time.Millisecond
)

// A pair is two servers with half of the default table each. It is the Peers of the near one.
type pair struct {
	near, far *Table
	calls     atomic.Int64
}

// withPair runs a test on a simulated clock.
func withPair(t *testing.T, test func(*testing.T, *pair)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(testSlot - time.Duration(time.Now().UnixNano())%testSlot)
		b, p := buckettest.New(), new(pair)
		for i, table := range []**Table{&p.near, &p.far} {
			link := b.Client()
			link.Inject(func(op buckettest.Op) (f buckettest.Fault) {
				if strings.HasPrefix(op.Name, wal.Folder) {
					f.Delay = putTakes
				}
				return f
			})
			s, err := Open(Options{Dir: "db", FS: vfs.NewMem(), Manual: true, Bucket: link, Member: true, PreSplit: 2})
			require.NoError(t, err)
			defer func() { require.NoError(t, s.Close()) }()
			catalog, _ := s.Catalog()
			require.NoError(t, s.OpenRegion(t.Context(), catalog.Tables[0].Regions[i], nil))
			s.SetPeers(p)
			*table = s.Tables()[0]
		}
		test(t, p)
	})
}

func (*pair) Serving() error { return nil }

func (*pair) Locations(uint64) ([]Location, <-chan struct{}) {
	locations := halvesAt("near", "far")
	locations[0].Local = true
	return locations, nil
}

func (p *pair) Send(ctx context.Context, _ string, request []byte) (io.Reader, error) {
	p.calls.Add(1)
	reply := new(bytes.Buffer)
	return reply, p.far.store.Answer(ctx, request, func(ctx context.Context, _, _ string) (context.Context, func(error) error, error) {
		return ctx, func(err error) error { return err }, nil
	}, reply)
}

func seriesNamed(metric string, n int) labelset.Set {
	return labelset.FromLabels(labels.FromStrings("__name__", metric, "n", fmt.Sprint(n)))
}

func seriesIn(span rowkey.Span) labelset.Set {
	for n := 0; ; n++ {
		if set := seriesNamed("m", n); span.Contains(set.Salt()) {
			return set
		}
	}
}

// write gives both servers some series of a metric, and returns how long that took.
func (p *pair) write(ctx context.Context, metric string) (time.Duration, error) {
	const series = 32
	var batch Batch
	for n := range series {
		batch.Add(sample.Samples, seriesNamed(metric, n), sample.Sample{Time: time.Now().UnixMilli(), Value: 1})
	}
	began := time.Now()
	written, err := p.near.Write(ctx, &batch)
	if err == nil && written.Samples != series {
		err = fmt.Errorf("%d samples were counted: %w", written.Samples, written.Cause)
	}
	return time.Since(began), err
}

// makeBusy returns early in a slot that both servers have used.
func (p *pair) makeBusy(t *testing.T) {
	for range 2 {
		_, err := p.write(t.Context(), "first")
		require.NoError(t, err)
	}
	p.calls.Store(0)
}

var countSeries = NewCoprocessor("count series", func(ctx context.Context, s Share, metric *string, emit func(int) error) error {
	selections, err := s.Select(ctx, tsdb.Request{Matchers: tsdb.Matchers{labels.MustNewMatcher(labels.MatchEqual, "__name__", *metric)}, Range: sample.AllTime()})
	for _, selection := range selections {
		defer selection.Close()
		if err == nil {
			err = emit(selection.Len())
		}
	}
	return err
})

func (p *pair) count(t *testing.T, metric string) (series int, took time.Duration) {
	began := time.Now()
	require.NoError(t, countSeries.Each(t.Context(), p.near, rowkey.AllSalts(), &metric, func(n int) error {
		series += n
		return nil
	}))
	return series, time.Since(began)
}

func TestConcurrentWritesShareACallAndWaitNoLonger(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		took, err := p.write(t.Context(), "idle")
		require.NoError(t, err)
		require.Equal(t, putTakes, took, "an idle server holds nothing back")

		p.makeBusy(t)
		acknowledged := time.Now().Add(testSlot)
		var writers sync.WaitGroup
		for i := range 20 {
			writers.Go(func() {
				time.Sleep(rand.N(testSlot - putTakes - convoyLead))
				if _, err := p.write(t.Context(), fmt.Sprint("m", i)); err != nil || !time.Now().Equal(acknowledged) {
					t.Errorf("a write ended %s after the next upload: %v", time.Since(acknowledged), err)
				}
			})
		}
		writers.Wait()
		require.EqualValues(t, 1, p.calls.Load())
		for i := range 20 {
			series, _ := p.count(t, fmt.Sprint("m", i))
			require.Equal(t, 32, series)
		}
	})
}

func TestAWriteForAnIdleServerAloneIsNotHeldBack(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		for _, span := range rowkey.Divide(2) { // the first makes the near server busy
			var batch Batch
			batch.Add(sample.Samples, seriesIn(span), sample.Sample{Time: time.Now().UnixMilli()})
			began := time.Now()
			_, err := p.near.Write(t.Context(), &batch)
			require.NoError(t, err)
			require.Equal(t, putTakes, time.Since(began))
		}
		require.NotZero(t, p.near.store.nextDeparture())
	})
}

func TestAWriteThatGivesUpTakesNoOtherWithIt(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		p.makeBusy(t)
		impatient, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		var writer sync.WaitGroup
		defer writer.Wait()
		writer.Go(func() { _, _ = p.write(impatient, "impatient") }) // it may or may not be stored
		synctest.Wait()
		_, err := p.write(t.Context(), "patient")
		require.NoError(t, err)
		require.EqualValues(t, 1, p.calls.Load())
	})
}

func TestEachParcelHasItsOwnOutcome(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		far := leg{spans: rowkey.Divide(2)[1:], address: "far"}
		board := func(to rowkey.Span) func() ([]byte, error) {
			set := seriesIn(to)
			var batch Batch
			batch.Add(sample.Samples, set, sample.Sample{Time: time.Now().UnixMilli()})
			w := writeScratch{batch: &batch, places: []place{{salt: set.Salt()}}, sets: set, setEnds: []int32{int32(len(set))}}
			one := parcel{entries: []awayEntry{{Entry: memstore.Entry{ID: tsdb.UnknownID, To: 1}}}}
			return p.near.board(t.Context(), far, one.appendTo(nil, &w, true), time.Now().Add(time.Second))
		}
		misdirected, sound := board(rowkey.Divide(2)[0]), board(far.spans[0])
		_, err := misdirected()
		require.ErrorIs(t, err, errMoved)
		_, err = sound()
		require.NoError(t, err)
		require.EqualValues(t, 1, p.calls.Load())
		series, _ := p.count(t, "m")
		require.Equal(t, 1, series)
	})
}

func TestAReadWaitsOnlyForWritesToItsOwnSeries(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		_, err := p.write(t.Context(), "quiet")
		require.NoError(t, err)
		for _, state := range []string{"new", "known"} {
			p.makeBusy(t)
			written := make(chan error)
			go func() {
				_, err := p.write(t.Context(), "pending")
				written <- err
			}()
			time.Sleep(testSlot - putTakes - convoyLead*3/2)
			_, took := p.count(t, "pending")
			require.Zero(t, took, "no server shows it before the convoys leave")
			time.Sleep(convoyLead) // both show it, and neither has uploaded it
			series, took := p.count(t, "quiet")
			require.Equal(t, 32, series)
			require.Zero(t, took, state)
			series, took = p.count(t, "pending")
			require.Equal(t, 32, series)
			require.Equal(t, convoyLead/2+putTakes, took, state)
			require.NoError(t, <-written)
		}
	})
}
