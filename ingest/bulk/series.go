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

// seriesBytes is about what the directory spends on a series or a spelling, beside its text.
const seriesBytes = 96

var errNoName = errors.New("the series has no metric name")

// A directory finds a series by its spelling: the text that names it in the input.
//
// Files repeat a series line after line, or go through the same list again and
// again. So the spelling that came next the last time is tried first, which
// takes one comparison and no hashing.
type directory struct {
	extra []labelset.Label

	series     []series
	spellings  []spelling
	bySet      map[string]Series
	bySpelling map[string]int32
	last       int32 // the spelling met most recently
	bytes      int

	labels []labelset.Label
	set    labelset.Set
}

type series struct {
	set    string
	hash   uint32
	chains [2]chain // by family
}

type spelling struct {
	text   string
	series Series
	next   int32
}

func (d *directory) reset() {
	*d = directory{extra: d.extra, spellings: []spelling{{}}, bySet: map[string]Series{}, bySpelling: map[string]int32{}}
}

// Expect returns the series that is likely to come next and the length of its
// spelling, if text starts with that and a space. Otherwise the length is 0.
func (d *directory) Expect(text []byte) (_ Series, length int) {
	s := &d.spellings[d.spellings[d.last].next]
	if length = len(s.text); length >= len(text) || text[length] != ' ' || string(text[:length]) != s.text {
		return 0, 0
	}
	return s.series, length
}

// Confirm notes that the expected series has come.
func (d *directory) Confirm() { d.last = d.spellings[d.last].next }

// Find returns the series that has been defined with a spelling.
func (d *directory) Find(text []byte) (_ Series, ok bool) {
	next := d.spellings[d.last].next
	if next == 0 || d.spellings[next].text != string(text) {
		if next, ok = d.bySpelling[string(text)]; !ok {
			return 0, false
		}
		d.spellings[d.last].next = next
	}
	d.last = next
	return d.spellings[next].series, true
}

// Define validates the labels of a series, and notes its spelling unless that is empty.
func (d *directory) Define(text []byte, labels []labelset.Label) (_ Series, err error) {
	d.labels = append(d.labels[:0], labels...)
	for _, extra := range d.extra {
		d.labels = append(slices.DeleteFunc(d.labels, func(l labelset.Label) bool { return string(l.Name) == string(extra.Name) }), extra)
	}
	if d.set, err = appendSeries(d.set[:0], d.labels); err != nil {
		return 0, err
	}
	id, ok := d.bySet[string(d.set)]
	if !ok {
		id = Series(len(d.series))
		d.series = append(d.series, series{set: string(d.set), hash: uint32(xxh3.Hash(d.set))})
		d.bySet[d.series[id].set] = id
		d.bytes += seriesBytes + len(d.set)
	}
	if len(text) > 0 {
		next := int32(len(d.spellings))
		d.spellings = append(d.spellings, spelling{string(text), id, next})
		d.bySpelling[d.spellings[next].text] = next
		d.spellings[d.last].next, d.last = next, next
		d.bytes += seriesBytes + len(text)
	}
	return id, nil
}

// ForgetSpellings prepares for another input, in which the same text may mean something else.
func (d *directory) ForgetSpellings() {
	d.spellings, d.bySpelling, d.last = []spelling{{}}, map[string]int32{}, 0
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
