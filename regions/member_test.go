package regions_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/bucket/buckettest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/wal"
)

func TestMoveServesDuringTheFirstFlushAndRewritesNothing(t *testing.T) {
	f := newFleet(t, regions.Options{PreSplit: 1})
	from, to := f.join().takeAll(), f.join()
	id := from.regionIDs()[0]
	from.write(spread(1))
	from.once(buckettest.Put, "runs/", func() buckettest.Fault {
		from.write(spread(2))
		return buckettest.Fault{}
	})
	require.NoError(t, from.CloseRegion(t.Context(), id))
	requireRefuses(from, spread(3))
	runs := f.objects("runs/")

	to.link.Inject(func(op buckettest.Op) buckettest.Fault {
		return buckettest.Fault{Fail: strings.HasPrefix(op.Name, wal.Folder)}
	})
	require.NoError(t, to.OpenRegion(t.Context(), id, nobody))
	requireSame(t, spread(1, 2), to.read(everything))
	require.NoError(t, to.CloseRegion(t.Context(), id))
	requireSame(t, spread(1, 2), from.takeAll().read(everything))
	require.Equal(t, runs, f.objects("runs/"))
	require.NoError(t, from.FenceCause())
}

func TestRegionGoesOnServingAfterAFailedClose(t *testing.T) {
	f := newFleet(t, regions.Options{PreSplit: 1})
	m := f.join().takeAll()
	m.write(spread(1))
	var committed atomic.Bool
	m.link.Inject(func(op buckettest.Op) buckettest.Fault {
		if strings.HasPrefix(op.Name, "records/") && !committed.Swap(true) {
			m.write(spread(2))
		}
		isLate := committed.Load() && strings.HasPrefix(op.Name, "runs/")
		if isLate {
			m.flush() // of no region, and it must not drop the WAL of the one that is stopped
		}
		return buckettest.Fault{Fail: isLate}
	})
	require.ErrorIs(t, m.CloseRegion(t.Context(), m.regionIDs()[0]), regions.ErrUnavailable)
	m.write(spread(3))
	requireSame(t, spread(1, 2, 3), f.join().takeAll().read(everything))
}

