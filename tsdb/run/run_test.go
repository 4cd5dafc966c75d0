package run

import (
	"log/slog"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func openStore(t testing.TB) *Store {
	s, err := Open(vfs.NewMem(), "", 8<<20, slog.Default())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// writeRun stores series 0 to 9 of metric 1. Series n has samples in hour n of days 0 and 1.
func writeRun(t testing.TB, s *Store) *Info {
	w := s.NewWriter(Info{}, Format{Compression: NoCompression, Bloom: true}, 0, 1)
	for id := range uint32(10) {
		for day := range rowkey.Day(2) {
			start := day.Start() + int64(id)*HourMillis
			w.Add(id, &sample.Column{Times: []int64{start, start + 1}, Values: []float64{1, float64(id)}}, new(sample.Column), true)
		}
		if id == 4 {
			_, err := w.EndPage(1, 4)
			require.NoError(t, err)
		}
	}
	_, err := w.EndPage(1, FinalPage)
	require.NoError(t, err)
	info, err := w.Finish()
	require.NoError(t, err)
	return &info
}

func TestPagesComeNewestDayFirst(t *testing.T) {
	s := openStore(t)
	info := writeRun(t, s)
	var r Reader
	r.Open(s)
	defer r.Close()
	pages := func(metric rowkey.Metric, within sample.Range, ids ...uint32) (found [][2]int) {
		require.NoError(t, r.Pages(info, metric, ids, within, func(p *Page) bool {
			found = append(found, [2]int{int(p.Day()), int(p.IDs[0])})
			return true
		}))
		return found
	}
	require.Equal(t, [][2]int{{1, 0}, {1, 5}, {0, 0}, {0, 5}}, pages(1, sample.AllTime(), 4, 5))
	require.Equal(t, [][2]int{{1, 5}, {0, 5}}, pages(1, sample.AllTime(), 7))
	require.Equal(t, [][2]int{{0, 0}}, pages(1, sample.Range{Max: 5}, 0, 4))
	require.Empty(t, pages(2, sample.AllTime(), 0))
	require.EqualValues(t, 1, s.Metrics().BloomRejects)
}

func TestPresence(t *testing.T) {
	s := openStore(t)
	info := writeRun(t, s)
	var r Reader
	r.Open(s)
	defer r.Close()
	p, err := r.Presence(info)
	require.NoError(t, err)
	require.EqualValues(t, 10, p.All().GetCardinality())
	in := func(from, to int64) []uint32 {
		return roaring.FastOr(slices.Collect(p.In(sample.Range{Min: from, Max: to}))...).ToArray()
	}
	require.Equal(t, []uint32{2, 3}, in(3*HourMillis-1, 4*HourMillis-1))
	require.Equal(t, []uint32{0, 9}, in(9*HourMillis, rowkey.DayMillis))
	require.Empty(t, in(10*HourMillis, rowkey.DayMillis-1))
}

func TestRunsNeverOverlapAndGoWithTheirLastReference(t *testing.T) {
	s := openStore(t)
	var files []File
	for range 50 {
		files = append(files, writeRun(t, s).File)
	}
	require.Zero(t, s.Metrics().OverlappingRuns)
	require.NoError(t, s.Acquire(files[0]))
	s.Release(files...)
	left, err := s.files.list()
	require.NoError(t, err)
	require.Equal(t, []ID{files[0].ID}, left)
}

func TestPebbleIsReplacedUnderItsReaders(t *testing.T) {
	s := openStore(t)
	kept, first := writeRun(t, s), s.pebble.current
	var early, late Reader
	read := func(r *Reader) {
		pages := 0
		require.NoError(t, r.Pages(kept, 1, []uint32{0}, sample.AllTime(), func(*Page) bool { pages++; return true }))
		require.Equal(t, 2, pages)
	}
	early.Open(s)
	defer early.Close()
	read(&early)
	for id := range ID(mostDetached + 1) {
		require.NoError(t, s.Acquire(File{ID: id, Size: 1}))
		s.Release(File{ID: id, Size: 1})
	}
	require.NotSame(t, first, s.pebble.current)
	late.Open(s)
	defer late.Close()
	read(&late)
	read(&early)
}

func FuzzPresence(f *testing.F) {
	var w presenceWriter
	w.add(3, 1)
	w.add(4, 1)
	w.add(90, 6)
	f.Add(w.appendTo([]byte{2}))
	f.Fuzz(func(t *testing.T, cell []byte) {
		if p, err := decodePresence(cell, 100); err == nil {
			for ids := range p.In(sample.AllTime()) {
				require.Equal(t, ids.GetCardinality(), ids.AndCardinality(p.All()))
			}
		}
	})
}

func FuzzDirectory(f *testing.F) {
	var row rowWriter
	row.builder.Add(0, &sample.Column{Times: []int64{1}, Values: []float64{2}})
	row.idSteps = []int64{5}
	row.endPage(FinalPage)
	f.Add(row.bytes[row.cells[0].from:])
	f.Fuzz(func(t *testing.T, directory []byte) {
		p := Page{reader: new(Reader)}
		if p.load(new(Info), cellKey{}, directory) == nil {
			require.Len(t, p.IDs, p.tileEnds[len(p.tileEnds)-1])
		}
	})
}
