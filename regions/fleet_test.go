package regions_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/bucket/buckettest"
	"github.com/halitedb/halite/regions"
)

// A fleet is stores on one bucket, with a test for a master.
type fleet struct {
	t      testing.TB
	bucket *buckettest.Bucket
	opts   regions.Options
	now    atomic.Int64
}

// A member is a store of a fleet.
type member struct {
	*testStore
	link *buckettest.Bucket
}

func newFleet(t testing.TB, opts regions.Options) *fleet {
	f := &fleet{t: t, bucket: buckettest.New(), opts: opts}
	f.now.Store(noon)
	f.opts.Dir, f.opts.Manual, f.opts.UploadInterval = "db", true, -1
	f.opts.Now = func() time.Time { return time.UnixMilli(f.now.Load()) }
	return f
}

func (f *fleet) join() *member { return f.start(true) }

// alone starts a node that takes the whole store.
func (f *fleet) alone() *member { return f.start(false) }

func (f *fleet) start(isMember bool) *member {
	m := &member{&testStore{t: f.t, opts: f.opts}, f.bucket.Client()}
	m.opts.FS, m.opts.Bucket, m.opts.Member = vfs.NewMem(), m.link, isMember
	m.open()
	f.t.Cleanup(m.kill)
	return m
}

var errKilled = errors.New("killed")

func (m *member) kill() {
	m.Fence(errKilled)
	require.NoError(m.t, m.Close())
}

func anyone(string) bool { return true }
func nobody(string) bool { return false }

func (m *member) regionIDs() (ids []uint64) {
	catalog, _ := m.Catalog()
	for _, table := range catalog.Tables {
		ids = append(ids, table.Regions...)
	}
	return ids
}

// takeAll opens every region, whoever holds it.
func (m *member) takeAll() *member {
	require.NoError(m.t, m.RefreshCatalog(m.t.Context()))
	for _, id := range m.regionIDs() {
		err := m.OpenRegion(m.t.Context(), id, anyone)
		if errors.Is(err, regions.ErrNoRegion) {
			return m.takeAll()
		}
		require.NoError(m.t, err)
	}
	return m
}

// once stages something at the first call of a kind on an object under a prefix.
func (m *member) once(kind buckettest.Kind, prefix string, stage func() buckettest.Fault) {
	var done atomic.Bool
	m.link.Inject(func(op buckettest.Op) buckettest.Fault {
		if op.Kind == kind && strings.HasPrefix(op.Name, prefix) && !done.Swap(true) {
			return stage()
		}
		return buckettest.Fault{}
	})
	m.t.Cleanup(func() { require.True(m.t, done.Load(), "nothing came under %s", prefix) })
}

func (f *fleet) objects(prefix string) (names []string) {
	for _, o := range must(f.bucket.List(f.t.Context(), prefix)) {
		names = append(names, o.Name)
	}
	return names
}

// collect has a member delete all that is garbage now.
func (f *fleet) collect(m *member) {
	require.NoError(f.t, m.CollectGarbage(f.t.Context()))
	f.now.Add(regions.GarbageGrace.Milliseconds())
	require.NoError(f.t, m.CollectGarbage(f.t.Context()))
}

func (f *fleet) requireSound() {
	report, err := regions.Check(f.t.Context(), regions.CheckOptions{Bucket: f.bucket})
	require.NoError(f.t, err)
	require.Empty(f.t, report.Findings)
}

// spread returns series on all regions, with a sample at each of the times.
func spread(times ...int64) contents {
	c := contents{}
	for n := range 32 {
		for _, t := range times {
			series := fmt.Sprintf(`m{n="%d"}`, n)
			c[series] = append(c[series], at(t, float64(int64(n)+t)))
		}
	}
	return c
}
