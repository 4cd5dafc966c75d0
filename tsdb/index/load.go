package index

import (
	"fmt"
	"math"

	"github.com/halitedb/halite/tsdb/field"
	"github.com/halitedb/halite/tsdb/labelset"
)

// LoadBlock inserts those series of a block that keep accepts. A nil keep
// accepts all; its argument is valid only during the call. The block is not
// retained. A damaged block changes nothing; one that gives a known id other
// labels is loaded only up to that id.
func (x *Index) LoadBlock(block []byte, keep func(labelset.Set) bool) error {
	var b blockReader
	if err := b.decode(block); err != nil {
		return fmt.Errorf("index block: %w", err)
	}
	var (
		set      labelset.Set
		row      []uint32
		interned = make([]pairID, len(b.labelEnds))
	)
	intern := func(r record) record {
		for _, label := range row {
			if interned[label] == 0 {
				interned[label] = x.internPair(b.label(label))
			}
			r = r.with(interned[label])
		}
		return r
	}
	rowEnds := b.rowEnds
	for id := range b.ids.ids {
		row, rowEnds = b.rows[rowEnds[0]:rowEnds[1]], rowEnds[1:]
		set = set[:0]
		for _, label := range row {
			set = append(set, b.label(label)...)
		}
		if keep != nil && !keep(set) {
			continue
		}
		if err := x.insert(id, set, intern); err != nil {
			return fmt.Errorf("index block: %w", err)
		}
	}
	return nil
}

// A blockReader holds a decoded block. Both lists of ends start with a 0.
type blockReader struct {
	ids       spanSet
	columns   []readerColumn
	text      labelset.Set // every distinct label, column after column
	labelEnds []uint32
	rows      []uint32 // the label numbers of every series
	rowEnds   []uint32
}

type readerColumn struct {
	predictor
	name          string
	first, values uint32 // which labels it has
}

// A move is one label of a pattern.
type move struct {
	column uint32
	step   step
}

func (b *blockReader) label(i uint32) labelset.Set { return b.text[b.labelEnds[i]:b.labelEnds[i+1]] }

func (b *blockReader) decode(block []byte) error {
	s, err := unpack(block)
	if err != nil {
		return err
	}
	if !b.readIDs(s[idSection]) || !b.readText(s[textSection]) || !b.readRows(&s) {
		return errMalformed
	}
	return nil
}

func (b *blockReader) readIDs(section []byte) bool {
	const idLimit = math.MaxUint32 + 1
	r := field.Reader{Rest: section}
	for base, room := int64(0), int64(blockSeries); r.More(); {
		first := base + r.Below(idLimit-base)
		n := 1 + r.Below(min(room, idLimit-first))
		base, room = first+n, room-n
		b.ids = append(b.ids, span{uint32(first), uint32(base - 1)})
	}
	return r.Finished()
}

func (b *blockReader) readText(section []byte) bool {
	r := field.Reader{Rest: section}
	b.labelEnds = []uint32{0}
	var value []byte
	for r.More() {
		value = readFrontCoded(&r, value[:0])
		c := readerColumn{name: string(value), first: uint32(len(b.labelEnds) - 1), values: uint32(r.Below(blockSeries + 1))}
		if c.values == 0 {
			return false
		}
		value = value[:0]
		for range c.values {
			value = readFrontCoded(&r, value)
			b.text = labelset.AppendLabel(b.text, c.name, view(value))
			b.labelEnds = append(b.labelEnds, uint32(len(b.text)))
			if r.Failed || len(b.text) > maxSectionBytes {
				return false
			}
		}
		b.columns = append(b.columns, c)
	}
	return r.Finished()
}

// readFrontCoded reads a string, which must not be empty, over its predecessor.
func readFrontCoded(r *field.Reader, previous []byte) []byte {
	s := previous[:r.Below(int64(len(previous))+1)]
	if s = append(s, r.Sized()...); len(s) == 0 {
		r.Fail()
	}
	return s
}

// readPattern reads a pattern, whose names must ascend.
func (b *blockReader) readPattern(r *field.Reader) (pattern []move) {
	for previous := ""; ; {
		code := r.Below(int64(len(b.columns)+1) << stepBits)
		if code == 0 {
			return pattern
		}
		column := code>>stepBits - 1
		if column < 0 || b.columns[column].name <= previous {
			r.Fail()
			return nil
		}
		previous = b.columns[column].name
		pattern = append(pattern, move{uint32(column), step(code & (1<<stepBits - 1))})
	}
}

func (b *blockReader) readRows(s *sections) bool {
	var (
		definitions = field.Reader{Rest: s[patternSection]}
		rows        = field.Reader{Rest: s[rowSection]}
		numbers     = field.Reader{Rest: s[numberSection]}
		patterns    [][]move
		series      = b.ids.count()
	)
	const usualLabels = 10
	b.rows, b.rowEnds = make([]uint32, 0, series*usualLabels), make([]uint32, 1, series+1)
	for range series {
		number := int(rows.Below(int64(len(patterns)) + 1))
		if number == 0 {
			patterns = append(patterns, b.readPattern(&definitions))
			number = len(patterns)
		}
		for _, m := range patterns[number-1] {
			c := &b.columns[m.column]
			if !c.take(m.step, &numbers) {
				return false
			}
			b.rows = append(b.rows, c.first+c.last)
		}
		if b.rowEnds = append(b.rowEnds, uint32(len(b.rows))); len(b.rows) > maxBlockLabels {
			return false
		}
	}
	return definitions.Finished() && rows.Finished() && numbers.Finished()
}

// take moves the column on by one step, and reports whether that is possible.
func (c *readerColumn) take(how step, numbers *field.Reader) bool {
	used := uint32(len(c.followers))
	switch {
	case how == freshValue:
		c.move(used)
		return used < c.values
	case used == 0:
		return false
	case how == followerValue:
		c.move(c.followers[c.last])
	case how == numberedValue:
		c.move(uint32(numbers.Below(int64(used))))
	}
	return true
}