func TestMembersChangeTablesAtOnce(t *testing.T) {
	f := newFleet(t, regions.Options{})
	members := []*member{f.join(), f.join(), f.join()}
	var created atomic.Int32
	var all sync.WaitGroup
	for i, m := range members {
		all.Go(func() {
			if m.CreateTable("shared", regions.Schema{}) == nil {
				created.Add(1)
			}
			if err := m.CreateTable(fmt.Sprint("own", i), regions.Schema{}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	require.EqualValues(t, 1, created.Load())
	holder := members[0].takeAll()
	require.Len(t, holder.Tables(), 5)
	table := must(holder.Table("shared"))
	must(table.Write(t.Context(), spread(1).batch(sample.Samples)))
	holder.flush()

	_, changed := holder.Catalog()
	require.NoError(t, members[1].AlterTable("shared", func(s *regions.Schema) { s.Samples.Versions = 7 }))
	require.NoError(t, holder.RefreshCatalog(t.Context()))
	<-changed
	require.Equal(t, 7, table.Schema().Samples.Versions)

	dropped := table.Regions()[0].ID
	require.NoError(t, members[2].DropTable("shared"))
	require.NoError(t, members[2].CreateTable("shared", regions.Schema{}))
	require.NoError(t, holder.RefreshCatalog(t.Context()))
	_, err := table.Write(t.Context(), spread(2).batch(sample.Samples))
	require.ErrorIs(t, err, regions.ErrNoTable)
	require.ErrorIs(t, holder.OpenRegion(t.Context(), dropped, anyone), regions.ErrNoRegion)
	f.collect(holder)
	require.Empty(t, f.objects("runs/"))
	f.requireSound()
}

func noise(rng *rand.Rand, start int64) contents {
	c := contents{}
	for n := range 32 {
		c[fmt.Sprintf(`m{n="%d"}`, n)] = every(minute, start, start+12*hour, func(int) float64 { return rng.Float64() })
	}
	return c
}

func TestStoreLargerThanItsCache(t *testing.T) {
	const cacheSize = 48 << 10
	f := newFleet(t, regions.Options{CacheSize: cacheSize, BlockCacheSize: 1})
	m, want := f.alone(), noise(rand.New(rand.NewPCG(1, 1)), 0)
	m.write(want)
	m.flush()
	require.Greater(t, m.Status().RunBytes, int64(3*cacheSize))
	requireSame(t, want, m.read(everything))

	require.Equal(t, []string{"chunks"}, must(m.opts.FS.List("db/cache")))
	file := must(m.opts.FS.OpenReadWrite("db/cache/chunks", vfs.WriteCategoryUnspecified))
	require.LessOrEqual(t, must(file.Stat()).Size(), int64(cacheSize))
	last := `m{n="7"}`
	requireSame(t, contents{last: want[last]}, m.read(last))
	must(file.WriteAt(make([]byte, cacheSize), 0))
	require.NoError(t, file.Close())
	requireSame(t, contents{last: want[last]}, m.read(last))
}

func TestBucketThatFailsIsNotTakenForDamage(t *testing.T) {
	f := newFleet(t, regions.Options{PreSplit: 1})
	old, m := f.join().takeAll(), f.join()
	old.write(spread(1))
	require.NoError(t, old.Close())
	fail := func() buckettest.Fault { return buckettest.Fault{Fail: true} }

	m.once(buckettest.Get, "runs/", fail)
	require.ErrorIs(t, m.OpenRegion(t.Context(), m.regionIDs()[0], nobody), regions.ErrUnavailable)
	m.takeAll().once(buckettest.Get, "runs/", fail)
	_, _, _, err := scan(t, m.table(), tsdb.Request{Matchers: matchersOf(everything), Range: sample.AllTime()})
	require.ErrorIs(t, err, regions.ErrUnavailable)
	requireSame(t, spread(1), m.read(everything))
}

func TestSnapshotKeepsItsRunsWhileItsServerLives(t *testing.T) {
	f := newFleet(t, regions.Options{PreSplit: 1})
	m, collector := f.join().takeAll(), f.join()
	m.write(spread(1))
	snapshot := must(m.Snapshot(t.Context()))
	defer snapshot.Close()
	require.Empty(t, snapshot.Manifest().Records[0].Tails())
	m.write(spread(2))
	m.compact()

	for range 4 {
		require.NoError(t, m.Maintain(t.Context()))
		require.NoError(t, collector.CollectGarbage(t.Context()))
		f.now.Add(hour)
	}
	for _, file := range snapshot.Manifest().Files() {
		must(io.ReadAll(file.Verified(must(snapshot.OpenRun(t.Context(), file.ID)))))
	}
	m.kill()
	f.collect(collector)
	f.collect(collector)
	require.Empty(t, f.objects("pins/"))
	require.Len(t, f.objects("runs/"), 2)
}

func TestLogOfADeadServerWithoutRegionsIsCollected(t *testing.T) {
	f := newFleet(t, regions.Options{PreSplit: 1})
	dead, idle, collector := f.join(), f.join(), f.join()
	for i, m := range []*member{dead, idle} {
		m.takeAll().write(spread(int64(i)))
		require.NoError(t, m.CloseRegion(t.Context(), m.regionIDs()[0]))
	}
	require.NoError(t, idle.Maintain(t.Context()))
	f.collect(collector)
	_, kind := wal.Describe(must(f.bucket.List(t.Context(), wal.Folder+dead.Incarnation()))[0])
	require.Equal(t, wal.IsSeal, kind)
	idle.takeAll().write(spread(2))
}

func TestSizeLimitHoldsForTheWholeCluster(t *testing.T) {
	f := newFleet(t, regions.Options{PreSplit: 2, RetentionSize: 500 << 10})
	a, b := f.join().takeAll(), f.join()
	rng := rand.New(rand.NewPCG(1, 1))
	for days := range int64(4) {
		a.write(noise(rng, noon-12*hour-days*day))
	}
	moved := a.regionIDs()[0]
	require.NoError(t, a.CloseRegion(t.Context(), moved))
	require.NoError(t, b.OpenRegion(t.Context(), moved, nobody))
	a.flush()
	require.Less(t, max(a.Status().RunBytes, b.Status().RunBytes), f.opts.RetentionSize*9/10)

	require.NoError(t, b.CollectGarbage(t.Context()))
	require.NoError(t, a.RefreshCatalog(t.Context()))
	require.Equal(t, noon-12*hour-day, a.Status().SizeFloor.UnixMilli())
	require.Equal(t, a.Status().SizeFloor, b.Status().SizeFloor)
}

func TestCheckFindsDamageInABucket(t *testing.T) {
	for _, folder := range []string{"runs/", wal.Folder, "records/region"} {
		f := newFleet(t, regions.Options{PreSplit: 1})
		m := f.alone()
		m.write(spread(1))
		m.flush()
		m.write(spread(2))
		f.requireSound()
		names := f.objects(folder)
		contents, _, err := f.bucket.Get(t.Context(), names[len(names)-1])
		require.NoError(t, err)
		contents[len(contents)-2]++
		require.NoError(t, f.bucket.Put(t.Context(), names[len(names)-1], strings.NewReader(string(contents))))
		require.NotEmpty(t, must(regions.Check(t.Context(), regions.CheckOptions{Bucket: f.bucket})).Findings, folder)
	}
}

func TestBucketIsRefusedBesideLocalData(t *testing.T) {
	s := openManual(t, regions.Options{})
	require.NoError(t, s.Close())
	s.opts.Bucket = buckettest.New()
	_, err := regions.Open(s.opts)
	require.ErrorContains(t, err, "holds data of its own")
}
