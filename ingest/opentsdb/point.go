package opentsdb

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"

	"github.com/halitedb/halite/ingest/decimal"
	"github.com/halitedb/halite/ingest/jsonscan"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A refusal is one of OpenTSDB's messages about a point, which clients may match.
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errNoPoint     refusal = "Unexpected null datapoint encountered in set."
	errNoMetric    refusal = "Metric name was empty"
	errTimestamp   refusal = "Invalid timestamp"
	errNoValue     refusal = "Empty value"
	errNoTags      refusal = "Missing tags"
	errValueSyntax refusal = "Unable to parse value to a number"
)

// A point is one object of /api/put, with each field as the JSON that was sent.
type point struct {
	isObject                       bool
	metric, timestamp, value, tags []byte
}

func (p *point) scan(s *jsonscan.Scanner) {
	if *p = (point{isObject: s.Peek() == '{'}); !p.isObject {
		s.Value()
		return
	}
	for more := s.Enter(jsonscan.Object); more; more = s.More(jsonscan.Object) {
		key := s.Key()
		switch value := s.Value(); string(key) {
		case "metric":
			p.metric = value
		case "timestamp":
			p.timestamp = value
		case "value":
			p.value = value
		case "tags":
			p.tags = value
		}
	}
}

// parsePoint reads a point that has been scanned before.
func parsePoint(source []byte) (p point) {
	p.scan(&jsonscan.Scanner{Text: source})
	return p
}

// read fills in s. Its checks are in OpenTSDB's order.
func (p *point) read(s *sample.Sample) (err error) {
	timestamp, value := parseTimestamp(jsonscan.Text(p.timestamp)), jsonscan.Text(p.value)
	switch {
	case !p.isObject:
		return errNoPoint
	case len(jsonscan.Text(p.metric)) == 0:
		return errNoMetric
	case timestamp <= 0:
		return errTimestamp
	case len(value) == 0:
		return errNoValue
	case len(p.tags) == 0 || p.tags[0] != '{' || skipBlanks(p.tags[1:])[0] == '}':
		return errNoTags
	case parseValue(s, value) != nil:
		return errValueSyntax
	}
	s.Time, err = toMillis(timestamp)
	return err
}

// parseTimestamp drops any decimals, and returns 0 for what is not a number.
func parseTimestamp(text []byte) int64 {
	if whole, ok := decimal.Int(text); ok {
		return whole
	}
	if v, ok := decimal.Float(text); ok && v > 0 {
		return int64(min(v, 1<<62))
	}
	return 0
}

// allTags yields each key and value as text.
func (p *point) allTags() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		s := jsonscan.Scanner{Text: p.tags}
		for more := s.Peek() == '{' && s.Enter(jsonscan.Object); more; {
			key := s.Key()
			more = yield(key, jsonscan.Text(s.Value())) && s.More(jsonscan.Object)
		}
	}
}

func (l *Labeler) appendJSON(dst []byte, p *point) (labelset.Set, error) {
	l.tags = l.tags[:0]
	for key, value := range p.allTags() {
		if l.tags = append(l.tags, labelset.Label{Name: key, Value: value}); len(l.tags) > MaxTags {
			break
		}
	}
	return l.appendSet(dst, jsonscan.Text(p.metric))
}

// MarshalJSON echoes a point as OpenTSDB does, with its value as a string.
func (p *point) MarshalJSON() ([]byte, error) {
	if !p.isObject {
		return []byte("null"), nil
	}
	tags := map[string]string{}
	for key, value := range p.allTags() {
		if len(tags) <= MaxTags {
			tags[string(key)] = string(value)
		}
	}
	return json.Marshal(struct {
		Metric    string            `json:"metric,omitempty"`
		Timestamp int64             `json:"timestamp"`
		Value     string            `json:"value,omitempty"`
		Tags      map[string]string `json:"tags,omitempty"`
	}{string(jsonscan.Text(p.metric)), parseTimestamp(jsonscan.Text(p.timestamp)), string(jsonscan.Text(p.value)), tags})
}

var (
	jsonSeed      = rand.Uint64()
	byteOrderMark = []byte("\ufeff")
)

// decodeJSON adds the points of b.text, which is an object or an array of them.
// After an error, none of them may be stored.
func (b *batch) decodeJSON() error {
	s := jsonscan.Scanner{Text: b.text}
	if bytes.HasPrefix(b.text, byteOrderMark) {
		s.At = len(byteOrderMark)
	}
	switch s.Peek() {
	case '{':
		b.decodePoint(&s)
	case '[':
		for more := s.Enter(jsonscan.Array); more; more = s.More(jsonscan.Array) {
			b.decodePoint(&s)
		}
	default:
		s.Fail("an object or an array")
	}
	if !s.Ended() {
		s.Fail("the end")
	}
	if fault, ok := errors.AsType[*jsonscan.SyntaxError](s.Err); ok {
		return fmt.Errorf("at byte %d: %w", fault.Offset, fault)
	}
	return s.Err
}

func (b *batch) decodePoint(s *jsonscan.Scanner) {
	var p point
	var value sample.Sample
	from := s.At
	if p.scan(s); s.Err != nil {
		return
	}
	source := span{int32(from), int32(s.At)}
	if err := p.read(&value); err != nil {
		b.fail(source, err)
	} else {
		b.add(source, keyOf(p.metric, p.tags, jsonSeed), &value)
	}
}
