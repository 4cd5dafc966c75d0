package regions_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/bucket/buckettest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/wal"
)

func requireRefuses(m *member, c contents) {
	_, err := m.tryWrite(c)
	require.ErrorIs(m.t, err, regions.ErrUnavailable)
}

func requireFenced(m *member) {
	require.ErrorIs(m.t, m.FenceCause(), regions.ErrUnavailable)
	m.Fence(errKilled) // waits for the regions to leave
	require.Empty(m.t, m.Held())
	require.ErrorIs(m.t, m.Flush(m.t.Context()), regions.ErrUnavailable)
	require.ErrorIs(m.t, m.Compact(m.t.Context()), regions.ErrUnavailable)
	_, _, _, err := scan(m.t, m.table(), tsdb.Request{Matchers: matchersOf(everything), Range: sample.AllTime()})
	require.ErrorIs(m.t, err, regions.ErrUnavailable)
}

func TestTakingOneRegionFencesItsOwnersWholeLog(t *testing.T) {
	f := newFleet(t, regions.Options{})
	old, heir := f.join().takeAll(), f.join()
	old.write(spread(1))
	first := old.regionIDs()[0]

	var held *regions.HeldError
	require.ErrorAs(t, heir.OpenRegion(t.Context(), first, nobody), &held)
	require.Equal(t, old.Incarnation(), held.Incarnation)
	old.write(spread(2))

	require.NoError(t, heir.OpenRegion(t.Context(), first, anyone))
	requireRefuses(old, spread(3))
	requireFenced(old)
	requireSame(t, spread(1, 2), heir.takeAll().read(everything))
}

func TestWriteThatOvertakesTheSealIsReplayed(t *testing.T) {
	f := newFleet(t, regions.Options{})
	old, heir := f.join().takeAll(), f.join()
	old.write(spread(1))
	heir.once(buckettest.Put, wal.Folder, func() buckettest.Fault {
		old.write(spread(2))
		return buckettest.Fault{}
	})
	requireSame(t, spread(1, 2), heir.takeAll().read(everything))
	requireRefuses(old, spread(3))
}

func TestSealInAPlaceThatTheWriterHasEmptiedIsMadeAgain(t *testing.T) {
	f := newFleet(t, regions.Options{})
	old, heir := f.join().takeAll(), f.join()
	old.write(spread(1))
	heir.once(buckettest.Put, wal.Folder, func() buckettest.Fault {
		old.write(spread(2))
		old.flush()
		old.write(spread(3))
		return buckettest.Fault{}
	})
	requireSame(t, spread(1, 2, 3), heir.takeAll().read(everything))
	requireRefuses(old, spread(4))
}

func TestGarbageCollectionKeepsSeals(t *testing.T) {
	f := newFleet(t, regions.Options{})
	paused, heir := f.join().takeAll(), f.join()
	paused.write(spread(1))
	heir.takeAll().flush()
	f.collect(heir)
	require.Len(t, f.objects(wal.Folder+paused.Incarnation()), 1)
	requireRefuses(paused, spread(2))
	requireSame(t, spread(1), heir.read(everything))
}

func TestRecordThatComesBackToTheSameStateHasAnotherVersion(t *testing.T) {
	f := newFleet(t, regions.Options{PreSplit: 1})
	slow, quick := f.join(), f.join()
	id := slow.regionIDs()[0]
	require.NoError(t, quick.OpenRegion(t.Context(), id, nobody))
	require.NoError(t, quick.CloseRegion(t.Context(), id))
	before := must(f.bucket.List(t.Context(), "records/region"))
	require.NoError(t, quick.OpenRegion(t.Context(), id, nobody))
	require.NoError(t, quick.CloseRegion(t.Context(), id))
	require.NotEqual(t, before[0].Version, must(f.bucket.List(t.Context(), "records/region"))[0].Version)

	slow.once(buckettest.Put, "records/region", func() buckettest.Fault {
		quick.takeAll()
		return buckettest.Fault{}
	})
	require.ErrorAs(t, slow.OpenRegion(t.Context(), id, nobody), new(*regions.HeldError))
	require.NoError(t, slow.FenceCause())
}

func TestPutThatTimesOutAfterLandingIsRecognised(t *testing.T) {
	lost := func() buckettest.Fault { return buckettest.Fault{LoseReply: true} }
	f := newFleet(t, regions.Options{})
	m := f.join().takeAll()

	m.once(buckettest.Put, wal.Folder, lost)
	requireRefuses(m, spread(1))
	require.NoError(t, m.Maintain(t.Context()))
	m.write(spread(2))
	m.once(buckettest.Put, "records/region", lost)
	m.flush()
	m.write(spread(3))
	m.once(buckettest.Put, "records/catalog", lost)
	require.NoError(t, m.CreateTable("other", regions.Schema{}))

	require.NoError(t, m.FenceCause())
	requireSame(t, spread(1, 2, 3), f.join().takeAll().read(everything))
}

