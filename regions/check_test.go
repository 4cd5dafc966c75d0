package regions_test

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/sample"
)

func tryCheck(t *testing.T, fs vfs.FS, setAside bool) (*regions.Report, error) {
	return regions.Check(t.Context(), regions.CheckOptions{FS: fs, Dir: "db", SetAside: setAside, Now: func() time.Time { return time.UnixMilli(noon) }})
}

func findingsIn(t *testing.T, fs vfs.FS) []regions.Finding {
	report, err := tryCheck(t, fs, false)
	require.NoError(t, err)
	return report.Findings
}

// filesIn returns the contents of the files in some folders of the data directory.
func filesIn(fs vfs.FS, folders ...string) map[string]string {
	files := map[string]string{}
	for _, folder := range folders {
		names, _ := fs.List("db/" + folder)
		for _, name := range names {
			f := must(fs.Open("db/" + folder + "/" + name))
			files["db/"+folder+"/"+name] = string(must(io.ReadAll(f)))
			_ = f.Close()
		}
	}
	return files
}

// A wreck is what a crash has left of a store, to be damaged further.
type wreck struct {
	disk    *vfs.MemFS
	want    contents
	regions []regions.RegionInfo
}

func (w wreck) copy() *vfs.MemFS {
	return w.disk.CrashClone(vfs.CrashCloneCfg{})
}

func seriesAt(metric string, at int64) contents {
	c := contents{}
	for i := range 12 {
		c[fmt.Sprintf(`%s{i="%d"}`, metric, i)] = every(1, at, at+3, rising)
	}
	return c
}

// newWreck has three regions, two of which share runs; a tombstone; and a WAL of
// two segments, whose later records use series that earlier ones define.
func newWreck(t *testing.T) wreck {
	w := wreck{disk: vfs.NewCrashableMem(), want: contents{}}
	s := openManual(t, regions.Options{FS: w.disk, PreSplit: 2})
	write := func(c contents) { s.write(c); w.want = join(w.want, c) }
	write(seriesAt("old", noon-day))
	s.write(seriesAt("deleted", noon-day))
	s.delete("deleted", sample.AllTime())
	require.NoError(t, s.table().Split(t.Context(), s.table().Regions()[0].ID))
	write(seriesAt("old", noon-hour))
	write(seriesAt("flushed", noon-hour))
	s.flush()
	write(seriesAt("logged", noon-3*minute))
	write(seriesAt("old", noon-2*minute))
	w.disk = w.copy()
	s = openManual(t, regions.Options{FS: w.disk})
	write(seriesAt("logged", noon-minute))
	write(seriesAt("old", noon))
	require.NoError(t, record.SyncDir(w.disk, "db/runs")) // or deleted runs, which nothing checks, would come back
	w.disk, w.regions = w.copy(), s.table().Regions()
	return w
}

// requireMended starts a server, and returns what it has. It must take writes, and keep them.
func requireMended(t *testing.T, fs *vfs.MemFS) contents {
	require.Empty(t, findingsIn(t, fs))
	s := openManual(t, regions.Options{FS: fs})
	got, added := s.read(everything), join(seriesAt("old", noon+minute), seriesAt("logged", noon+minute), seriesAt("fresh", noon))
	s.write(added)
	crashed := fs.CrashClone(vfs.CrashCloneCfg{})
	require.NoError(t, s.Close())
	require.Empty(t, findingsIn(t, crashed))
	s = openManual(t, regions.Options{FS: crashed})
	s.compact()
	requireSame(t, join(got, added), s.read(everything))
	require.NoError(t, s.Close())
	return got
}

// requireAccountedFor holds each sample that is gone against the findings.
func (w wreck) requireAccountedFor(t *testing.T, got contents, findings []regions.Finding) (lost int) {
	for series, samples := range got {
		require.Subset(t, w.want[series], samples, series)
	}
	for series, samples := range w.want {
		region := w.regions[slices.IndexFunc(w.regions, func(r regions.RegionInfo) bool { return r.Span.Contains(setOf(series).Salt()) })].ID
		for _, s := range samples {
			if slices.ContainsFunc(got[series], s.Equal) {
				continue
			}
			lost++
			require.True(t, slices.ContainsFunc(findings, func(f regions.Finding) bool {
				if strings.Contains(f.File, "wal") {
					return s.Time >= noon-3*minute
				}
				return f.Region == region && (strings.Contains(f.File, "records") || f.Loss != nil && f.Loss.Range.Contains(s.Time))
			}), "%s at %d is gone, but the findings are %+v", series, s.Time, findings)
		}
	}
	return lost
}

