package index

import (
	"encoding/binary"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/halitedb/halite/tsdb/idtable"
)

// EncodeSegment encodes the given series as blocks, each of which loads on its
// own, and hands them to emit, which may keep them. It leaves out unknown ids,
// and does not hold up writers.
func (x *Index) EncodeSegment(ids *roaring.Bitmap, emit func(block []byte) error) error {
	w := blockWriter{index: x}
	for id := range each(ids) {
		r, current := x.record(id)
		if !current {
			continue
		}
		w.add(id, r)
		if w.series >= blockSeries || w.labels >= blockLabels || w.textBytes >= blockTextBytes {
			if err := emit(w.finish()); err != nil {
				return err
			}
		}
	}
	if w.series == 0 {
		return nil
	}
	return emit(w.finish())
}

type blockWriter struct {
	index    *Index
	sections sections

	series, labels, textBytes int

	ids      spanSet
	columns  []writerColumn
	columnOf idtable.Table // by nameID: one more than its place in columns
	valueOf  idtable.Table // by pairID: one more than its number in its column
	patterns map[string]uint64
	pattern  []byte
}

// A writerColumn is the values of one name.
type writerColumn struct {
	predictor
	name  string
	pairs []pairID
}

func (w *blockWriter) add(id uint32, r record) {
	w.series++
	w.ids = w.ids.with(span{id, id})
	pattern := w.pattern[:0]
	for p := range r.pairs {
		entry := w.index.pair(p)
		place := w.columnOf.Get(uint32(entry.name))
		if place == 0 {
			name, _ := w.index.label(entry)
			w.columns = append(w.columns, writerColumn{name: name})
			place = uint32(len(w.columns))
			w.columnOf.Set(uint32(entry.name), place)
		}
		pattern = binary.AppendUvarint(pattern, uint64(place)<<stepBits|uint64(w.stepTo(&w.columns[place-1], p)))
		w.labels++
	}
	w.pattern = pattern

	number, ok := w.patterns[string(pattern)]
	if !ok {
		if w.patterns == nil {
			w.patterns = map[string]uint64{}
		}
		w.patterns[string(pattern)] = uint64(len(w.patterns) + 1)
		w.sections[patternSection] = append(append(w.sections[patternSection], pattern...), 0)
	}
	w.sections[rowSection] = binary.AppendUvarint(w.sections[rowSection], number)
}

// stepTo moves a column on to the value of p.
func (w *blockWriter) stepTo(c *writerColumn, p pairID) step {
	if len(c.pairs) > 0 && c.pairs[c.last] == p {
		return sameValue
	}
	value, how := w.valueOf.Get(uint32(p)), followerValue
	switch {
	case value == 0:
		c.pairs = append(c.pairs, p)
		value, how = uint32(len(c.pairs)), freshValue
		w.valueOf.Set(uint32(p), value)
		w.textBytes += len(w.index.text.bytes(w.index.pair(p).text))
	case value-1 != c.followers[c.last]:
		how = numberedValue
		w.sections[numberSection] = binary.AppendUvarint(w.sections[numberSection], uint64(value-1))
	}
	c.move(value - 1)
	return how
}

// finish returns the block and starts the next.
func (w *blockWriter) finish() []byte {
	var ids, text []byte
	var base uint32
	for _, s := range w.ids {
		ids = binary.AppendUvarint(binary.AppendUvarint(ids, uint64(s.first-base)), uint64(s.last-s.first))
		base = s.last + 1
	}
	for _, c := range w.columns {
		text = binary.AppendUvarint(appendText(text, "", c.name), uint64(len(c.pairs)))
		previous := ""
		for _, p := range c.pairs {
			value := w.index.value(p)
			text, previous = appendText(text, previous, value), value
		}
	}
	w.sections[idSection], w.sections[textSection] = ids, text
	block := w.sections.pack()
	*w = blockWriter{index: w.index}
	return block
}

// appendText front-codes s.
func appendText(dst []byte, previous, s string) []byte {
	shared := 0
	for shared < min(len(previous), len(s)) && previous[shared] == s[shared] {
		shared++
	}
	dst = binary.AppendUvarint(dst, uint64(shared))
	return append(binary.AppendUvarint(dst, uint64(len(s)-shared)), s[shared:]...)
}
