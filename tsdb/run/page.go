package run

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"sort"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/field"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/stream"
	"github.com/halitedb/halite/tsdb/tile"
)

// maxPageColumns allows each series of a page a sample in every millisecond.
const maxPageColumns = PageSeries * (rowkey.DayMillis/ColumnSamples + 1)

var errMalformedPage = errors.New("malformed page directory")

// A Page is some series of one row. It holds one tile at a time, so reading its
// columns in ascending order is cheapest.
type Page struct {
	Run *Info
	// IDs holds the series of each column. The columns of one series are
	// adjacent and in order of time.
	IDs []uint32

	reader   *Reader
	key      cellKey
	tileEnds []int // the column after each tile's last

	tile      tile.Reader
	tileBytes []byte
	cache     tileCache
	from, to  int // the columns of the open tile

	timesID uint32
	times   []int64
	starts  map[int]int64 // of the columns that Start was asked about

	overwritten map[uint32][]byte // nil until asked for
}

// Day returns the day of the page's row.
func (p *Page) Day() rowkey.Day { return p.key.row.Day }

func (p *Page) load(info *Info, key cellKey, directory []byte) (err error) {
	p.Run, p.key, p.from, p.to, p.times, p.starts, p.overwritten = info, key, 0, 0, nil, nil, nil
	r := p.reader
	head := field.Reader{Rest: directory}
	tiles := head.Uvarint()
	rest := head.Rest
	if r.ints, rest, err = codec.DecodeInts(r.ints[:0], rest, maxPageColumns); err != nil {
		return err
	}
	p.IDs = slices.Grow(p.IDs[:0], len(r.ints))[:len(r.ints)]
	var id uint32
	for i, step := range r.ints {
		id += uint32(step)
		p.IDs[i] = id
	}
	if key.cell != directoryCell || tiles == 0 || tiles > uint64(len(p.IDs)) {
		return errMalformedPage
	}
	r.stats.Tiles += int64(tiles)
	if tiles == 1 {
		p.tileEnds, p.tileBytes = append(p.tileEnds[:0], len(p.IDs)), append(p.tileBytes[:0], rest...)
		return nil
	}
	if r.ints, _, err = codec.DecodeInts(r.ints[:0], rest, int(tiles)); err != nil {
		return err
	}
	p.tileEnds = p.tileEnds[:0]
	end := 0
	for _, columns := range r.ints {
		if columns <= 0 || columns > int64(len(p.IDs)-end) {
			return errMalformedPage
		}
		end += int(columns)
		p.tileEnds = append(p.tileEnds, end)
	}
	if end != len(p.IDs) || len(p.tileEnds) == 1 {
		return errMalformedPage
	}
	return nil
}

// cell returns another cell of the page, valid until the next seek, or nil.
func (p *Page) cell(number cellNumber) ([]byte, error) {
	want := cellKey{p.key.row, p.key.page, number}
	key, value, found, err := p.reader.seekCell(p.Run.ID, want)
	if !found || key != want {
		return nil, err
	}
	return value, nil
}

// open makes the tile that holds a column the current one.
func (p *Page) open(column int) error {
	if p.from <= column && column < p.to {
		return nil
	}
	p.from, p.to = 0, 0
	n, _ := slices.BinarySearch(p.tileEnds, column+1)
	if len(p.tileEnds) > 1 {
		value, err := p.cell(firstTileCell + cellNumber(n))
		if err != nil {
			return err
		}
		p.tileBytes = append(p.tileBytes[:0], value...)
	}
	if err := p.tile.Reset(p.tileBytes); err != nil {
		return err
	}
	from := 0
	if n > 0 {
		from = p.tileEnds[n-1]
	}
	if p.tile.Len() != p.tileEnds[n]-from {
		return errMalformedPage
	}
	p.from, p.to, p.tile.Cache = from, p.tileEnds[n], nil
	if p.reader.CacheValues {
		key := numbersKey{run: p.Run.ID, tile: cellKey{p.key.row, p.key.page, firstTileCell + cellNumber(n)}}
		p.cache, p.tile.Cache = tileCache{numbersCache: p.reader.store.numbers, key: key}, &p.cache
	}
	p.reader.stats.TilesRead++
	return nil
}

// Continues reports whether a column is of the same series as the one before.
func (p *Page) Continues(column int) bool {
	return column > 0 && column < len(p.IDs) && p.IDs[column] == p.IDs[column-1]
}

