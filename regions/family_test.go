package regions_test

import (
	"bytes"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

func note(t int64, text string) sample.Sample {
	return sample.Sample{Time: t, Kind: sample.Bytes, Blob: []byte(text)}
}

func (s *testStore) writeFamily(family sample.Family, c contents) {
	written, err := s.table().Write(s.t.Context(), c.batch(family))
	require.NoError(s.t, err)
	require.NoError(s.t, written.Cause)
}

func (s *testStore) readFamily(family sample.Family) (current, overwritten contents) {
	current, overwritten, _, err := scan(s.t, s.table(), tsdb.Request{Family: family, Range: sample.AllTime(), Versions: true})
	require.NoError(s.t, err)
	return current, overwritten
}

func (s *testStore) diskHolds(text string) bool {
	for _, path := range s.runFiles() {
		f := must(s.opts.FS.Open(path))
		contents := must(io.ReadAll(f))
		require.NoError(s.t, f.Close())
		if bytes.Contains(contents, []byte(text)) {
			return true
		}
	}
	return false
}

func metric(t *testing.T, registry *prometheus.Registry, name string) float64 {
	for _, family := range must(registry.Gather()) {
		if family.GetName() == name {
			return family.GetMetric()[0].GetCounter().GetValue() + family.GetMetric()[0].GetGauge().GetValue()
		}
	}
	require.Fail(t, "no such metric", name)
	return 0
}

func TestFamilyTTL(t *testing.T) {
	s := openManual(t, regions.Options{Retention: 72 * time.Hour})
	s.alter(func(schema *regions.Schema) {
		schema.Exemplars.TTL, schema.Notes.TTL = model.Duration(24*time.Hour), model.Duration(120*time.Hour)
	})
	for f := range sample.Family(sample.NumFamilies) {
		s.writeFamily(f, contents{"m": {note(noon, f.String())}})
	}
	s.flush()
	for _, gone := range []sample.Family{sample.Exemplars, sample.Samples, sample.Notes} {
		before, _ := s.readFamily(gone)
		requireSame(t, contents{"m": {note(noon, gone.String())}}, before)
		runs := s.Status().Runs
		s.pass(2 * day)
		after, _ := s.readFamily(gone)
		require.Empty(t, after)
		require.Less(t, s.Status().Runs, runs)
	}
	require.Empty(t, s.runFiles())
}

func TestCompressionReachesOldDataAtTheNextMajorCompaction(t *testing.T) {
	s := openManual(t, regions.Options{PreSplit: 1})
	notes := contents{}
	for i := range int64(500) {
		notes["m"] = append(notes["m"], note(noon-2*day+i, fmt.Sprintf("deployment %d of the checkout service has finished", i)))
	}
	s.writeFamily(sample.Notes, notes)
	var sizes []int64
	for _, compression := range []run.Compression{run.NoCompression, run.Snappy, run.Zstd} {
		s.alter(func(schema *regions.Schema) { schema.Notes.Compression = compression })
		s.pass(2 * hour)
		got, _ := s.readFamily(sample.Notes)
		requireSame(t, notes, got)
		sizes = append(sizes, s.Status().RunBytes)
	}
	require.IsDecreasing(t, sizes)
}

func TestBloomFilterAndBlockCacheAreConsulted(t *testing.T) {
	registry := prometheus.NewRegistry()
	s := openManual(t, regions.Options{PreSplit: 1, Registerer: registry})
	s.write(contents{"old": {at(noon-day, 1)}})
	s.write(contents{"new": {at(noon, 1)}})
	s.flush()
	change := func(name string) float64 {
		before := metric(t, registry, name)
		require.Len(t, s.read("new"), 1)
		return metric(t, registry, name) - before
	}
	require.Positive(t, change("halite_block_cache_misses_total"))
	require.Zero(t, change("halite_block_cache_misses_total"))
	require.Positive(t, change("halite_block_cache_hits_total"))
	require.EqualValues(t, 1, change("halite_bloom_rejects_total"))

	s.alter(func(schema *regions.Schema) { schema.Samples.NoBloom = true })
	s.compact()
	require.Zero(t, change("halite_bloom_rejects_total"))
}

func TestInMemoryFamilyReadsItsFileOnce(t *testing.T) {
	var reads atomic.Int64
	s := openManual(t, regions.Options{PreSplit: 1, FS: errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileReadAt {
			reads.Add(1)
		}
		return nil
	}))})
	s.write(manySeries("m", 0, 2000, noon-hour))
	for _, inMemory := range []bool{false, true} {
		s.alter(func(schema *regions.Schema) { schema.Samples.InMemory = inMemory })
		s.compact()
		s.read(`m{n="1"}`)
		reads.Store(0)
		require.Len(t, s.read("m"), 2000)
		require.Equal(t, inMemory, reads.Load() == 0)
	}
}

func TestSurplusVersionsLeaveTheDisk(t *testing.T) {
	s := openManual(t, regions.Options{})
	s.alter(func(schema *regions.Schema) { schema.Notes.Compression = run.NoCompression })
	for _, text := range []string{"first", "second", "second", "third", "fourth"} {
		s.writeFamily(sample.Notes, contents{"m": {note(noon, text)}})
		s.flush()
	}
	s.inEveryState(func() {
		current, overwritten := s.readFamily(sample.Notes)
		requireSame(t, contents{"m": {note(noon, "fourth")}}, current)
		requireSame(t, contents{"m": {note(noon, "second"), note(noon, "third")}}, overwritten)
	})
	require.False(t, s.diskHolds("first"))
	require.True(t, s.diskHolds("third"))

	s.alter(func(schema *regions.Schema) { schema.Notes.Versions = 1 })
	s.compact()
	require.False(t, s.diskHolds("third"))
	require.True(t, s.diskHolds("fourth"))
}

func TestDeletedDataLeavesTheDisk(t *testing.T) {
	s := openManual(t, regions.Options{PreSplit: 1})
	s.alter(func(schema *regions.Schema) { schema.Notes.Compression = run.NoCompression })
	s.writeFamily(sample.Notes, contents{"a": {note(noon, "secret"), note(noon, "private")}, "b": {note(noon, "public")}})
	s.delete("a", sample.AllTime())
	require.NoError(t, s.table().Split(t.Context(), s.table().Regions()[0].ID))
	require.True(t, s.diskHolds("secret"))
	s.pass(day)
	require.False(t, s.diskHolds("secret") || s.diskHolds("private"))
	require.True(t, s.diskHolds("public"))
	s.restart()
	require.Equal(t, 1, s.Status().Series)
	for _, r := range s.table().Regions() {
		require.Zero(t, r.Tombstones)
	}
}
