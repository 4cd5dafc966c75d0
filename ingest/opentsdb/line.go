package opentsdb

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/query/opentsdb/protocol"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// MaxTags is the most tags that a series may have.
const MaxTags = labelset.MaxLabels - 1

// A Line is one point in text: <metric> <timestamp> <value> <k=v>...
type Line struct {
	Metric, Tags []byte // they point into the text, and have not been checked
	Sample       sample.Sample
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func skipBlanks(text []byte) []byte {
	for len(text) > 0 && isBlank(text[0]) {
		text = text[1:]
	}
	return text
}

// cutWord takes a text that starts with no blank, and so does the rest that it returns.
func cutWord(text []byte) (word, rest []byte) {
	const ones = 0x0101010101010101
	i := 0
	for ; i+8 <= len(text); i += 8 { // to the first byte that is a space or below
		w := binary.LittleEndian.Uint64(text[i:])
		if low := (w - (' '+1)*ones) &^ w & (0x80 * ones); low != 0 {
			i += bits.TrailingZeros64(low) / 8
			break
		}
	}
	for ; i < len(text); i++ {
		if isBlank(text[i]) {
			return text[:i], skipBlanks(text[i+1:])
		}
	}
	return text, nil
}

// Parse reads what follows "put", which is also a line of an import file. Any run
// of blanks parts two words, and the line's end may be included.
func (l *Line) Parse(text []byte) (err error) {
	timestamp, value := l.split(text)
	if len(l.Tags) == 0 {
		return fmt.Errorf("not enough arguments (need least 4, got %d)", len(bytes.Fields(text)))
	}
	if l.Sample.Time, err = parseTime(timestamp); err != nil {
		return err
	}
	return parseValue(&l.Sample, value)
}

func (l *Line) split(text []byte) (timestamp, value []byte) {
	l.Metric, text = cutWord(skipBlanks(text))
	timestamp, text = cutWord(text)
	value, l.Tags = cutWord(text)
	return timestamp, value
}

var lineSeed = rand.Uint64()

// Key returns the line's regions.Series.Key.
func (l *Line) Key() xxh3.Uint128 { return keyOf(l.Metric, l.Tags, lineSeed) }

func keyOf(metric, tags []byte, seed uint64) xxh3.Uint128 {
	return xxh3.Hash128Seed(tags, xxh3.HashSeed(metric, seed))
}

// A Labeler checks metrics and tags, and makes label sets of them. The zero value
// has OpenTSDB's default alphabet.
type Labeler struct {
	Alphabet protocol.Alphabet
	tags     []labelset.Label
}

// AppendSet appends the labels of a Line's Metric and Tags to dst.
func (l *Labeler) AppendSet(dst, metric, tags []byte) (labelset.Set, error) {
	l.tags = l.tags[:0]
	for len(tags) > 0 && len(l.tags) <= MaxTags {
		var tag []byte
		tag, tags = cutWord(tags)
		key, value, _ := bytes.Cut(tag, []byte("="))
		if len(key) == 0 || len(value) == 0 || bytes.IndexByte(value, '=') >= 0 {
			return dst, fmt.Errorf("invalid tag: %.100q: it must be key=value", tag)
		}
		l.tags = append(l.tags, labelset.Label{Name: key, Value: value})
	}
	return l.appendSet(dst, metric)
}

var metricLabel = []byte(model.MetricNameLabel)

// appendSet appends the labels of a metric with l.tags.
func (l *Labeler) appendSet(dst, metric []byte) (labelset.Set, error) {
	if len(l.tags) > MaxTags {
		return dst, fmt.Errorf("too many tags: the limit is %d", MaxTags)
	}
	if err := l.Alphabet.Check("metric name", metric); err != nil {
		return dst, err
	}
	for _, tag := range l.tags {
		if err := l.checkTag(tag); err != nil {
			return dst, err
		}
	}
	l.tags = append(l.tags, labelset.Label{Name: metricLabel, Value: metric})
	slices.SortFunc(l.tags, func(a, b labelset.Label) int { return bytes.Compare(a.Name, b.Name) })
	distinct := l.tags[:1]
	for _, tag := range l.tags[1:] {
		if last := distinct[len(distinct)-1]; !bytes.Equal(last.Name, tag.Name) {
			distinct = append(distinct, tag)
		} else if !bytes.Equal(last.Value, tag.Value) {
			return dst, fmt.Errorf("duplicate tag: %.100s is both %.100s and %.100s", tag.Name, last.Value, tag.Value)
		}
	}
	return labelset.Append(dst, distinct)
}

func (l *Labeler) checkTag(tag labelset.Label) error {
	if bytes.Equal(tag.Name, metricLabel) {
		return fmt.Errorf("invalid tag name: %s is reserved for the metric", metricLabel)
	}
	if err := l.Alphabet.Check("tag name", tag.Name); err != nil {
		return err
	}
	return l.Alphabet.Check("tag value", tag.Value)
}