func TestCheckChangesNothingAndNeedsTheLock(t *testing.T) {
	w := newWreck(t)
	fs := w.copy()
	report := must(tryCheck(t, errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpLock && op.Kind != errorfs.OpFileClose {
			t.Errorf("check wrote to %s", op.Path)
		}
		return nil
	})), true))
	require.Equal(t, &regions.Report{Tables: 1, Regions: 3, Runs: len(filesIn(fs, "runs")), Bytes: report.Bytes, LogRecords: 12}, report)

	openManual(t, regions.Options{FS: fs})
	_, err := tryCheck(t, fs, false)
	require.ErrorContains(t, err, "a server may be using")
	_, err = tryCheck(t, vfs.NewMem(), false)
	require.ErrorContains(t, err, "not a data directory")
}

func TestDamageToEveryFileIsFoundAndSetAside(t *testing.T) {
	w := newWreck(t)
	rng := rand.New(rand.NewPCG(1, 2))
	files := filesIn(w.disk, "records", "runs", "wal")
	paths := slices.Sorted(maps.Keys(files))
	newestSegment := paths[len(paths)-2]
	for _, path := range paths[:len(paths)-1] { // the last is the WAL's empty marker
		size := len(files[path])
		damages := map[string]func([]byte) []byte{}
		if path == newestSegment {
			size /= 2 // its last frame, and its length, cannot be told from what a crash leaves
		} else {
			damages["missing"], damages["emptied"], damages["truncated"] = nil, func([]byte) []byte { return nil }, func(b []byte) []byte { return b[:size-1] }
		}
		for _, offset := range []int{0, size - 1, 20 + rng.IntN(size-20), 20 + rng.IntN(size-20)} {
			damages[fmt.Sprint("flipped at ", offset)] = func(b []byte) []byte { b[offset] ^= 1; return b }
		}
		for name, damage := range damages {
			t.Run(path+" "+name, func(t *testing.T) {
				fs := w.copy()
				if damage == nil {
					require.NoError(t, fs.Remove(path))
				} else {
					rewriteFile(t, fs, path, damage)
				}
				before := filesIn(fs, "records", "runs", "wal")
				findings := findingsIn(t, fs)
				require.NotEmpty(t, findings)
				require.True(t, damage == nil || slices.ContainsFunc(findings, func(f regions.Finding) bool { return f.File == path }), findings)
				require.Equal(t, before, filesIn(fs, "records", "runs", "wal"))

				report := must(tryCheck(t, fs, true))
				require.Equal(t, findings, report.Findings)
				if path == "db/records/catalog" {
					require.True(t, findings[0].Fatal)
					require.Equal(t, before, filesIn(fs, "records", "runs", "wal", "damaged"))
					return
				}
				w.requireAccountedFor(t, requireMended(t, fs), findings)
				if damage != nil {
					folder := fs.PathDir("damaged/1/" + strings.TrimPrefix(strings.TrimPrefix(path[len("db/"):], "runs/"), "records/"))
					require.Equal(t, before[path], filesIn(fs, folder)["db/"+folder+"/"+fs.PathBase(path)])
				}
			})
		}
	}
}

func recordOf(t *testing.T, fs vfs.FS, region uint64) *tsdb.Record {
	c := new(tsdb.Record)
	require.NoError(t, record.NewDir(fs, "db/records").Read(tsdb.RecordName(region), c))
	return c
}

func flipAt(offset int) func([]byte) []byte {
	return func(b []byte) []byte { b[offset] ^= 1; return b }
}

func TestDamagedRunCostsExactlyWhatIsReported(t *testing.T) {
	w := newWreck(t)
	fs, region := w.copy(), w.regions[2].ID
	info := recordOf(t, fs, region).Runs[1]
	rewriteFile(t, fs, "db/runs/"+info.ID.FileName(), flipAt(40))
	findings := must(tryCheck(t, fs, true)).Findings
	require.Equal(t, []regions.Finding{{
		Table: "default", Region: region, File: "db/runs/" + info.ID.FileName(),
		Problem: "the file is damaged: it fails its checksum",
		Lost:    fmt.Sprintf("up to %d values of the family samples, from 2024-10-04T11:00:00Z to 2024-10-04T11:00:00.002Z", info.Samples),
		Loss:    &tsdb.Loss{Range: sample.Range{Min: noon - hour, Max: noon - hour + 2}, Samples: info.Samples},
	}}, findings)
	require.EqualValues(t, info.Samples, w.requireAccountedFor(t, requireMended(t, fs), findings))
}

