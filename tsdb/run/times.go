package run

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/codec"
)

// timesCellBytes keeps the walk to one column of a cell short.
const timesCellBytes = 4 << 10

var timesSeed = rand.Uint64()

// A timesWriter numbers the distinct timestamp columns of a run. All series of
// one target share theirs, whatever their metric.
type timesWriter struct {
	known map[xxh3.Uint128]timesEntry
	cells []timesCell

	scratch []byte
}

type timesEntry struct {
	id    uint32
	hours hourSet
}

type timesCell struct {
	count int
	bytes []byte
}

// add returns the number of a column within one day, and the hours that it touches.
func (w *timesWriter) add(times []int64) (uint32, hourSet) {
	raw := unsafe.Slice((*byte)(unsafe.Pointer(&times[0])), 8*len(times))
	hash := xxh3.Hash128Seed(raw, timesSeed)
	entry, ok := w.known[hash]
	if ok {
		return entry.id, entry.hours
	}
	if w.known == nil {
		w.known = map[xxh3.Uint128]timesEntry{}
	}
	entry.id = uint32(len(w.known))
	for _, t := range times {
		entry.hours |= 1 << hourOfDay(t)
	}
	w.known[hash] = entry

	if len(w.cells) == 0 || len(w.cells[len(w.cells)-1].bytes) >= timesCellBytes {
		w.cells = append(w.cells, timesCell{})
	}
	cell := &w.cells[len(w.cells)-1]
	w.scratch = codec.AppendTimes(w.scratch[:0], times)
	cell.bytes = appendSized(cell.bytes, w.scratch)
	cell.count++
	return entry.id, entry.hours
}

func (w *timesWriter) writeTo(table *tableWriter) {
	end := 0
	for _, cell := range w.cells {
		end += cell.count
		w.scratch = append(binary.AppendUvarint(w.scratch[:0], uint64(cell.count)), cell.bytes...)
		table.set(numberedKey(nil, table.file.ID, sectionTimes, uint32(end-1)), w.scratch)
	}
}

type timesKey struct {
	run    ID
	column uint32
}

var errMalformedTimes = errors.New("malformed timestamp table")

// times returns a timestamp column, which is shared and must not be modified.
func (r *Reader) times(key timesKey) ([]int64, error) {
	if times, ok := r.store.times.get(key); ok {
		return times, nil
	}
	r.key = numberedKey(r.key, key.run, sectionTimes, key.column)
	cellKey, cell, err := r.seekExisting()
	if err != nil {
		return nil, err
	}
	last, err := parseNumberedKey(cellKey)
	if err != nil {
		return nil, err
	}
	if r.decodedTimes, err = decodeTimesCell(r.decodedTimes, cell, last-key.column); err != nil {
		return nil, err
	}
	times := slices.Clone(r.decodedTimes)
	r.store.times.put(key, times, 8*int64(cap(times)))
	return times, nil
}

// decodeTimesCell decodes into buffer the column of a cell that has so many later ones.
func decodeTimesCell(buffer []int64, cell []byte, later uint32) ([]int64, error) {
	count, cell := cutUvarint(cell)
	var encoded []byte
	for n := count; n > uint64(later) && cell != nil; n-- {
		encoded, cell = cutSized(cell)
	}
	times, err := codec.DecodeTimes(buffer[:0], encoded)
	if err == nil && (len(times) == 0 || rowkey.DayOf(times[0]) != rowkey.DayOf(times[len(times)-1])) {
		err = errMalformedTimes
	}
	return times, err
}
