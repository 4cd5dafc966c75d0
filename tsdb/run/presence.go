package run

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/idtable"
	"github.com/halitedb/halite/tsdb/sample"
)

// HourMillis is the precision of a Presence.
const HourMillis = 60 * 60 * 1000

// An hourSet has a bit for each hour of a UTC day.
type hourSet uint32

func hourOfDay(t int64) int64 {
	return (t%rowkey.DayMillis + rowkey.DayMillis) % rowkey.DayMillis / HourMillis
}

// A presenceWriter notes in which hours of one day each series has samples.
type presenceWriter struct {
	hours idtable.Table
}

func (w *presenceWriter) add(id uint32, hours hourSet) {
	w.hours.Set(id, w.hours.Get(id)|uint32(hours))
}

func (w *presenceWriter) appendTo(dst []byte) []byte {
	var gaps, lengths, hourSets []int64
	var next int64
	for id, hours := range w.hours.All() {
		if n := len(gaps); n > 0 && int64(id) == next && hourSets[n-1] == int64(hours) {
			lengths[n-1]++
		} else {
			gaps, lengths, hourSets = append(gaps, int64(id)-next), append(lengths, 1), append(hourSets, int64(hours))
		}
		next = int64(id) + 1
	}
	return codec.AppendInts(codec.AppendInts(codec.AppendInts(dst, gaps), lengths), hourSets)
}

// A Presence says which series have samples in each hour of a run, so that
// selectors and label queries need not open tiles. It is immutable.
type Presence struct {
	all    *roaring.Bitmap
	groups []presenceGroup
}

// A presenceGroup is the series that have samples in the same hours of a day.
type presenceGroup struct {
	day   rowkey.Day
	hours hourSet
	ids   *roaring.Bitmap
}

// All returns the series of the run. The caller must not change the result.
func (p *Presence) All() *roaring.Bitmap { return p.all }

// In yields sets, not to be changed, whose union is the series with samples in
// the hours that r touches.
func (p *Presence) In(r sample.Range) iter.Seq[*roaring.Bitmap] {
	return func(yield func(*roaring.Bitmap) bool) {
		for _, g := range p.groups {
			part := r.Intersect(sample.Range{Min: g.day.Start(), Max: g.day.End()})
			if part.IsEmpty() {
				continue
			}
			wanted := hourSet(2<<hourOfDay(part.Max) - 1<<hourOfDay(part.Min))
			if g.hours&wanted != 0 && !yield(g.ids) {
				return
			}
		}
	}
}

// Presence returns the presence of a run's series.
func (r *Reader) Presence(info *Info) (*Presence, error) {
	if p, ok := r.store.presence.get(info.ID); ok {
		return p, nil
	}
	r.key = presenceKey(r.key, info.ID)
	_, cell, err := r.seekExisting()
	var p *Presence
	if err == nil {
		p, err = decodePresence(cell, int(min(info.Samples, math.MaxInt32)))
	}
	if err != nil {
		return nil, r.store.damage(info.ID, err)
	}
	const bitmapOverhead = 200
	size := p.all.GetSizeInBytes()
	for _, g := range p.groups {
		size += g.ids.GetSizeInBytes() + bitmapOverhead
	}
	r.store.presence.put(info.ID, p, int64(size))
	return p, nil
}

var errMalformedPresence = errors.New("malformed presence cell")

func decodePresence(cell []byte, mostSeries int) (*Presence, error) {
	p := &Presence{all: roaring.New()}
	var day rowkey.Day
	var lists [3][]int64
	for len(cell) > 0 {
		step, n := binary.Varint(cell)
		if n <= 0 {
			return nil, errMalformedPresence
		}
		day, cell = day+rowkey.Day(step), cell[n:]
		for i := range lists {
			var err error
			if lists[i], cell, err = codec.DecodeInts(lists[i][:0], cell, mostSeries); err != nil {
				return nil, err
			}
		}
		if err := p.addDay(day, lists[0], lists[1], lists[2]); err != nil {
			return nil, err
		}
	}
	for _, g := range p.groups {
		g.ids.RunOptimize()
		p.all.Or(g.ids)
	}
	return p, nil
}

func (p *Presence) addDay(day rowkey.Day, gaps, lengths, hourSets []int64) error {
	if len(lengths) != len(gaps) || len(hourSets) != len(gaps) {
		return errMalformedPresence
	}
	byHours := map[hourSet]*roaring.Bitmap{}
	var next uint64
	for i, gap := range gaps {
		first, hours := next+uint64(gap), hourSet(hourSets[i])
		if next = first + uint64(lengths[i]); gap < 0 || lengths[i] < 0 || first > math.MaxUint32 || next > math.MaxUint32 {
			return errMalformedPresence
		}
		ids := byHours[hours]
		if ids == nil {
			ids = roaring.New()
			byHours[hours], p.groups = ids, append(p.groups, presenceGroup{day, hours, ids})
		}
		if lengths[i] == 1 {
			ids.Add(uint32(first))
		} else {
			ids.AddRange(first, next)
		}
	}
	return nil
}