// Columns returns the columns from first up to end that may have samples in a
// range, among those of the series that starts at a column.
func (p *Page) Columns(column int, within sample.Range) (first, end int, err error) {
	if p.Continues(column + 1) {
		return p.searchColumns(column, within)
	}
	return column, column + 1, nil
}

func (p *Page) searchColumns(column int, within sample.Range) (first, end int, err error) {
	for end = column + 1; p.Continues(end); {
		end++
	}
	firstAfter := func(t int64, from int) int {
		return from + sort.Search(end-from, func(i int) bool {
			start, startErr := p.Start(from + i)
			err = cmp.Or(err, startErr)
			return start > t
		})
	}
	first = column
	if day := p.Day(); within.Min > max(day.Start(), p.Run.Range.Min) {
		first = firstAfter(within.Min, column+1) - 1
	}
	if day := p.Day(); within.Max < min(day.End(), p.Run.Range.Max) {
		end = firstAfter(within.Max, first)
	}
	return first, end, err
}

// Overlaps reports whether the page may have samples in a range.
func (p *Page) Overlaps(within sample.Range) bool {
	return within.Intersect(p.Run.Range).Overlaps(sample.Range{Min: p.Day().Start(), Max: p.Day().End()})
}

// Start returns the first time of a column, without decoding the others.
func (p *Page) Start(column int) (int64, error) {
	start, known := p.starts[column]
	if known {
		return start, nil
	}
	id, err := p.timesIDOf(column)
	var encoded []byte
	if err == nil {
		encoded, err = p.reader.encodedTimes(timesKey{p.Run.ID, id})
	}
	if err == nil {
		start, err = codec.FirstTime(encoded)
	}
	if err != nil {
		return 0, p.reader.store.damage(p.Run.ID, err)
	}
	if p.starts == nil {
		p.starts = map[int]int64{}
	}
	p.starts[column] = start
	return start, nil
}

// Times returns all timestamps of a column. They are shared: the caller may keep
// them, but not modify them.
func (p *Page) Times(column int) ([]int64, error) {
	id, err := p.timesIDOf(column)
	if err == nil && (p.times == nil || id != p.timesID || p.reader.ReadsOnce) {
		p.timesID = id
		p.times, err = p.reader.times(timesKey{p.Run.ID, id})
	}
	if err != nil {
		return nil, p.reader.store.damage(p.Run.ID, err)
	}
	return p.times, nil
}

func (p *Page) timesIDOf(column int) (uint32, error) {
	if err := p.open(column); err != nil {
		return 0, err
	}
	return p.tile.TimesID(column - p.from)
}

// Level is tile.Reader.Level. Times must have been called for the column just before.
func (p *Page) Level(column int) (value float64, ok bool) { return p.tile.Level(column - p.from) }

// AppendValues appends samples from up to to of a column to dst, without their
// times. Times must have been called for the column just before.
func (p *Page) AppendValues(dst *sample.Column, column, from, to int) (tile.Shape, error) {
	shape, err := p.tile.Decode(dst, column-p.from, p.times, from, to)
	return shape, p.reader.store.damage(p.Run.ID, err)
}

// AppendOverwritten appends the overwritten values of a series to dst.
func (p *Page) AppendOverwritten(dst *sample.Column, id uint32) error {
	if p.Run.Overwritten == 0 {
		return nil
	}
	var err error
	if p.overwritten == nil {
		err = p.loadOverwritten()
	}
	if err == nil {
		err = stream.Decode(dst, p.overwritten[id], p.Day().Start())
	}
	return p.reader.store.damage(p.Run.ID, err)
}

func (p *Page) loadOverwritten() error {
	cell, err := p.cell(overwrittenCell)
	if err == nil {
		p.overwritten, err = decodeOverwritten(bytes.Clone(cell))
	}
	return err
}

// decodeOverwritten returns the stream of each series, which points into the cell.
func decodeOverwritten(cell []byte) (map[uint32][]byte, error) {
	streams := map[uint32][]byte{}
	for r := (field.Reader{Rest: cell}); r.More(); {
		id := uint32(r.Uvarint())
		if streams[id] = r.Sized(); r.Failed {
			return nil, errors.New("malformed cell of overwritten values")
		}
	}
	return streams, nil
}
