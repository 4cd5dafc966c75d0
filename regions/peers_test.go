package regions

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/bucket/buckettest"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/memstore"
)

// A fixedMap is Peers that are never called, and have no news.
type fixedMap struct {
	Peers
	locations []Location
}

func (m *fixedMap) Locations(uint64) ([]Location, <-chan struct{}) { return m.locations, nil }

func halvesAt(lower, upper string) []Location {
	halves := rowkey.Divide(2)
	return []Location{{Span: halves[0], Address: lower}, {Span: halves[1], Address: upper}}
}

func TestSlowLegDoesNotUseUpThePatienceForAMovingOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		peers := &fixedMap{locations: halvesAt("", "slow")}
		table := &Table{store: &Store{peers: peers}}
		require.NoError(t, table.dispatch(t.Context(), rowkey.Divide(1), func(_ context.Context, legs []leg) (finish []func() error) {
			for _, l := range legs {
				finish = append(finish, func() error {
					if l.address == "" {
						return errMoved
					}
					time.Sleep(2 * patience)
					peers.locations = halvesAt("new", "slow")
					return nil
				})
			}
			return finish
		}))
	})
}

func TestSilentCallIsRepeatedOnlyOnceItCanNoLongerLand(t *testing.T) {
	tries := func(afterwards []Location) (n int) {
		synctest.Test(t, func(t *testing.T) {
			peers := &fixedMap{locations: halvesAt("silent", "silent")}
			table := &Table{store: &Store{peers: peers}}
			_ = table.dispatch(t.Context(), rowkey.Divide(1), func(context.Context, []leg) []func() error {
				if n++; n > 1 {
					return nil
				}
				peers.locations = afterwards
				return []func() error{func() error { return silence{errors.New("no answer")} }}
			})
		})
		return n
	}
	require.Equal(t, 1, tries(halvesAt("other", "silent")))
	require.Equal(t, 2, tries(halvesAt("other", "")))
}

func TestIDsOfOtherServersLeaveRoomForTheIndex(t *testing.T) {
	const memory = 16 << 20
	s, err := Open(Options{Dir: "db", FS: vfs.NewMem(), Manual: true, Bucket: buckettest.New(), Member: true, Memory: memory})
	require.NoError(t, err)
	defer func() { require.NoError(t, s.Close()) }()
	for i := range 8 {
		require.NoError(t, s.CreateTable(strconv.Itoa(i), Schema{}))
	}
	random := rand.New(rand.NewPCG(1, 1))
	for _, table := range s.Tables() {
		for range memory / 10 / cacheEntryBytes {
			series := Series{Key: xxh3.Uint128{Hi: random.Uint64(), Lo: random.Uint64()}}
			table.cache.learn([]Series{series}, []place{{}}, []memstore.Entry{{}})
		}
	}
	require.NoError(t, s.Maintain(t.Context()))
	require.Less(t, s.env.IndexBytes.Load(), int64(memory/4))
	require.Positive(t, s.env.IndexBytes.Load(), "what fits is kept")
}
