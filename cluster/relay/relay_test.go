package relay_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/halitedb/halite/cluster/relay"
	"github.com/halitedb/halite/cluster/relay/relaytest"
	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const fleet = 64

func host(i int) labelset.Set {
	return labelset.FromLabels(labels.FromStrings("__name__", "m", "host", strconv.Itoa(i)))
}

// scrape writes the same samples to every series of the fleet.
func scrape(ctx context.Context, table *regions.Table, samples ...sample.Sample) error {
	var batch regions.Batch
	for i := range fleet {
		batch.Add(sample.Samples, host(i), samples...)
	}
	written, err := table.Write(ctx, &batch)
	if want := fleet * len(samples); err == nil && written.Samples != want {
		return fmt.Errorf("%d of %d samples were counted: %w", written.Samples, want, written.Cause)
	}
	return err
}

func read(ctx context.Context, table *regions.Table) (map[string][]sample.Sample, error) {
	all := map[string][]sample.Sample{}
	return all, engine.EachSeries(ctx, table, tsdb.Request{Range: sample.AllTime()}, 1, func(ls labels.Labels, s *tsdb.Series) error {
		for i := range s.Len() {
			all[ls.String()] = append(all[ls.String()], s.At(i))
		}
		return nil
	})
}

func requireEverywhere(t *testing.T, servers []*relaytest.Server, want ...sample.Sample) {
	t.Helper()
	for _, s := range servers {
		all, err := read(t.Context(), s.Table())
		require.NoError(t, err)
		require.Len(t, all, fleet)
		for series, got := range all {
			require.True(t, slices.EqualFunc(want, got, sample.Sample.Equal), "%s: %v", series, got)
		}
	}
}

func TestEveryBitTravels(t *testing.T) {
	c := relaytest.New(t, 3)
	samples := []sample.Sample{
		{Time: -5, Value: math.Copysign(0, -1)},
		{Time: 1, Value: math.Float64frombits(0x7ff0000000000123), Start: -7},
		sample.OfInt(2, math.MaxInt64-1),
	}
	for i, s := range samples { // the first sends labels, and the others ids
		require.NoError(t, scrape(t.Context(), c.Servers[i/2].Table(), s))
	}
	requireEverywhere(t, c.Servers, samples...)
}

func TestNothingFailsOrIsLostWhileRegionsMove(t *testing.T) {
	// With slots, parcels wait for each other.
	for name, slot := range map[string]time.Duration{"at once": -1, "in slots": 25 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			moveUnderLoad(t, relaytest.New(t, 3, func(o *regions.Options) { o.UploadInterval = slot }))
		})
	}
}