func TestTwoOwnersDieBeforeAFlush(t *testing.T) {
	f := newFleet(t, regions.Options{})
	first := f.join().takeAll()
	first.write(spread(1))
	first.kill()
	second := f.join().takeAll()
	second.write(spread(2))
	f.collect(second)
	second.kill()
	f.requireSound()

	third := f.join().takeAll()
	requireSame(t, spread(1, 2), third.read(everything))
	third.flush()
	f.collect(third)
	require.Len(t, f.objects(wal.Folder), 2, "only the seals")
	requireSame(t, spread(1, 2), f.join().takeAll().read(everything))
}

func TestOwnerThatFlushesDuringTheTakeover(t *testing.T) {
	f := newFleet(t, regions.Options{PreSplit: 1})
	old, heir := f.join().takeAll(), f.join()
	old.write(spread(1))
	heir.once(buckettest.Put, "records/region", func() buckettest.Fault {
		_ = old.Flush(t.Context()) // it commits, and finds the seal as it truncates
		return buckettest.Fault{}
	})
	requireSame(t, spread(1), heir.takeAll().read(everything))
	require.Equal(t, 1, heir.Held()[0].Runs)
}

func TestDeposedCompactorLosesAndItsRunsAreCollected(t *testing.T) {
	f := newFleet(t, regions.Options{PreSplit: 1})
	old, heir := f.join().takeAll(), f.join()
	for i := range int64(2) {
		old.write(spread(i))
		old.flush()
	}
	runs := f.objects("runs/")
	old.once(buckettest.Put, "records/region", func() buckettest.Fault {
		heir.takeAll().write(spread(2))
		return buckettest.Fault{}
	})
	require.ErrorIs(t, old.Compact(t.Context()), regions.ErrUnavailable)
	requireFenced(old)

	require.NoError(t, heir.CollectGarbage(t.Context()))
	require.Len(t, f.objects("runs/"), len(runs)+1, "not before the grace")
	f.collect(heir)
	require.Equal(t, runs, f.objects("runs/"))
	requireSame(t, spread(0, 1, 2), f.join().takeAll().read(everything))
}

func TestRunsStayUntilBothDaughtersHaveShedThem(t *testing.T) {
	f := newFleet(t, regions.Options{PreSplit: 1})
	a, b := f.join().takeAll(), f.join()
	a.write(spread(1))
	require.NoError(t, a.table().Split(t.Context(), a.regionIDs()[0]))
	shared := f.objects("runs/")
	require.NoError(t, a.CloseRegion(t.Context(), a.regionIDs()[0]))
	a.compact()
	f.collect(b)
	require.Subset(t, f.objects("runs/"), shared)

	b.takeAll().compact()
	f.collect(b)
	for _, name := range shared {
		require.NotContains(t, f.objects("runs/"), name)
	}
	requireSame(t, spread(1), f.join().takeAll().read(everything))
}

func TestSplitWhoseOwnerDiesBeforeTheCatalogIsFinishedByTheNext(t *testing.T) {
	f := newFleet(t, regions.Options{PreSplit: 1})
	old, heir := f.join().takeAll(), f.join()
	parent := old.regionIDs()[0]
	old.write(spread(1))
	var marked atomic.Bool
	old.link.Inject(func(op buckettest.Op) buckettest.Fault {
		if op.Kind == buckettest.Put && strings.HasSuffix(op.Name, tsdb.RecordName(parent)) && len(f.objects("records/region")) == 3 {
			old.write(spread(2))
			marked.Store(true)
		}
		return buckettest.Fault{Fail: marked.Load() && op.Name == "records/catalog"}
	})
	require.Error(t, old.table().Split(t.Context(), parent))
	requireFenced(old)
	f.collect(heir)

	require.ErrorIs(t, heir.OpenRegion(t.Context(), parent, anyone), regions.ErrNoRegion)
	require.Len(t, heir.regionIDs(), 2)
	requireSame(t, spread(1, 2), heir.takeAll().read(everything))
}

func TestDeposedOwnerCannotSplit(t *testing.T) {
	f := newFleet(t, regions.Options{PreSplit: 1})
	old, heir := f.join().takeAll(), f.join()
	old.write(spread(1))
	old.flush()
	heir.takeAll().write(spread(2))
	require.Error(t, old.table().Split(t.Context(), old.regionIDs()[0]))
	last := f.join().takeAll()
	require.Len(t, last.Held(), 1)
	requireSame(t, spread(1, 2), last.read(everything))
}

func TestStoreThatIgnoresConditionalWritesIsRefused(t *testing.T) {
	for ignored := range int32(2) {
		b := buckettest.New()
		var puts atomic.Int32
		b.Inject(func(op buckettest.Op) buckettest.Fault {
			return buckettest.Fault{IgnoreCondition: op.Kind == buckettest.Put && puts.Add(1) == 3+ignored}
		})
		_, err := regions.Open(regions.Options{Dir: t.TempDir(), Bucket: b})
		require.ErrorContains(t, err, "ignores conditional writes")
		require.Empty(t, must(b.List(t.Context(), "")))
	}
}

