package run

import (
	"bytes"
	"hash/crc32"
	"io"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/tile"
)

func TestVerified(t *testing.T) {
	f := File{Size: 3, CRC: crc32.Checksum([]byte("run"), castagnoli)}
	require.NoError(t, iotest.TestReader(f.Verified(bytes.NewBufferString("run")), []byte("run")))
	for contents, mention := range map[string]string{"": "0 of its 3 bytes", "ru": "2 of its 3 bytes", "runs": "longer", "ran": "checksum"} {
		_, err := io.ReadAll(f.Verified(iotest.DataErrReader(bytes.NewBufferString(contents))))
		require.ErrorIs(t, err, ErrMismatch)
		require.ErrorContains(t, err, mention)
	}
}

func columnAt(times ...int64) *sample.Column {
	c := new(sample.Column)
	for _, t := range times {
		c.AppendFloat(t, float64(t*t%1_000_003)/7)
	}
	return c
}

func TestCheckCellsVisitsEverySample(t *testing.T) {
	s := openStore(t)
	long := make([]int64, 3*ColumnSamples/2)
	for i := range long {
		long[i] = int64(i)
	}
	w := s.NewWriter(Info{}, Format{Compression: Snappy, Bloom: true}, -1, 0)
	w.Add(7, columnAt(long...), columnAt(5, 5), true)
	w.Add(7, columnAt(-1), columnAt(), true)
	w.Add(2, columnAt(long...), columnAt(), true)
	_, err := w.EndPage(9, FinalPage)
	require.NoError(t, err)
	info, err := w.Finish()
	require.NoError(t, err)

	var visited [][3]int
	require.NoError(t, s.CheckFile(t.Context(), info.File))
	require.NoError(t, s.CheckCells(t.Context(), &info, func(metric rowkey.Metric, id uint32, times []int64) error {
		visited = append(visited, [3]int{int(metric), int(id), len(times)})
		return nil
	}))
	require.Equal(t, [][3]int{{9, 7, len(long)}, {9, 2, len(long)}, {9, 7, 1}}, visited)
}

// These runs pass every checksum: each is what a fault in a writer would leave.
func TestCheckCellsFindsWhatAWriterMustNotDo(t *testing.T) {
	s := openStore(t)
	check := func(mention string, misuse func(w *Writer, endPage func(PageBound))) {
		t.Helper()
		w := s.NewWriter(Info{}, Format{Compression: NoCompression}, 0, 0)
		endPage := func(bound PageBound) {
			_, err := w.EndPage(1, bound)
			require.NoError(t, err)
		}
		w.Add(5, columnAt(10, 20), columnAt(10), true)
		misuse(w, endPage)
		endPage(FinalPage)
		info, err := w.Finish()
		require.NoError(t, err)
		require.ErrorContains(t, s.CheckCells(t.Context(), &info, func(rowkey.Metric, uint32, []int64) error { return nil }), mention)
	}
	add := func(w *Writer, id uint32, times ...int64) { w.Add(id, columnAt(times...), columnAt(), true) }
	check("time 15 follows 20", func(w *Writer, _ func(PageBound)) { add(w, 5, 15) })
	check("stored twice", func(w *Writer, _ func(PageBound)) { add(w, 6, 1); add(w, 5, 10) })
	check("series 5 is outside its page", func(_ *Writer, endPage func(PageBound)) { endPage(4) })
	check("series 3 is outside its page", func(w *Writer, endPage func(PageBound)) { endPage(5); add(w, 3, 1) })
	check("no current one", func(w *Writer, _ func(PageBound)) { w.Add(6, columnAt(1), columnAt(2), true) })
	check("of another day", func(w *Writer, _ func(PageBound)) { w.rows[1] = w.rows[0]; delete(w.rows, 0) })
	check("has salt", func(w *Writer, endPage func(PageBound)) { endPage(FinalPage); w.info.Span.First++ })
	check("presence", func(w *Writer, _ func(PageBound)) { w.rows[0].presence.add(5, 1<<3) })
	check("its record says 3 samples", func(w *Writer, _ func(PageBound)) { w.info.Samples++ })
	check("of 2 series", func(w *Writer, _ func(PageBound)) { w.info.Series++ })
	check("from 9 to 20", func(w *Writer, _ func(PageBound)) { w.info.Range.Min-- })
	check("no directory names", func(w *Writer, _ func(PageBound)) { w.info.Overwritten = 0 })
	check("missing", func(w *Writer, _ func(PageBound)) { w.times = timesWriter{} })
}

func TestHasShape(t *testing.T) {
	require.True(t, hasShape([]float64{1, 1}, tile.Shape{Constant: true, Rising: true}))
	require.False(t, hasShape([]float64{1, 2}, tile.Shape{Constant: true}))
	require.False(t, hasShape([]float64{1, 2, 1}, tile.Shape{Rising: true}))
}
