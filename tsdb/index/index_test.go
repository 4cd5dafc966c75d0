package index

import (
	"fmt"
	"math"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/labelset"
)

func TestLargerIDSupersedes(t *testing.T) {
	x, set := New(), setOf("a", "1")
	for _, id := range []uint32{5, 9, 7, 5} {
		x.Insert(id, set)
	}
	requireHolds(t, reference{9: set.Labels()}, x)
	require.Equal(t, `{a="1"}`, x.Labels(5).String(), "a query that selected it earlier still needs its labels")
	require.True(t, x.Labels(6).IsEmpty())
}

func TestReusedIDPanics(t *testing.T) {
	x := New()
	x.Insert(1, setOf("a", "1"))
	require.PanicsWithError(t, `series id 1 names both {a="1"} and {a="2"}`, func() { x.Insert(1, setOf("a", "2")) })
	requireHolds(t, reference{1: labels.FromStrings("a", "1")}, x)
}

func TestExtremeSeries(t *testing.T) {
	var many []string
	for i := range 256 {
		many = append(many, fmt.Sprint("name", i), "value")
	}
	ref := reference{
		math.MaxUint32:     labels.FromStrings("a", "1"),
		math.MaxUint32 - 1: labels.FromStrings("a", "1", "b", strings.Repeat("x", 250<<10)),
		0:                  labels.FromStrings("a", "1", strings.Repeat("n", 70<<10), "1"),
		1:                  labels.EmptyLabels(),
		2:                  labels.FromStrings(many...),
	}
	x := New()
	for _, id := range []uint32{math.MaxUint32 - 1, math.MaxUint32, 0, 1, 2} {
		x.Insert(id, labelset.FromLabels(ref[id]))
	}
	requireHolds(t, ref, x)
	requireHolds(t, ref, load(t, encode(t, x, x.All())))
	for _, kind := range []labels.MatchType{labels.MatchEqual, labels.MatchNotEqual} {
		matchers := []*labels.Matcher{labels.MustNewMatcher(kind, "a", "1")}
		require.Equal(t, ref.matching(matchers).ids(), x.Select(matchers).ToArray())
	}
}

func TestTableComparesKeys(t *testing.T) {
	const sameHash = 0xffffffff_00000000
	var tb table
	for n := range uint32(100) {
		tb.add(sameHash, n)
	}
	for n := range uint32(100) {
		require.Equal(t, n, *tb.find(sameHash, func(candidate uint32) bool { return candidate == n }))
	}
	require.Nil(t, tb.find(sameHash, func(uint32) bool { return false }))
}

func TestPairNumbersPast24Bits(t *testing.T) {
	x, ref := New(), reference{}
	x.lastPair = 1<<24 - 50
	for id := range uint32(100) {
		ref[id] = labels.FromStrings("id", fmt.Sprint(id))
		x.Insert(id, labelset.FromLabels(ref[id]))
	}
	requireHolds(t, ref, x)
	requireHolds(t, ref, load(t, encode(t, x, x.All())))
}

func TestBucketsSortAsNumbers(t *testing.T) {
	x, bounds := New(), []string{"+Inf", "10", "0.5", "2", "-1", "1e3"}
	for id, le := range bounds {
		x.Insert(uint32(id), setOf("le", le))
	}
	ids, starts := x.All().ToArray(), make([]bool, len(bounds))
	x.SortForTiles(ids, starts)
	require.Equal(t, []uint32{4, 2, 3, 1, 5, 0}, ids)
	require.Equal(t, []bool{true, false, false, false, false, false}, starts)
}

func TestProjectionKnowsLaterNames(t *testing.T) {
	x := New()
	by, without := x.Project([]string{"late"}, false), x.Project([]string{"late"}, true)
	x.Insert(0, setOf("a", "1", "late", "2"))
	require.Equal(t, `{late="2"}`, by.Labels(0).String())
	require.Equal(t, `{a="1"}`, without.Labels(0).String())
}

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties pools.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestSizeIsTheMemoryHeld(t *testing.T) {
	const series = 50_000
	for name, values := range map[string]int{"repeated values": 300, "unique values": series} {
		before, x := heapBytes(), New()
		for i := range series {
			x.Insert(uint32(i), setOf("__name__", "m"+strconv.Itoa(i%499), "pod", "pod-"+strconv.Itoa(i%values)))
		}
		require.InEpsilon(t, heapBytes()-before, x.Size(), 0.05, name)
	}
}

// Each series brings a value that the readers' matchers have not seen yet.
func TestReadsDuringInserts(t *testing.T) {
	const series = 20_000
	var (
		x        = New()
		inserted atomic.Uint32
		readers  sync.WaitGroup
	)
	evenOnly := []*labels.Matcher{
		labels.MustNewMatcher(labels.MatchEqual, "job", "j"),
		labels.MustNewMatcher(labels.MatchNotRegexp, "n", ".*[13579]"),
	}
	for range 2 {
		readers.Go(func() {
			for before := uint32(0); before < series; {
				before = inserted.Load()
				ids := x.Select(evenOnly)
				assert.GreaterOrEqual(t, ids.GetCardinality(), uint64(before/2))
				for id := range each(ids) {
					if id%2 != 0 || x.Labels(id).Get("n") != fmt.Sprint(id) {
						t.Errorf("selected %d: %s", id, x.Labels(id))
						return
					}
				}
				assert.Len(t, x.LabelValues("n", ids, 0), int(ids.GetCardinality()))
				assert.NoError(t, x.EncodeSegment(ids, func(block []byte) error { return New().LoadBlock(block, nil) }))
			}
		})
	}
	for id := range uint32(series) {
		x.Insert(id, setOf("job", "j", "n", fmt.Sprint(id)))
		inserted.Add(1)
	}
	readers.Wait()
}

func TestCounts(t *testing.T) {
	x := New()
	for id, ls := range []labels.Labels{
		labels.FromStrings("__name__", "__own__"), labels.FromStrings("__name__", "m", "a", "1"), labels.FromStrings("A", "b", "__name__", "m"),
		labels.FromStrings("__name__", "m", "a", "1"), labels.FromStrings("__name__", "__own__"),
	} {
		x.Insert(uint32(id), labelset.FromLabels(ls))
	}
	require.Equal(t, []int{3, 2}, []int{x.Len(), x.UserLen()})
	require.Equal(t, []string{"__name__", "A"}, []string{x.FirstLabelName(1), x.FirstLabelName(2)})
	counts := map[string]int{}
	x.CountLabels(roaring.BitmapOf(1, 2, 3), func(name, value string, series int) bool {
		counts[name+"="+value] = series
		return true
	})
	require.Equal(t, map[string]int{"__name__=m": 2, "a=1": 1, "A=b": 1}, counts)
}
