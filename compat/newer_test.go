package compat

import (
	"bytes"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/backup"
	"github.com/halitedb/halite/query/opentsdb/notes"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/regions/metadata"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	newerRecord = "halite-record 9 whatever follows"
	newerNamed  = "format version 9"
)

func (files tree) named(t *testing.T, prefix string) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	require.NotEmpty(t, names, prefix)
	return names
}

func (files tree) with(name, contents string) tree {
	changed := maps.Clone(files)
	changed[name] = []byte(contents)
	return changed
}

// liveRecords returns the commit records that count.
func (files tree) liveRecords(t *testing.T) map[string]*tsdb.Record {
	records := map[string]*tsdb.Record{}
	for _, c := range must(regions.ReadManifest(t.Context(), files.inBucket(t).bucket)).Records {
		records[record.Folder+tsdb.RecordName(c.Region)] = c
	}
	return records
}

// requireRefusal has a server and `halite check --set-aside` try a store.
func requireRefusal(t *testing.T, p place, mention string) {
	t.Helper()
	before := p.hashes(t)
	_, err := p.tryOpen(frozenAt)
	require.ErrorContains(t, err, mention)
	report, err := p.check(t, p.bucket == nil)
	if err == nil {
		require.NotEmpty(t, report.Findings)
		require.Contains(t, report.Findings[0].Problem, "unknown to this release")
	}
	require.Equal(t, before, p.hashes(t))
}

func TestNewerRecordsAreRefused(t *testing.T) {
	for kind, place := range map[string]func(tree, *testing.T) place{"directory": tree.inDirectory, "bucket": tree.inBucket} {
		files := frozen("v1", kind)
		for _, name := range append(slices.Collect(maps.Keys(files.liveRecords(t))), catalogFile) {
			t.Run(kind+"/"+name, func(t *testing.T) { requireRefusal(t, place(files.with(name, newerRecord), t), name+": "+newerNamed) })
		}
	}
}

func TestNewerLogsAreRefused(t *testing.T) {
	files := frozen("v1", "directory")
	for _, name := range files.named(t, "wal/after-") {
		newer := strings.Replace(name, ".v1.", ".v9.", 1)
		changed := files.with(newer, string(files[name]))
		delete(changed, name)
		requireRefusal(t, changed.inDirectory(t), newer+" is unknown to this release")
	}

	objects := frozen("v1", "bucket")
	for _, log := range objects.named(t, "fenced/") {
		// One incarnation writes one version, so it is a whole log that is newer.
		sealed := "wal/" + strings.TrimPrefix(log, "fenced/")
		for _, isSealed := range []bool{true, false} {
			changed := maps.Clone(objects)
			for _, name := range objects.named(t, "wal/") {
				if strings.HasPrefix(name, sealed) == isSealed {
					changed[name] = bytes.Replace(objects[name], []byte("halwal1"), []byte("halwal9"), 1)
				}
			}
			requireRefusal(t, changed.inBucket(t), "is unknown to this release")
		}
	}
}

func TestNewerPinStopsGarbageCollection(t *testing.T) {
	objects := frozen("v1", "bucket")
	p := objects.with(objects.named(t, "pins/")[0], newerRecord).inBucket(t)
	s := p.open(t, frozenAt)
	before := p.hashes(t)
	require.ErrorContains(t, s.CollectGarbage(t.Context()), newerNamed)
	require.Equal(t, before, p.hashes(t))
}

func TestNewerBackupsAreRefused(t *testing.T) {
	snapshot := must(frozen("v1", "directory").inDirectory(t).open(t, frozenAt).Snapshot(t.Context()))
	defer snapshot.Close()
	for manifest, mention := range map[string]string{
		newerRecord: newerNamed,
		string(must(record.Encode(map[string]any{"format": 9}))):                                        "has format 9",
		string(must(record.Encode(map[string]any{"format": 1, "snapshot": map[string]int{"more": 1}}))): "not one that this release",
	} {
		newer := frozen("v1", "backup").with("manifest", manifest)
		for _, p := range []place{newer.inDirectory(t), newer.inBucket(t)} {
			before, target := p.hashes(t), tree{}.inBucket(t)
			_, err := backup.Restore(t.Context(), p.archive(), target.archive(), backup.Options{})
			require.ErrorContains(t, err, mention)
			_, err = backup.Check(t.Context(), p.archive(), nil)
			require.ErrorContains(t, err, mention)
			_, err = backup.Take(t.Context(), snapshot, p.archive(), backup.Options{Replace: true})
			require.ErrorContains(t, err, mention)
			require.Equal(t, before, p.hashes(t))
			require.Empty(t, target.tree(t))
		}
	}
}

