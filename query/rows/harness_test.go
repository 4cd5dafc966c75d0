package rows

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/cluster/relay/relaytest"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/regions"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A site is a node or a cluster.
type site interface {
	table(*rand.Rand) *regions.Table
	// disturb changes how the table is stored, and not what it holds.
	disturb(*rand.Rand)
}

type node struct {
	t     testing.TB
	opts  regions.Options
	store *regions.Store
}

func newNode(t testing.TB) *node {
	n := &node{t: t, opts: regions.Options{Dir: "db", FS: vfs.NewMem(), Manual: true}}
	n.open()
	t.Cleanup(func() { require.NoError(t, n.store.Close()) })
	return n
}

func (n *node) open() {
	var err error
	n.store, err = regions.Open(n.opts)
	require.NoError(n.t, err)
}

func (n *node) table(*rand.Rand) *regions.Table {
	table, err := n.store.Table(regions.DefaultTable)
	require.NoError(n.t, err)
	return table
}

const mostRegions = 10

func (n *node) disturb(rng *rand.Rand) {
	switch locations := n.table(rng).Locations(); rng.IntN(4) {
	case 0:
		require.NoError(n.t, n.store.Flush(n.t.Context()))
	case 1:
		require.NoError(n.t, n.store.Compact(n.t.Context()))
	case 2:
		require.NoError(n.t, n.store.Close())
		n.open()
	default:
		if len(locations) < mostRegions {
			require.NoError(n.t, n.table(rng).Split(n.t.Context(), pick(rng, locations).Region))
		}
	}
}

type cluster struct {
	*relaytest.Cluster
	t testing.TB
}

func (c cluster) table(rng *rand.Rand) *regions.Table { return pick(rng, c.Servers).Table() }

func (c cluster) disturb(rng *rand.Rand) {
	locations := c.table(rng).Locations()
	switch region, server := pick(rng, locations).Region, pick(rng, c.Servers); rng.IntN(4) {
	case 0:
		require.NoError(c.t, server.Store.Compact(c.t.Context()))
	case 1:
		if len(locations) < mostRegions {
			c.Split(region)
		}
	default:
		c.Move(region, server)
	}
}

func pick[T any](rng *rand.Rand, list []T) T { return list[rng.IntN(len(list))] }

func readerOf(table *regions.Table) Reader {
	return Reader{Control: control.New(control.Options{}), Table: table}
}

// scanAll returns copies of a scan's rows, and its last page key.
func scanAll(t testing.TB, r Reader, req *rowsv1.ScanRequest) (rows []Row, next string) {
	t.Helper()
	kept := newPager(false)
	require.NoError(t, r.Scan(t.Context(), req, func(p Page) error {
		for _, row := range p.Rows {
			kept.append(row)
		}
		next = p.Next
		return nil
	}))
	return slices.Clip(kept.rows), next
}