func TestRecordsAfterAGapInTheWALAreKept(t *testing.T) {
	w := newWreck(t)
	fs := w.copy()
	rewriteFile(t, fs, slices.Sorted(maps.Keys(filesIn(fs, "wal")))[0], flipAt(30))
	findings := must(tryCheck(t, fs, true)).Findings
	require.Regexp(t, `WAL records \d+ to \d+.*table default.*after them has samples up to 2024-10-04T11:58:00.002Z`, findings[0].Lost)
	for _, f := range findings[1:] {
		require.Equal(t, sample.Range{Min: noon - minute, Max: noon - minute + 2}, f.Loss.Range)
	}
	// The first write defined the series "logged", so their later samples go with it.
	maps.DeleteFunc(w.want, func(series string, _ []sample.Sample) bool { return strings.HasPrefix(series, "logged") })
	requireSame(t, w.want, requireMended(t, fs))
}

func TestIntactBlocksOfADictionaryAreKept(t *testing.T) {
	const series = 70_000 // more than one block holds
	fs := vfs.NewMem()
	s := openManual(t, regions.Options{FS: fs, PreSplit: 1})
	var b regions.Batch
	for i := range series {
		b.Add(sample.Samples, fmt.Appendf(nil, "\x01i\x10%016x", uint64(i)*0x9e3779b97f4a7c15), at(noon, 1))
	}
	must(s.table().Write(t.Context(), &b))
	region := s.table().Regions()[0].ID
	require.NoError(t, s.Close())
	rewriteFile(t, fs, "db/runs/"+recordOf(t, fs, region).Dictionary[0].ID.FileName(), flipAt(1000))

	findings := must(tryCheck(t, fs, true)).Findings
	lost := int(findings[1].Loss.Samples)
	require.Less(t, lost, series)
	require.Empty(t, findingsIn(t, fs))
	s.open()
	require.Equal(t, series-lost, s.Status().Series)
}

func TestRunsOfALostRecordAreKept(t *testing.T) {
	w := newWreck(t)
	fs := w.copy()
	runs := filesIn(fs, "runs")
	for _, r := range w.regions[1:] {
		require.NoError(t, fs.Remove("db/records/"+tsdb.RecordName(r.ID)))
	}
	findings := must(tryCheck(t, fs, true)).Findings
	require.NotEmpty(t, must(fs.List("db/damaged/1")))
	openManual(t, regions.Options{FS: fs})
	require.Subset(t, slices.Collect(maps.Values(filesIn(fs, "runs", "damaged/1"))), slices.Collect(maps.Values(runs)))
	require.Len(t, findings, 2)
}

func TestSeriesInTheWrongRowIsFound(t *testing.T) {
	fs := vfs.NewMem()
	s := openManual(t, regions.Options{FS: fs, PreSplit: 1})
	require.NoError(t, s.CreateTable("other", regions.Schema{PreSplit: 1}))
	other := must(s.Table("other"))
	s.write(contents{"a": {at(noon, 1)}})
	must(other.Write(t.Context(), contents{"b": {at(noon, 1)}}.batch(sample.Samples)))
	first, second := s.table().Regions()[0].ID, other.Regions()[0].ID
	require.NoError(t, s.Close())

	c := recordOf(t, fs, first)
	c.Dictionary = recordOf(t, fs, second).Dictionary
	require.NoError(t, record.NewDir(fs, "db/records").Write(tsdb.RecordName(first), c))
	require.Contains(t, findingsIn(t, fs)[0].Problem, `it is {__name__="b"}, which belongs in another row`)
}

func TestFaultAtEveryStepOfSettingAside(t *testing.T) {
	w := newWreck(t)
	inherited := recordOf(t, w.disk, w.regions[0].ID).Runs[0].ID
	segment := recordOf(t, w.disk, w.regions[2].ID).Dictionary[0].ID
	for _, path := range []string{"db/runs/" + inherited.FileName(), "db/runs/" + segment.FileName(), slices.Sorted(maps.Keys(filesIn(w.disk, "wal")))[0]} {
		rewriteFile(t, w.disk, path, flipAt(30))
	}
	w.disk = w.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})
	mended := w.copy()
	must(tryCheck(t, mended, true))
	want := requireMended(t, mended)
	require.NotEmpty(t, want)

	for n := 1; ; n++ {
		disk := &faultyDisk{storage: storage{mem: w.copy()}}
		plan := fault{at: n, failures: 1, err: syscall.EIO}
		if n%2 == 0 {
			plan = fault{at: n, failures: 1 << 30, err: syscall.EMFILE}
		}
		struck, _ := disk.during(plan, func() { _, _ = tryCheck(t, disk.fs(), true) })
		if !struck {
			require.Greater(t, n, 100)
			return
		}
		left := disk.mem
		if n%4 < 2 {
			left = left.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: rand.New(rand.NewPCG(uint64(n), 0))})
		}
		must(tryCheck(t, left, true))
		require.Empty(t, findingsIn(t, left), "operation %d", n)
		s := openManual(t, regions.Options{FS: left})
		requireSame(t, want, s.read(everything))
		require.NoError(t, s.Close())
	}
}