func TestLoneNodeFencesAnEarlierInstance(t *testing.T) {
	f := newFleet(t, regions.Options{})
	old := f.alone()
	old.write(spread(1))
	heir := f.alone()
	heir.write(spread(2))

	_ = old.Maintain(t.Context())
	requireFenced(old)
	require.ErrorIs(t, old.CreateTable("late", regions.Schema{}), regions.ErrUnavailable)
	heir.restart()
	requireSame(t, spread(1, 2), heir.read(everything))
}

func TestRejoinAcknowledgesNothingFromBefore(t *testing.T) {
	f := newFleet(t, regions.Options{PreSplit: 1})
	m := f.join().takeAll()
	m.write(spread(1))
	m.once(buckettest.Put, wal.Folder, func() buckettest.Fault { return buckettest.Fault{Fail: true} })
	requireRefuses(m, contents{"lost": {at(1, 1)}})
	settle, before := m.BeginRead(), m.Incarnation()

	require.NoError(t, m.Rejoin())
	require.NotEqual(t, before, m.Incarnation())
	require.ErrorIs(t, settle(), regions.ErrUnavailable)
	// The id that the lost series had goes to another.
	m.takeAll().write(contents{"other": {at(2, 2)}})
	m.write(contents{"lost": {at(3, 3)}})
	requireSame(t, contents{"lost": {at(3, 3)}, "other": {at(2, 2)}}, f.join().takeAll().read(`{n=""}`))
}

func TestSupersededLoneNodeAnswersNoRead(t *testing.T) {
	f := newFleet(t, regions.Options{})
	old := f.alone()
	old.write(spread(1))
	requireSame(t, spread(1), old.read(everything))
	f.alone().write(spread(2))

	require.ErrorIs(t, old.table().Refresh(t.Context()), regions.ErrUnavailable, "so no cached result either")
	_, _, _, err := scan(t, old.table(), tsdb.Request{Matchers: matchersOf(everything), Range: sample.AllTime()})
	require.ErrorIs(t, err, regions.ErrUnavailable)
}

func TestLoneNodeWaitsOutTheLeaseOfOneThatIsCutOff(t *testing.T) {
	t.Parallel()
	f := newFleet(t, regions.Options{PreSplit: 1})
	f.opts.Manual = false
	old := f.alone()
	old.write(spread(1))
	requireSame(t, spread(1), old.read(everything))
	old.link.Inject(func(buckettest.Op) buckettest.Fault { return buckettest.Fault{Fail: true} })
	f.alone().write(spread(2))

	_, _, _, err := scan(t, old.table(), tsdb.Request{Matchers: matchersOf(everything), Range: sample.AllTime()})
	require.ErrorIs(t, err, regions.ErrUnavailable)
}

// On Amazon S3 a seal takes three requests, and a busy writer's next upload only one.
func TestOwnerThatOutrunsEverySealStopsAtItsNextCheck(t *testing.T) {
	f := newFleet(t, regions.Options{PreSplit: 1})
	old, heir := f.alone(), f.join()
	old.write(spread(0))
	acknowledged := []int64{0}
	heir.link.Inject(func(op buckettest.Op) buckettest.Fault {
		if next := int64(len(acknowledged)); op.Kind == buckettest.Put && strings.HasPrefix(op.Name, wal.Folder) {
			require.Less(t, next, int64(20), "the seal never catches up")
			_ = old.Maintain(t.Context())
			if _, err := old.tryWrite(spread(next)); err == nil {
				acknowledged = append(acknowledged, next)
			}
		}
		return buckettest.Fault{}
	})
	heir.takeAll()
	requireSame(t, spread(acknowledged...), heir.read(everything))
}

func TestDaughtersOpenOnAServerThatHasNotHeardOfTheSplit(t *testing.T) {
	f := newFleet(t, regions.Options{PreSplit: 1})
	owner, next := f.join().takeAll(), f.join()
	parent := owner.regionIDs()[0]
	require.NoError(t, owner.table().Split(t.Context(), parent))
	require.ErrorIs(t, next.OpenRegion(t.Context(), parent, nobody), regions.ErrNoRegion)
	require.Equal(t, owner.regionIDs(), next.regionIDs())
}

func TestCollectorThatReturnsBeginsTheGraceAgain(t *testing.T) {
	f := newFleet(t, regions.Options{PreSplit: 1})
	owner, collector := f.join().takeAll(), f.join()
	owner.write(spread(1))
	owner.once(buckettest.Put, "records/region", func() buckettest.Fault {
		require.NoError(t, collector.CollectGarbage(t.Context())) // sees runs that no record names yet
		return buckettest.Fault{}
	})
	owner.flush()
	require.NoError(t, collector.Rejoin())
	f.now.Add(2 * regions.GarbageGrace.Milliseconds())
	owner.write(spread(2))
	owner.compact()

	justReplaced := f.objects("runs/") // which a query or a snapshot may be reading
	require.NoError(t, collector.CollectGarbage(t.Context()))
	require.Equal(t, justReplaced, f.objects("runs/"))
}
