// Package ingesttest gives the tests of the write path a real store, in memory.
package ingesttest

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A Node is a store that can fail and be restarted.
type Node struct {
	Store     *regions.Store
	Table     *regions.Table // the default one
	SyncFails atomic.Bool

	t    testing.TB
	opts regions.Options
	disk *vfs.MemFS
}

// Start opens a store, which is closed when the test ends.
func Start(t testing.TB, opts regions.Options) *Node {
	n := &Node{t: t, opts: opts, disk: vfs.NewCrashableMem()}
	if _, isBenchmark := t.(*testing.B); isBenchmark {
		n.disk = vfs.NewMem() // the other copies a whole file at each sync
	}
	n.open()
	t.Cleanup(func() { require.NoError(t, n.Store.Close()) })
	return n
}

func (n *Node) open() {
	n.opts.Dir, n.opts.Manual = "db", true
	n.opts.FS = errorfs.Wrap(n.disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if n.SyncFails.Load() && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
			return errorfs.ErrInjected
		}
		return nil
	}))
	var err error
	n.Store, err = regions.Open(n.opts)
	require.NoError(n.t, err)
	n.Table, err = n.Store.Table(regions.DefaultTable)
	require.NoError(n.t, err)
}

// Restart closes the store, which flushes it, and opens it again.
func (n *Node) Restart() {
	require.NoError(n.t, n.Store.Close())
	n.open()
}

// Crash opens the store again from only what was synced.
func (n *Node) Crash() {
	n.disk = n.disk.CrashClone(vfs.CrashCloneCfg{})
	n.Restart()
}

// Read returns all that a table holds of a family, by the text of its labels.
func Read(t testing.TB, table *regions.Table, family sample.Family) map[string][]sample.Sample {
	all := map[string][]sample.Sample{}
	req := tsdb.Request{Family: family, Range: sample.AllTime()}
	require.NoError(t, engine.EachSeries(t.Context(), table, req, 1, func(ls labels.Labels, series *tsdb.Series) error {
		for i := range series.Len() {
			s := series.At(i)
			s.Blob = slices.Clone(s.Blob)
			all[ls.String()] = append(all[ls.String()], s)
		}
		return nil
	}))
	return all
}

// Set parses a series such as m{a="b"}.
func Set(t testing.TB, series string) labelset.Set {
	ls, err := parser.NewParser(parser.Options{}).ParseMetric(series)
	require.NoError(t, err)
	return labelset.FromLabels(ls)
}
