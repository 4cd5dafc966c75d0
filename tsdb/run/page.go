package run

import (
	"bytes"
	"errors"
	"slices"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/stream"
	"github.com/halitedb/halite/tsdb/tile"
)

// maxPageColumns allows each series of a page a sample in every millisecond.
const maxPageColumns = PageSeries * (rowkey.DayMillis/columnSamples + 1)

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
	from, to  int // the columns of the open tile

	timesID uint32
	times   []int64

	overwritten map[uint32][]byte // nil until asked for
}

// Day returns the day of the page's row.
func (p *Page) Day() rowkey.Day { return p.key.row.Day }

func (p *Page) load(info *Info, key cellKey, directory []byte) (err error) {
	p.Run, p.key, p.from, p.to, p.times, p.overwritten = info, key, 0, 0, nil, nil
	r := p.reader
	tiles, rest := cutUvarint(directory)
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
	p.from, p.to = from, p.tileEnds[n]
	p.reader.stats.TilesRead++
	return nil
}

// Times returns all timestamps of a column. They are shared: the caller may keep
// them, but not modify them.
func (p *Page) Times(column int) ([]int64, error) {
	err := p.loadTimes(column)
	return p.times, p.reader.store.damage(p.Run.ID, err)
}

func (p *Page) loadTimes(column int) error {
	if err := p.open(column); err != nil {
		return err
	}
	id, err := p.tile.TimesID(column - p.from)
	if err == nil && (p.times == nil || id != p.timesID) {
		p.timesID = id
		p.times, err = p.reader.times(timesKey{p.Run.ID, id})
	}
	return err
}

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
	for len(cell) > 0 {
		id, rest := cutUvarint(cell)
		if streams[uint32(id)], cell = cutSized(rest); cell == nil {
			return nil, errors.New("malformed cell of overwritten values")
		}
	}
	return streams, nil
}