// A run is not opened until it is read, so it is the read that fails.
func TestNewerRunsAreNotRead(t *testing.T) {
	var table objstorage.MemObj
	comparer := *pebble.DefaultComparer
	comparer.Name = "halite.9"
	w := sstable.NewWriter(&table, sstable.WriterOptions{Comparer: &comparer, TableFormat: sstable.TableFormatPebblev4})
	require.NoError(t, w.Set([]byte("key"), nil))
	require.NoError(t, w.Close())

	for kind, choose := range map[string]func(*tsdb.Record) *run.File{
		"samples":    func(c *tsdb.Record) *run.File { return &c.Runs[0].File },
		"dictionary": func(c *tsdb.Record) *run.File { return &c.Dictionary[0].File },
	} {
		t.Run(kind, func(t *testing.T) {
			files := frozen("v1", "directory")
			records := files.liveRecords(t)
			name := slices.MaxFunc(slices.Collect(maps.Keys(records)), func(a, b string) int { return int(records[a].NextID) - int(records[b].NextID) })
			f := choose(records[name])
			f.Size, f.CRC = int64(len(table.Data())), crc32.Checksum(table.Data(), crc32.MakeTable(crc32.Castagnoli))
			files[run.Folder+f.ID.FileName()], files[name] = table.Data(), must(record.Encode(records[name]))

			p := files.inDirectory(t)
			before := p.hashes(t)
			_, err := p.check(t, true)
			require.ErrorContains(t, err, "halite.9")
			require.Equal(t, before, p.hashes(t))

			s := p.open(t, frozenAt)
			_, err = contents(t, s)
			require.ErrorContains(t, err, "halite.9")
			_ = s.Compact(t.Context()) // which may have no reason to read it
			require.Equal(t, table.Data(), p.tree(t)[run.Folder+f.ID.FileName()])
		})
	}
}

// Notes are cells, so the store opens. Their owners neither read nor add to them.
func TestNewerNotesAreRefused(t *testing.T) {
	blob := []byte(`{"version":9}`)
	check := func(series string, note sample.Sample, use func(*regions.Table) error) {
		t.Helper()
		p := frozen("v1", "directory").inDirectory(t)
		note.Kind, note.Blob = sample.Bytes, blob
		require.NoError(t, must(must(p.open(t, frozenAt).Table("default")).Write(t.Context(), batchOf(sample.Notes, series, note))).Cause)
		p = p.copy(t)
		table := must(p.open(t, frozenAt).Table("default"))
		before := p.hashes(t)
		require.ErrorContains(t, use(table), "version", series)
		require.Equal(t, before, p.hashes(t), series)
	}
	check(`__metadata__`, sample.Sample{Time: at(minute)}, func(table *regions.Table) error {
		return metadata.Write(t.Context(), table, []metadata.Entry{{Metric: "new", Help: "New."}})
	})
	check(`__replicas__{__unit__="eu"}`, sample.Sample{Time: sample.Timeless}, func(table *regions.Table) error {
		_, err := claim(t, table, "a", 0)
		return err
	})
	check(`__uid_metric__`, sample.Sample{Time: sample.Timeless + 2, Value: 9}, func(table *regions.Table) error {
		_, err := notes.Assign(t.Context(), table, []notes.Name{{Kind: notes.Metric, Text: "new"}})
		return err
	})
	check(`__annotation__`, sample.Sample{Time: at(0), Value: 9}, func(table *regions.Table) error {
		_, err := notes.Annotate(t.Context(), table, []notes.Edit{{Annotation: notes.Annotation{StartTime: at(0)}, Fields: notes.Notes}})
		return err
	})
}
