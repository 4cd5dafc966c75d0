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
	"github.com/halitedb/halite/tsdb/field"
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
	for rest := times; len(rest) > 0; {
		entry.hours |= 1 << hourOfDay(rest[0])
		nextHour := rest[0] + HourMillis - (rest[0]%HourMillis+HourMillis)%HourMillis
		n, _ := slices.BinarySearch(rest[1:], nextHour)
		rest = rest[1+n:]
	}
	w.known[hash] = entry

	if len(w.cells) == 0 || len(w.cells[len(w.cells)-1].bytes) >= timesCellBytes {
		w.cells = append(w.cells, timesCell{})
	}
	cell := &w.cells[len(w.cells)-1]
	w.scratch = codec.AppendTimes(w.scratch[:0], times)
	cell.bytes = field.AppendSized(cell.bytes, w.scratch)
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
	encoded, err := r.encodedTimes(key)
	if err != nil {
		return nil, err
	}
	if r.ReadsOnce {
		r.onceTimes, err = decodeTimes(r.onceTimes[:0], encoded)
		return r.onceTimes, err
	}
	times, err := decodeTimes(nil, encoded)
	if err == nil {
		r.store.times.put(key, times, 8*int64(cap(times)))
	}
	return times, err
}

// encodedTimes returns the bytes of a timestamp column, valid until the next seek.
func (r *Reader) encodedTimes(key timesKey) ([]byte, error) {
	r.key = numberedKey(r.key, key.run, sectionTimes, key.column)
	cellKey, cell, err := r.seekExisting()
	if err != nil {
		return nil, err
	}
	last, err := parseNumberedKey(cellKey)
	return columnOfCell(cell, last-key.column), err
}

// columnOfCell returns the column of a cell that has so many later ones, or nil.
func columnOfCell(cell []byte, later uint32) (encoded []byte) {
	r := field.Reader{Rest: cell}
	for n := r.Uvarint(); n > uint64(later) && !r.Failed; n-- {
		encoded = r.Sized()
	}
	return encoded
}

func decodeTimes(buffer []int64, encoded []byte) ([]int64, error) {
	times, err := codec.DecodeTimes(buffer, encoded)
	if err == nil && (len(times) == 0 || rowkey.DayOf(times[0]) != rowkey.DayOf(times[len(times)-1])) {
		err = errMalformedTimes
	}
	return times, err
}
