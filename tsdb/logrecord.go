package tsdb

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/field"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/stream"
	"github.com/halitedb/halite/tsdb/wal"
)

// A WAL record holds one Write. Numbers are uvarints unless a width is given.
//
//	record      table, first salt, last salt, length, definition..., section...
//	definition  id, length, labelset.Set
//	section     family, entry count, entry..., length (4, little-endian), stream
//	entry       varint: twice the id's distance from the one before, plus 1 if a
//	            sample count follows; else the entry has one sample
//
// The stream holds the samples of all entries, from base time 0.

// An Address says which regions a WAL record is for. It names salts and not a
// region, so that after a split both daughters replay what their parent logged.
type Address struct {
	Table uint64
	Span  rowkey.Span
}

func appendDefinition(dst []byte, id uint32, set labelset.Set) []byte {
	return field.AppendSized(binary.AppendUvarint(dst, uint64(id)), set)
}

func appendLogRecord(dst []byte, to Address, w *Write) []byte {
	for _, number := range [...]uint64{to.Table, uint64(to.Span.First), uint64(to.Span.Last), uint64(len(w.definitions))} {
		dst = binary.AppendUvarint(dst, number)
	}
	dst = append(dst, w.definitions...)
	for family, entries := range w.Entries {
		if len(entries) > 0 {
			dst = appendSection(append(dst, byte(family)), entries, w.Samples)
		}
	}
	return dst
}

func appendSection(dst []byte, entries []memstore.Entry, samples *sample.Column) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(entries)))
	var before int64
	for _, e := range entries {
		step := (int64(e.ID) - before) << 1
		if count := e.To - e.From; count == 1 {
			dst = binary.AppendVarint(dst, step)
		} else {
			dst = binary.AppendUvarint(binary.AppendVarint(dst, step|1), uint64(count))
		}
		before = int64(e.ID)
	}
	dst = append(dst, 0, 0, 0, 0)
	start := len(dst)
	encoder := stream.NewEncoder(0)
	for _, e := range entries {
		dst = encoder.Append(dst, samples, int(e.From), int(e.To))
	}
	dst = encoder.Flush(dst)
	binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

var errMalformedRecord = errors.New("malformed WAL record")

// A LogRecord is a decoded WAL record. The zero value is ready for Decode.
type LogRecord struct {
	Address
	definitions []definition
	entries     [sample.NumFamilies][]memstore.Entry
	samples     sample.Column
	kept        []memstore.Entry
}

type definition struct {
	id  uint32
	set labelset.Set
}

// Decode replaces the contents of l, which points into record afterwards.
func (l *LogRecord) Decode(record []byte) error {
	d := field.Reader{Rest: record}
	l.Address = readAddress(&d)
	l.definitions = l.definitions[:0]
	definitions := field.Reader{Rest: d.Sized()}
	for definitions.More() {
		l.definitions = append(l.definitions, definition{uint32(definitions.Below(UnknownID)), definitions.Sized()})
	}
	l.samples.Reset()
	for f := range l.entries {
		l.entries[f] = l.entries[f][:0]
	}
	for d.More() {
		if err := l.decodeSection(&d); err != nil {
			return err
		}
	}
	if d.Failed || definitions.Failed {
		return errMalformedRecord
	}
	return nil
}

func (l *LogRecord) decodeSection(d *field.Reader) error {
	entries := &l.entries[d.Below(sample.NumFamilies)]
	id, end := int64(0), int64(l.samples.Len())
	for range d.Count(1) {
		step, count := d.Varint(), int64(1)
		if step&1 == 1 {
			count = d.Below(math.MaxInt32 + 1)
		}
		if id, end = id+step>>1, end+count; count == 0 || end > math.MaxInt32 {
			return errMalformedRecord
		}
		*entries = append(*entries, memstore.Entry{ID: uint32(id), From: int32(end - count), To: int32(end)})
	}
	length := d.Bytes(4)
	if d.Failed {
		return errMalformedRecord
	}
	if err := stream.Decode(&l.samples, d.Bytes(uint64(binary.LittleEndian.Uint32(length))), 0); err != nil {
		return err
	}
	if int64(l.samples.Len()) != end {
		return errMalformedRecord
	}
	return nil
}

// Replay applies a record whose address covers the region, unless it is in the
// region's runs already.
func (r *Region) Replay(position wal.Position, l *LogRecord, now time.Time) error {
	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	if position <= r.view.record.Cut {
		return nil
	}
	if r.damage != nil {
		r.writer.skipped = cmp.Or(r.writer.skipped, position)
		return nil
	}
	return r.replay(position, l, now)
}

// replay needs writeMu.
func (r *Region) replay(position wal.Position, l *LogRecord, now time.Time) error {
	defer r.account()
	index := r.view.index
	for _, d := range l.definitions {
		r.writer.nextID = max(r.writer.nextID, d.id+1)
		if r.holds(d.set) {
			index.Insert(d.id, d.set)
		}
	}
	for family, entries := range l.entries {
		l.kept = l.kept[:0]
		for _, e := range entries {
			switch {
			case e.ID >= r.writer.nextID:
				return fmt.Errorf("region %d: the WAL has samples of series %d, which it never defined", r.id, e.ID)
			case l.Span == r.span || index.Has(e.ID):
				l.kept = append(l.kept, e)
			}
		}
		r.apply(sample.Family(family), l.kept, &l.samples, position, now)
	}
	return nil
}

func (r *Region) holds(set labelset.Set) bool { return r.span.Contains(set.Salt()) }

func readAddress(d *field.Reader) Address {
	const salts = math.MaxUint16 + 1
	return Address{d.Uvarint(), rowkey.Span{First: rowkey.Salt(d.Below(salts)), Last: rowkey.Salt(d.Below(salts))}}
}
