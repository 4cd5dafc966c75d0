package bulk

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/tsdb/labelset"
)

// A Series names one to its Loader, until the next Flush.
type Series int32

// entryBytes is about what the directory spends on a series or a spelling, beside the label set.
const entryBytes = 64

var errNoName = errors.New("the series has no metric name")

// A directory finds a series by its spelling: the text that names it in the input.
// Like the server, it knows a text by a seeded hash of 128 bits.
//
// Files repeat a series line after line, or go through the same list again and
// again. So the spelling that came next the last time is tried first, which
// spares both the search for its end and the lookup.
type directory struct {
	extra []labelset.Label

	sets       []byte
	series     []series
	spellings  []spelling // the first is unused
	bySet      map[xxh3.Uint128]Series
	bySpelling map[xxh3.Uint128]int32
	last       int32 // the spelling met most recently

	labels []labelset.Label
}

type series struct {
	from, to int32    // its part of directory.sets
	hash     uint32   // of that
	chains   [2]chain // by family
}

type spelling struct {
	key    xxh3.Uint128
	length int32
	series Series
	next   int32
}

func keyOf(text []byte) xxh3.Uint128 { return xxh3.Hash128Seed(text, keySeed) }

func newDirectory(extra []labelset.Label) directory {
	return directory{extra: extra, spellings: []spelling{{}}, bySet: map[xxh3.Uint128]Series{}, bySpelling: map[xxh3.Uint128]int32{}}
}

func (d *directory) bytes() int { return len(d.sets) + entryBytes*(len(d.series)+len(d.spellings)) }

func (d *directory) reset() {
	d.ForgetSpellings()
	d.sets, d.series = d.sets[:0], d.series[:0]
	clear(d.bySet)
}

// ForgetSpellings prepares for another input, in which the same text may mean something else.
func (d *directory) ForgetSpellings() {
	d.spellings, d.last = append(d.spellings[:0], spelling{}), 0
	clear(d.bySpelling)
}

// Expect returns the series that is likely to come next and the length of its
// spelling, if text starts with that and a space. Otherwise the length is 0.
func (d *directory) Expect(text []byte) (_ Series, length int) {
	s := &d.spellings[d.spellings[d.last].next]
	if length = int(s.length); length >= len(text) || text[length] != ' ' || keyOf(text[:length]) != s.key {
		return 0, 0
	}
	return s.series, length
}

// Confirm notes that the expected series has come.
func (d *directory) Confirm() { d.last = d.spellings[d.last].next }

// Find returns the series that has been defined with a spelling.
func (d *directory) Find(text []byte) (_ Series, ok bool) {
	key, next := keyOf(text), d.spellings[d.last].next
	if d.spellings[next].key != key {
		if next, ok = d.bySpelling[key]; !ok {
			return 0, false
		}
		d.spellings[d.last].next = next
	}
	d.last = next
	return d.spellings[next].series, true
}

// Define validates the labels of a series, which it may reorder, and notes its spelling unless that is empty.
func (d *directory) Define(text []byte, labels []labelset.Label) (Series, error) {
	if len(d.extra) > 0 {
		d.labels = append(d.labels[:0], labels...)
		for _, extra := range d.extra {
			d.labels = append(slices.DeleteFunc(d.labels, func(l labelset.Label) bool { return string(l.Name) == string(extra.Name) }), extra)
		}
		labels = d.labels
	}
	sets, err := appendSeries(d.sets, labels)
	if err != nil {
		return 0, err
	}
	key := keyOf(sets[len(d.sets):])
	id, ok := d.bySet[key]
	if !ok {
		id = Series(len(d.series))
		d.series = append(d.series, series{from: int32(len(d.sets)), to: int32(len(sets)), hash: uint32(key.Lo)})
		d.sets, d.bySet[key] = sets, id
	}
	if len(text) > 0 {
		key, next := keyOf(text), int32(len(d.spellings))
		d.spellings = append(d.spellings, spelling{key, int32(len(text)), id, next})
		d.spellings[d.last].next, d.last, d.bySpelling[key] = next, next, next
	}
	return id, nil
}

func appendSeries(dst []byte, labels []labelset.Label) (labelset.Set, error) {
	isName := func(l labelset.Label) bool { return string(l.Name) == model.MetricNameLabel && len(l.Value) > 0 }
	if !slices.ContainsFunc(labels, isName) {
		return dst, errNoName
	}
	return labelset.Append(dst, labels)
}

// ParseLabels reads Options.Labels from texts such as name=value.
func ParseLabels(texts []string) (labels []labelset.Label, _ error) {
	for _, text := range texts {
		name, value, ok := strings.Cut(text, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("the label %.40q is not written as name=value", text)
		}
		labels = append(labels, labelset.Label{Name: []byte(name), Value: []byte(value)})
	}
	return labels, nil
}
