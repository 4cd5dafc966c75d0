package textfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/halitedb/halite/ingest/bulk"
	"github.com/halitedb/halite/ingest/decimal"
	"github.com/halitedb/halite/ingest/jsonscan"
	"github.com/halitedb/halite/query/export/jsonl"
	"github.com/halitedb/halite/regions/metadata"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A jsonParser reads the JSON lines of Halite and of VictoriaMetrics.
type jsonParser struct {
	*file
	begunAt int64 // the first line of an export that has not ended yet

	spread []byte // the lines so far of an indented object
	indent int

	column  sample.Column
	labels  []labelset.Label
	checker bulk.Checker

	// The times of the line before, which the next mostly shares.
	times     []int64
	timesText []byte
}

// A jsonLine is the undecoded parts of one object.
type jsonLine struct {
	metric, values, timestamps, starts, metadata, begin []byte

	kind          sample.Kind
	lists         int // of values, of any kind
	integers, end bool
}

func newJSONParser(f *file) *jsonParser {
	f.clock.assume(milliseconds, false)
	f.clock.latest = math.MaxInt64 // the server refuses such a sample alone, not its whole line
	return &jsonParser{file: f}
}

// parse also takes an object that is spread over indented lines, as jq prints it.
func (p *jsonParser) parse(line []byte) error {
	text, indent := trimLine(line), len(line)-len(skipBlanks(line))
	switch {
	case len(p.spread) == 0 && string(bytes.TrimLeft(text, "[ ")) == "{":
		p.spread, p.indent = append(p.spread, '{'), indent
		return nil
	case len(p.spread) == 0:
		return p.parseObjects(text)
	case len(p.spread)+len(text) > p.MaxLineBytes:
		p.spread = nil
		return p.errTooLong()
	}
	if p.spread = append(append(p.spread, ' '), text...); len(text) == 0 || indent > p.indent {
		return nil
	}
	text, p.spread = p.spread, p.spread[:0]
	return p.parseObjects(text)
}

// parseObjects also takes the brackets and commas that make the objects an array.
func (p *jsonParser) parseObjects(text []byte) (failure error) {
	for {
		if text = bytes.TrimLeft(text, "[], \t"); len(text) == 0 || text[0] == '#' || bytes.HasPrefix(text, []byte("//")) {
			return failure
		}
		var l jsonLine
		s := scanJSON(text)
		for more := s.Enter(jsonscan.Object); more; more = s.More(jsonscan.Object) {
			l.set(s.Key(), s.Value())
		}
		if s.Err != nil {
			return s.Err
		}
		failure, text = cmp.Or(failure, p.add(&l)), text[s.At:]
	}
}

func scanJSON(text []byte) *jsonscan.Scanner { return &jsonscan.Scanner{Text: text, Lenient: true} }

func (l *jsonLine) set(key, value []byte) {
	if string(value) == "null" {
		return
	}
	list := func(kind sample.Kind) { l.values, l.kind, l.lists = value, kind, l.lists+1 }
	switch string(key) {
	case "metric":
		l.metric = value
	case "values":
		list(sample.Float)
	case "histograms":
		list(sample.Histogram)
	case "floatHistograms":
		list(sample.FloatHistogram)
	case "exemplars":
		list(sample.Bytes)
	case "timestamps":
		l.timestamps = value
	case "starts":
		l.starts = value
	case "metadata":
		l.metadata = value
	case "begin":
		l.begin = value
	case "integers":
		l.integers = string(value) == "true"
	case "end":
		l.end = string(value) == "true"
	}
}

func (p *jsonParser) add(l *jsonLine) error {
	if err := p.followExport(l); err != nil {
		return err
	}
	switch {
	case l.metric == nil:
		return errors.New(`the key "metric" is missing`)
	case l.timestamps == nil:
		return errors.New(`the key "timestamps" is missing`)
	case l.lists != 1:
		return errors.New(`a line needs exactly one of the keys "values", "histograms", "floatHistograms" and "exemplars"`)
	case l.integers && l.kind == sample.Float:
		l.kind = sample.Int
	}
	series, err := p.series(l.metric)
	if err != nil {
		return err
	}
	if err := cmp.Or(p.readTimes(l.timestamps), p.readValues(l.kind, l.values)); err != nil {
		return err
	}
	c := p.column
	if c.Times = p.times; len(c.Times) != c.Len() {
		return fmt.Errorf("it has %d values but %d timestamps", c.Len(), len(c.Times))
	}
	if l.starts != nil {
		if err := json.Unmarshal(l.starts, &c.Starts); err != nil || len(c.Starts) != c.Len() {
			return errors.New(`"starts" must hold a whole number for each value`)
		}
	}
	p.loader.AddColumn(series, &c)
	return p.describe(l.metadata)
}

// followExport pairs the first and the last line of an export.
func (p *jsonParser) followExport(l *jsonLine) error {
	if l.begin != nil {
		if version, _ := decimal.Float(bytes.Trim(l.begin, `"`)); version != jsonl.Version {
			return fmt.Errorf("the export has version %.20s, which this release does not know", l.begin)
		}
		p.report(p.line+1, p.end())
		p.begunAt = p.line + 1
		p.clock.assume(milliseconds, true)
	}
	if l.end {
		p.begunAt = 0
	}
	return nil
}