func TestBrokenInvariantsAreFound(t *testing.T) {
	w := newWreck(t)
	region := w.regions[2].ID
	check := func(mention string, fatal bool, edit func(*regions.Catalog, *tsdb.Record)) {
		t.Helper()
		fs, catalog := w.copy(), new(regions.Catalog)
		records, c := record.NewDir(fs, "db/records"), recordOf(t, fs, region)
		require.NoError(t, records.Read("catalog", catalog))
		edit(catalog, c)
		require.NoError(t, records.Write("catalog", catalog))
		require.NoError(t, records.Write(tsdb.RecordName(region), c))
		report := must(tryCheck(t, fs, true))
		require.Contains(t, fmt.Sprint(report.Findings), mention)
		require.Equal(t, fatal, report.SetAside == "")
	}
	inCatalog := func(mention string, edit func(*regions.Catalog, *regions.CatalogTable)) {
		t.Helper()
		check(mention, true, func(c *regions.Catalog, _ *tsdb.Record) { edit(c, &c.Tables[0]) })
	}
	inRecord := func(mention string, fatal bool, edit func(*tsdb.Record)) {
		t.Helper()
		check(mention, fatal, func(_ *regions.Catalog, c *tsdb.Record) { edit(c) })
	}
	inCatalog("no region holds the salts from 8000", func(_ *regions.Catalog, t *regions.CatalogTable) { t.Regions = t.Regions[:2] })
	inCatalog("from 0000 on exactly once", func(_ *regions.Catalog, t *regions.CatalogTable) { t.Regions = t.Regions[1:] })
	inCatalog("exactly once", func(_ *regions.Catalog, t *regions.CatalogTable) { slices.Reverse(t.Regions) })
	inCatalog("twice", func(c *regions.Catalog, _ *regions.CatalogTable) { c.NextID-- })
	inCatalog("twice", func(c *regions.Catalog, t *regions.CatalogTable) { c.Tables = append(c.Tables, *t) })
	inCatalog("versions", func(_ *regions.Catalog, t *regions.CatalogTable) { t.Schema.Samples.Versions = -1 })

	inRecord("that of region", true, func(c *tsdb.Record) { c.Region++ })
	inRecord("not an aligned range", true, func(c *tsdb.Record) { c.Span.Last-- })
	inRecord("but the region is at", true, func(c *tsdb.Record) { c.Seq-- })
	inRecord("out of sequence", true, func(c *tsdb.Record) { slices.Reverse(c.Runs) })
	inRecord("tombstone", true, func(c *tsdb.Record) { c.Tombstones[0].Seq = 99 })
	inRecord("neither is the newer", true, func(c *tsdb.Record) { c.Runs[1].Seq, c.Runs[1].Range = c.Runs[0].Seq, c.Runs[0].Range })
	inRecord("named twice", true, func(c *tsdb.Record) { c.Runs[1].File = c.Runs[0].File })
	inRecord("no known family", true, func(c *tsdb.Record) { c.Runs[0].Family = 9 })
	inRecord("is for the salts", true, func(c *tsdb.Record) { c.Runs[0].Span = w.regions[0].Span })
	inRecord("room for", true, func(c *tsdb.Record) { c.NextID-- })

	inRecord("but its record says", false, func(c *tsdb.Record) { c.Runs[0].Range.Max++ })
	inRecord("but its record says", false, func(c *tsdb.Record) { c.Dictionary[0].Series-- })
	inRecord("outside its ids", false, func(c *tsdb.Record) { c.Dictionary[0].From++; c.NextID += 9 })
	inRecord("in neither the dictionary nor the WAL", false, func(c *tsdb.Record) { c.Dictionary = nil })
	inRecord("in neither the dictionary nor the WAL", false, func(c *tsdb.Record) { c.Cut += 3 })
	inRecord("salts outside", false, func(c *tsdb.Record) {
		c.Dictionary[0].File = recordOf(t, w.disk, w.regions[0].ID).Dictionary[0].File
	})
}

func TestFormatOfALaterReleaseIsNotDamage(t *testing.T) {
	w := newWreck(t)
	fs := w.copy()
	rewriteFile(t, fs, "db/records/"+tsdb.RecordName(w.regions[0].ID), func(b []byte) []byte {
		return []byte(strings.Replace(string(b), "halite-record 1", "halite-record 2", 1))
	})
	_, err := tryCheck(t, fs, true)
	require.ErrorContains(t, err, "format version 2")
}