func moveUnderLoad(t *testing.T, c *relaytest.Cluster) {
	var next, acknowledged atomic.Int64
	var stop atomic.Bool
	var group errgroup.Group
	for _, s := range c.Servers {
		group.Go(func() (err error) {
			for err == nil && !stop.Load() {
				err = scrape(t.Context(), s.Table(), sample.Sample{Time: next.Add(1), Value: 1})
				acknowledged.Add(1)
			}
			return err
		})
		group.Go(func() error {
			for !stop.Load() {
				least := int(acknowledged.Load())
				all, err := read(t.Context(), s.Table())
				for i := 0; i < fleet && err == nil; i++ {
					if got := len(all[host(i).String()]); got < least {
						err = fmt.Errorf("host %d has %d of %d acknowledged samples", i, got, least)
					}
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	random := rand.New(rand.NewPCG(1, 2))
	for step := range 30 {
		require.NoError(t, scrape(t.Context(), c.Servers[step%3].Table(), sample.Sample{Time: next.Add(1), Value: 1})) // the others may get no turn
		locations := c.Servers[0].Table().Locations()
		if region := locations[random.IntN(len(locations))].Region; step%6 == 5 {
			c.Split(region)
		} else {
			c.Move(region, c.Servers[random.IntN(3)])
		}
	}
	stop.Store(true)
	require.NoError(t, group.Wait())
	var want []sample.Sample
	for i := range next.Load() {
		want = append(want, sample.Sample{Time: i + 1, Value: 1})
	}
	requireEverywhere(t, c.Servers, want...)
}

func TestAPrunedIDIsSentAgainWithItsLabels(t *testing.T) {
	c := relaytest.New(t, 3)
	table := c.Servers[0].Table()
	require.NoError(t, scrape(t.Context(), table, sample.Sample{Time: 1}))
	everything := [][]*labels.Matcher{{labels.MustNewMatcher(labels.MatchEqual, "__name__", "m")}}
	require.NoError(t, table.Delete(t.Context(), everything, sample.AllTime()))
	for _, s := range c.Servers {
		require.NoError(t, s.Store.Compact(t.Context()))
	}
	c.Move(table.Locations()[1].Region, c.Servers[2]) // to a server that has pruned nothing itself
	require.NoError(t, scrape(t.Context(), table, sample.Sample{Time: 2}))
	requireEverywhere(t, c.Servers, sample.Sample{Time: 2})
}

func TestADeadServerMeansAnErrorUntilItsRegionsMove(t *testing.T) {
	t.Parallel()
	c := relaytest.New(t, 3)
	first, second := sample.Sample{Time: 1}, sample.Sample{Time: 2}
	table := c.Servers[0].Table()
	require.NoError(t, scrape(t.Context(), table, first))
	c.Servers[1].Kill()

	var group sync.WaitGroup
	var readErr, writeErr error
	group.Go(func() { _, readErr = read(t.Context(), table) })
	group.Go(func() { writeErr = scrape(t.Context(), table, second) })
	group.Wait()
	require.ErrorContains(t, readErr, "cannot be reached")
	require.ErrorIs(t, writeErr, regions.ErrUnavailable)

	group.Go(func() { writeErr = scrape(t.Context(), table, second) })
	c.Move(table.Locations()[1].Region, c.Servers[2])
	group.Wait()
	require.NoError(t, writeErr)
	requireEverywhere(t, []*relaytest.Server{c.Servers[0], c.Servers[2]}, first, second)
}

var errPicky = errors.New("picky")

var echo = regions.NewCoprocessor("echo", func(_ context.Context, s regions.Share, text *string, emit func(string) error) error {
	for _, span := range s.Spans() {
		if *text == "" && span.First == 0x4000 {
			return fmt.Errorf("no text: %w", errPicky)
		}
		if err := emit(*text + span.String()); err != nil {
			return err
		}
	}
	return nil
})

func TestCoprocessorsCoverEachSaltOnce(t *testing.T) {
	table := relaytest.New(t, 3).Servers[2].Table()
	text := strings.Repeat("x", 5<<20) // over gRPC's limit on a message
	answers, err := echo.Call(t.Context(), table, rowkey.AllSalts(), &text)
	require.NoError(t, err)
	want := []string{text + "0000-3fff", text + "4000-7fff", text + "8000-bfff", text + "c000-ffff"}
	require.True(t, slices.Equal(want, slices.Sorted(slices.Values(answers))))

	text = "at "
	answers, err = echo.Call(t.Context(), table, rowkey.Salt(7).Span(), &text)
	require.NoError(t, err)
	require.Equal(t, []string{"at 0007-0007"}, answers)

	_, err = echo.Call(t.Context(), table, rowkey.AllSalts(), new(string))
	require.ErrorIs(t, err, errPicky)
	require.EqualError(t, err, "no text: picky")
}

func TestStreamsFollowTheirRegions(t *testing.T) {
	c := relaytest.New(t, 3)
	table, text := c.Servers[0].Table(), "at "
	streams, err := echo.Streams(t.Context(), table, rowkey.AllSalts(), &text)
	require.NoError(t, err)
	c.Move(table.Locations()[0].Region, c.Servers[1])
	var answers []string
	for _, stream := range streams {
		for answer, err := range stream {
			require.NoError(t, err)
			answers = append(answers, answer)
		}
	}
	require.ElementsMatch(t, []string{"at 0000-3fff", "at 4000-7fff", "at 8000-bfff", "at c000-ffff"}, answers)
}

func TestChangesElsewhereAreHeardOf(t *testing.T) {
	c := relaytest.New(t, 5) // the last has no region
	writer, reader := c.Servers[0].Table(), c.Servers[4].Table()
	changedBy := func(change func()) int64 {
		require.NoError(t, reader.Refresh(t.Context()))
		version := reader.Version()
		change()
		require.NoError(t, reader.Refresh(t.Context()))
		return reader.OldestChangeSince(version)
	}
	require.EqualValues(t, math.MaxInt64, changedBy(func() {}))
	require.EqualValues(t, 50_000, changedBy(func() { require.NoError(t, scrape(t.Context(), writer, sample.Sample{Time: 50_000})) }))
	require.LessOrEqual(t, changedBy(func() {
		require.NoError(t, scrape(t.Context(), writer, sample.Sample{Time: 7}))
		for _, l := range writer.Locations() {
			c.Move(l.Region, c.Servers[4])
		}
	}), int64(7))
}

// Requests and replies end on, just before and just after the edge of a chunk, on lines that are reused.
func TestCallsOfEverySizeFollowEachOther(t *testing.T) {
	table := relaytest.New(t, 2).Servers[0].Table()
	for size := 31_850; size < 32_050; size++ {
		question := strings.Repeat("x", size)
		answers, err := mirror.Call(t.Context(), table, rowkey.AllSalts(), &question)
		require.NoError(t, err)
		require.Equal(t, []string{question, question}, answers)

		// A reply that is left unread must not reach the next call.
		question += question
		require.ErrorIs(t, mirror.Each(t.Context(), table, rowkey.AllSalts(), &question, func(string) error { return context.Canceled }), context.Canceled)
	}
}

var mirror = regions.NewCoprocessor("mirror", func(_ context.Context, _ regions.Share, question *string, emit func(string) error) error {
	return emit(*question)
})

func TestAnAddressThatHasLeftIsForgotten(t *testing.T) {
	servers := relaytest.New(t, 2).Servers
	r := relay.New(nil, grpc.WithTransportCredentials(insecure.NewCredentials()))
	defer func() { require.NoError(t, r.Close()) }()
	connect := func(s *relaytest.Server) *grpc.ClientConn {
		conn, err := r.Connect(s.Address)
		require.NoError(t, err)
		return conn
	}
	kept, left := connect(servers[0]), connect(servers[1])
	r.Retain(map[string]bool{servers[0].Address: true})
	require.Equal(t, connectivity.Shutdown, left.GetState())
	require.Same(t, kept, connect(servers[0]))
	require.NotSame(t, left, connect(servers[1]), "it may come back")
}
