package run

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/field"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/stream"
	"github.com/halitedb/halite/tsdb/tile"
)

const (
	// PageSeries is the most series that a page holds.
	PageSeries = 1024
	// ColumnSamples is the most samples that a column holds.
	ColumnSamples = 1 << 16

	tileBytes = 32 << 10
)

// A Writer writes one run of samples. It takes metrics in ascending order of
// their hash, and each metric's pages in ascending order of id.
type Writer struct {
	table     *tableWriter
	info      Info
	singleDay bool
	times     timesWriter
	rows      map[rowkey.Day]*rowWriter
	key       []byte
}

// A rowWriter collects one day of the current metric.
type rowWriter struct {
	// Of all metrics.
	presence presenceWriter
	series   int

	// The page being filled.
	builder     tile.Builder
	idSteps     []int64
	lastID      uint32
	tileColumns []int64
	tiles       []pendingCell
	overwritten []byte
	// The overwritten values of the series lastID, which are not yet in overwritten.
	history        []byte
	historyEncoder stream.Encoder

	// Whole pages. Later days sort first, so unless the run has only one day
	// they wait for the end of the metric.
	cells []pendingCell
	bytes []byte
}

type pendingCell struct {
	page     PageBound
	number   cellNumber
	from, to int // in rowWriter.bytes
}

// NewWriter starts a run for the days from first to last. Of info, the caller
// fills in what cannot be told from the samples.
func (s *Store) NewWriter(info Info, format Format, first, last rowkey.Day) *Writer {
	info.Range = sample.NoTime()
	return &Writer{table: s.newTableWriter(format), info: info, singleDay: first == last, rows: map[rowkey.Day]*rowWriter{}}
}

// Add puts one day of a series into the current page, or the next part of the day
// added last. The column is sorted and not empty. startsSet says that a tile may
// end before this series.
func (w *Writer) Add(id uint32, c, overwritten *sample.Column, startsSet bool) {
	n := c.Len()
	day := rowkey.DayOf(c.Times[0])
	row := w.rows[day]
	if row == nil {
		row = new(rowWriter)
		w.rows[day] = row
	}
	if len(row.idSteps) == 0 || id != row.lastID {
		row.endSeries()
		row.historyEncoder = stream.NewEncoder(day.Start())
		row.series++
	}
	for from := 0; from < n; from += ColumnSamples {
		if size := row.builder.Size(); size >= tileBytes && startsSet || size >= 4*tileBytes {
			row.endTile()
		}
		part := c.Slice(from, min(n, from+ColumnSamples))
		timesID, hours := w.times.add(part.Times)
		row.builder.Add(timesID, &part)
		row.idSteps, row.lastID = append(row.idSteps, int64(id)-int64(row.lastID)), id
		row.presence.add(id, hours)
	}
	if overwritten.Len() > 0 {
		row.history = row.historyEncoder.Append(row.history, overwritten, 0, overwritten.Len())
	}
	w.info.Range = w.info.Range.Union(sample.Range{Min: c.Times[0], Max: c.Times[n-1]})
	w.info.Series = max(w.info.Series, row.series)
	w.info.Samples += int64(n)
	w.info.Overwritten += int64(overwritten.Len())
}

func (r *rowWriter) endSeries() {
	if r.history = r.historyEncoder.Flush(r.history); len(r.history) > 0 {
		r.overwritten = field.AppendSized(binary.AppendUvarint(r.overwritten, uint64(r.lastID)), r.history)
		r.history = r.history[:0]
	}
}

func (r *rowWriter) endTile() {
	r.tileColumns = append(r.tileColumns, int64(r.builder.Len()))
	from := len(r.bytes)
	r.bytes = r.builder.Finish(r.bytes)
	r.tiles = append(r.tiles, pendingCell{number: firstTileCell + cellNumber(len(r.tiles)), from: from, to: len(r.bytes)})
}

func (r *rowWriter) endPage(page PageBound) {
	r.endSeries()
	r.endTile()
	from := len(r.bytes)
	r.bytes = codec.AppendInts(binary.AppendUvarint(r.bytes, uint64(len(r.tiles))), r.idSteps)
	if only := r.tiles[0]; len(r.tiles) == 1 {
		r.bytes, r.tiles = append(r.bytes, r.bytes[only.from:only.to]...), r.tiles[:0]
	} else {
		r.bytes = codec.AppendInts(r.bytes, r.tileColumns)
	}
	r.cells = append(r.cells, pendingCell{page, directoryCell, from, len(r.bytes)})
	for _, t := range r.tiles {
		t.page = page
		r.cells = append(r.cells, t)
	}
	if len(r.overwritten) > 0 {
		from = len(r.bytes)
		r.bytes = append(r.bytes, r.overwritten...)
		r.cells = append(r.cells, pendingCell{page, overwrittenCell, from, len(r.bytes)})
	}
	r.idSteps, r.lastID, r.tileColumns, r.tiles, r.overwritten = r.idSteps[:0], 0, r.tileColumns[:0], r.tiles[:0], r.overwritten[:0]
}

// EndPage closes the current page of a metric; FinalPage closes the metric too.
// It returns the number of bytes that this wrote.
func (w *Writer) EndPage(metric rowkey.Metric, page PageBound) (written int, err error) {
	for _, row := range w.rows {
		if len(row.idSteps) > 0 {
			row.endPage(page)
		}
	}
	if page != FinalPage && !w.singleDay {
		return 0, nil
	}
	for _, day := range slices.Backward(slices.Sorted(maps.Keys(w.rows))) {
		row := w.rows[day]
		for _, c := range row.cells {
			w.key = cellKey{rowkey.Key{Salt: w.info.Span.First, Metric: metric, Day: day}, c.page, c.number}.encode(w.key, w.table.file.ID)
			w.table.set(w.key, row.bytes[c.from:c.to])
			written += c.to - c.from
		}
		row.cells, row.bytes = row.cells[:0], row.bytes[:0]
	}
	return written, w.table.err
}

// IsEmpty reports that nothing has been added.
func (w *Writer) IsEmpty() bool { return w.info.Samples == 0 }

// Finish makes a run that is not empty durable, and acquires it.
func (w *Writer) Finish() (Info, error) {
	w.times.writeTo(w.table)
	var presence []byte
	var before rowkey.Day
	for _, day := range slices.Sorted(maps.Keys(w.rows)) {
		presence, before = w.rows[day].presence.appendTo(binary.AppendVarint(presence, int64(day-before))), day
	}
	w.table.set(presenceKey(w.key, w.table.file.ID), presence)
	var err error
	w.info.File, err = w.table.finish()
	return w.info, err
}

// Abort removes an unfinished run.
func (w *Writer) Abort() { w.table.abort() }