func (p *jsonParser) end() error {
	if len(p.spread) > 0 {
		return jsonscan.ErrCutShort
	}
	if p.begunAt == 0 {
		return nil
	}
	return fmt.Errorf(`the export that begins at line %d is cut short: no line has "end":true`, p.begunAt)
}

func (p *jsonParser) series(object []byte) (bulk.Series, error) {
	if series, ok := p.loader.Find(object); ok {
		return series, nil
	}
	if err := p.readLabels(object); err != nil {
		return 0, err
	}
	return p.loader.Define(object, p.labels)
}

func (p *jsonParser) readLabels(object []byte) error {
	p.labels = p.labels[:0]
	s := scanJSON(object)
	for more := s.Enter(jsonscan.Object); more; more = s.More(jsonscan.Object) {
		if len(p.labels) > labelset.MaxLabels {
			return errTooManyLabels
		}
		p.labels = append(p.labels, labelset.Label{Name: s.Key(), Value: s.Scalar()})
	}
	return s.Err
}

func (p *jsonParser) readTimes(list []byte) error {
	if bytes.Equal(list, p.timesText) {
		return nil
	}
	p.times, p.timesText = p.times[:0], p.timesText[:0]
	s := scanJSON(list)
	for more := s.Enter(jsonscan.Array); more; more = s.More(jsonscan.Array) {
		for p.clock.unit == milliseconds {
			t, n := decimal.IntPrefix(list[s.At:])
			if n == 0 || !endsPlainly(list[s.At:], n) || !isLikely(t) {
				break
			}
			p.times, s.At = append(p.times, t), s.At+n+1
		}
		t, err := p.clock.read(bytes.Trim(s.Value(), `"`))
		if err != nil {
			return cmp.Or(s.Err, err)
		}
		p.times = append(p.times, t)
	}
	if s.Err == nil {
		p.timesText = append(p.timesText, list...)
	}
	return s.Err
}

// endsPlainly reports that a comma and at once another element follow the first n bytes of a list.
func endsPlainly(list []byte, n int) bool {
	return n+2 < len(list) && list[n] == ',' && list[n+1] > ' '
}

// readValues fills p.column, but for its times.
func (p *jsonParser) readValues(kind sample.Kind, list []byte) error {
	p.column.Reset()
	s := scanJSON(list)
	if kind == sample.Float {
		return p.readFloats(s)
	}
	for more := s.Enter(jsonscan.Array); more; more = s.More(jsonscan.Array) {
		value, err := p.readValue(kind, s.Value())
		if err = cmp.Or(s.Err, err, p.checker.Check(value)); err != nil {
			return err
		}
		p.column.Append(value)
	}
	return s.Err
}

func (p *jsonParser) readFloats(s *jsonscan.Scanner) error {
	values := p.column.Values
	for more := s.Enter(jsonscan.Array); more; more = s.More(jsonscan.Array) {
		rest := s.Text[s.At:]
		for v, n := decimal.FloatPrefix(rest); n > 0 && endsPlainly(rest, n); v, n = decimal.FloatPrefix(rest) {
			values, rest = append(values, v), rest[n+1:]
		}
		var v jsonl.Float
		s.At = len(s.Text) - len(rest)
		if err := v.UnmarshalJSON(s.Value()); err != nil {
			return cmp.Or(s.Err, err)
		}
		values = append(values, float64(v))
	}
	p.column.Values = values
	return s.Err
}

func (p *jsonParser) readValue(kind sample.Kind, text []byte) (sample.Sample, error) {
	switch kind {
	case sample.Int:
		v, ok := decimal.Int(bytes.Trim(text, `"`))
		if !ok {
			return sample.Sample{}, fmt.Errorf("the value %.40s is not an integer of 64 bits", text)
		}
		return sample.OfInt(0, v), nil
	case sample.Bytes:
		return p.readExemplar(text)
	}
	return jsonl.ParseHistogram(text, kind)
}

func (p *jsonParser) readExemplar(text []byte) (s sample.Sample, err error) {
	var e struct {
		Labels json.RawMessage
		Value  jsonl.Float
	}
	if err = json.Unmarshal(text, &e); err == nil {
		err = p.readLabels(e.Labels)
	}
	if s.Kind, s.Value = sample.Bytes, float64(e.Value); err == nil {
		s.Blob, err = labelset.Append(nil, p.labels)
	}
	if err != nil {
		return s, fmt.Errorf("invalid exemplar: %w", err)
	}
	return s, nil
}

func (p *jsonParser) describe(list []byte) error {
	if list == nil {
		return nil
	}
	var entries []metadata.Entry
	if err := json.Unmarshal(list, &entries); err != nil {
		return fmt.Errorf("the samples are stored, but not their metadata: %w", err)
	}
	for _, e := range entries {
		p.loader.Describe(e)
	}
	return nil
}
