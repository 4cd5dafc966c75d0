package notes

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/halitedb/halite/cluster/relay/relaytest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestUIDsAreUniqueWhileTheirRegionMoves(t *testing.T) {
	cluster := relaytest.New(t, 3)
	var given sync.Map // from a UID to its name
	assign := func(server *relaytest.Server, n int) error {
		name := Name{TagValue, fmt.Sprint("v", n)}
		assigned, err := Assign(t.Context(), server.Table(), []Name{name})
		if err != nil {
			return err
		}
		if first, _ := given.LoadOrStore(assigned[0].UID, name); first != name {
			return fmt.Errorf("%v and %v both have UID %s", first, name, assigned[0].UID)
		}
		return nil
	}
	const rounds, each = 6, 10
	lowest := cluster.Servers[0].Table().Locations()[0].Region
	for round := range rounds {
		var callers errgroup.Group
		for _, server := range cluster.Servers {
			for n := range each {
				callers.Go(func() error { return assign(server, round*each+n) })
			}
		}
		cluster.Move(lowest, cluster.Servers[(round+1)%3])
		require.NoError(t, callers.Wait())
	}
	for n := range rounds * each {
		require.NoError(t, assign(cluster.Servers[1], n))
	}
	_, isSpare := given.Load(UID(rounds*each + 1))
	require.False(t, isSpare)

	series := labelset.FromLabels(labels.FromStrings("__name__", "m", "k", "v3"))
	tsuids, err := TSUIDs(t.Context(), cluster.Servers[1].Table(), []labelset.Set{series})
	require.NoError(t, err)
	resolved, err := Resolve(t.Context(), cluster.Servers[2].Table(), append(tsuids, "00000F"))
	require.NoError(t, err)
	require.Equal(t, series, resolved[0])
	require.Empty(t, resolved[1])

	note := Annotation{TSUID: tsuids[0], StartTime: 5, Notes: "x"}
	_, err = Annotate(t.Context(), cluster.Servers[1].Table(), []Edit{{note, AllFields}})
	require.NoError(t, err)
	found, err := MetricScope{Range: sample.AllTime(), Metrics: []string{"m"}}.Annotations(t.Context(), cluster.Servers[2].Table())
	require.NoError(t, err)
	require.Equal(t, []Annotation{note}, found)
}

func TestAUIDIsShownOnlyOnceItIsDurable(t *testing.T) {
	var isFailing atomic.Bool
	disk := vfs.NewCrashableMem()
	open := func(fs vfs.FS) *regions.Table {
		store, err := regions.Open(regions.Options{Dir: "db", FS: fs, Manual: true})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, store.Close()) })
		table, err := store.Table(regions.DefaultTable)
		require.NoError(t, err)
		return table
	}
	table := open(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if isFailing.Load() && op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			return errorfs.ErrInjected
		}
		return nil
	})))
	a, b := []Name{{Metric, "a"}}, []Name{{Metric, "b"}}
	isFailing.Store(true)
	_, err := Assign(t.Context(), table, a)
	require.ErrorIs(t, err, regions.ErrUnavailable)
	uids, err := Find(t.Context(), table, a)
	require.NoError(t, err)
	require.Equal(t, []UID{0}, uids)

	isFailing.Store(false)
	require.Eventually(t, func() bool {
		_, err := Assign(t.Context(), table, b)
		return err == nil
	}, time.Minute, 10*time.Millisecond)
	uids, err = Find(t.Context(), open(disk.CrashClone(vfs.CrashCloneCfg{})), append(a, b...))
	require.NoError(t, err)
	require.Equal(t, []UID{1, 2}, uids)
}

func TestUIDsStayWithinTheirMemory(t *testing.T) {
	const budget, textBytes = 32 << 20, 10_000
	opts := regions.Options{Dir: "db", FS: vfs.NewMem(), Memory: budget, Manual: true}
	nameOf := func(n int) []Name { return []Name{{TagValue, fmt.Sprintf("%0*d", textBytes, n*7919%1000)}} }
	given := 0
	for range 2 { // a restart frees nothing
		store, err := regions.Open(opts)
		require.NoError(t, err)
		table, err := store.Table(regions.DefaultTable)
		require.NoError(t, err)
		for ; given*textBytes < 2*budget/memoryShare; given++ {
			if _, err = Assign(t.Context(), table, nameOf(given)); err != nil {
				break
			}
		}
		require.ErrorContains(t, err, "no room for new UIDs")
		require.InDelta(t, 0.75, float64(given*textBytes)/(budget/memoryShare), 0.25)

		old, err := Assign(t.Context(), table, nameOf(0))
		require.NoError(t, err)
		require.Equal(t, []Assignment{{UID: 1}}, old)
		var texts []string
		for n := range given {
			texts = append(texts, nameOf(n)[0].Text)
		}
		first, err := Suggest(t.Context(), table, Name{Kind: TagValue}, 5)
		require.NoError(t, err)
		require.Equal(t, slices.Sorted(slices.Values(texts))[:5], first)
		require.NoError(t, store.Close())
	}
}
