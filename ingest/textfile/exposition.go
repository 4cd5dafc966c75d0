package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/ingest/bulk"
	"github.com/halitedb/halite/ingest/decimal"
	"github.com/halitedb/halite/regions/metadata"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

var metricTypes = []model.MetricType{
	model.MetricTypeCounter, model.MetricTypeGauge, model.MetricTypeHistogram, model.MetricTypeGaugeHistogram,
	model.MetricTypeSummary, model.MetricTypeInfo, model.MetricTypeStateset, model.MetricTypeUnknown,
}

// An expositionParser reads Prometheus' text format and OpenMetrics, which
// differ in little but the unit of time and the line that ends OpenMetrics.
type expositionParser struct {
	*file
	labels []labelset.Label
	family metadata.Entry // the one being described

	timeText []byte // of the last sample that had a time; a scrape repeats it
	time     int64
	ended    bool // by # EOF, with no sample since
}

func newExpositionParser(f *file) *expositionParser {
	switch f.Format {
	case formatPrometheus:
		f.clock.assume(milliseconds, false)
	case formatOpenMetrics:
		f.clock.assume(seconds, true)
	}
	return &expositionParser{file: f}
}

func (p *expositionParser) parse(line []byte) error {
	// A number after the series shows that no labels follow it.
	if series, n := p.loader.Expect(line); n > 0 {
		if v, length := decimal.FloatPrefix(line[n+1:]); length > 0 {
			p.loader.Confirm()
			return p.addSample(series, v, line[n+1+length:])
		}
	}
	text := trimLine(line)
	if len(text) == 0 {
		return nil
	}
	if text[0] == '#' {
		return p.comment(skipBlanks(text[1:]))
	}
	n, err := seriesLength(text)
	if err != nil {
		return err
	}
	word, _ := cutWord(skipBlanks(text[n:]))
	v, err := parseValue(word)
	if err != nil {
		return err
	}
	series, err := p.series(text[:n])
	if err != nil {
		return err
	}
	// The word is a part of the line, whose end addSample looks at.
	return p.addSample(series, v, line[cap(line)-cap(word)+len(word):])
}

func (p *expositionParser) series(text []byte) (_ bulk.Series, err error) {
	if series, ok := p.loader.Find(text); ok {
		return series, nil
	}
	if p.labels, err = appendLabels(p.labels[:0], text); err != nil {
		return 0, err
	}
	return p.loader.Define(text, p.labels)
}

// addSample takes the rest of the line after the value.
func (p *expositionParser) addSample(series bulk.Series, v float64, rest []byte) (err error) {
	p.ended = false
	if len(rest) > 0 && string(rest) == string(p.timeText) {
		p.loader.AddFloat(series, p.time, v)
		return nil
	}
	if len(rest) > 0 && rest[0] > ' ' {
		return fmt.Errorf("the value is not a number: it goes on with %.40q", bytes.TrimSpace(rest))
	}
	t, after := p.Time.UnixMilli(), skipBlanks(rest)
	switch {
	case len(after) > 0 && after[0] != '#':
		var word []byte
		word, after = cutWord(after)
		if t, err = p.clock.read(word); err != nil {
			return err
		}
		if !bytes.HasSuffix(rest, []byte("\n")) && len(p.timeText) > 0 && isLikely(p.time) && !isLikely(t) {
			return errors.New("the last line has only a part of its time and no line end: the file is cut short")
		}
		if len(after) == 0 {
			p.time, p.timeText = t, append(p.timeText[:0], rest...)
		}
	case len(p.timeText) > 0 && !bytes.HasSuffix(rest, []byte("\n")):
		return errors.New("the last line has no time and no line end: the file is cut short")
	}
	if len(after) > 0 && after[0] != '#' {
		return fmt.Errorf("%.40q follows the time", bytes.TrimSpace(after))
	}
	p.loader.AddFloat(series, t, v)
	if len(after) == 0 {
		return nil
	}
	if err := p.addExemplar(series, t, bytes.TrimSpace(after[1:])); err != nil {
		return fmt.Errorf("the sample is stored, but not its exemplar: %w", err)
	}
	return nil
}

// addExemplar reads what follows a sample and #. That is a comment unless it starts with labels.
func (p *expositionParser) addExemplar(series bulk.Series, t int64, text []byte) error {
	if !bytes.HasPrefix(text, []byte("{")) {
		return nil
	}
	n, err := seriesLength(text)
	if err != nil {
		return err
	}
	s := sample.Sample{Kind: sample.Bytes, Time: t}
	if p.labels, err = appendLabels(p.labels[:0], text[:n]); err != nil {
		return err
	}
	if s.Blob, err = labelset.Append(nil, p.labels); err != nil {
		return err
	}
	value, timeText := cutWord(skipBlanks(text[n:]))
	if s.Value, err = parseValue(value); err == nil && len(timeText) > 0 {
		inSeconds := clock{seconds, true, p.clock.latest}
		s.Time, err = inSeconds.read(timeText)
	}
	if err == nil {
		p.loader.Add(series, s)
	}
	return err
}

func parseValue(text []byte) (float64, error) {
	if v, ok := decimal.Float(text); ok {
		return v, nil
	}
	if len(text) == 0 {
		return 0, errors.New("the value is missing")
	}
	if v, err := strconv.ParseFloat(string(text), 64); err == nil && (math.IsNaN(v) || math.IsInf(v, 0)) {
		return v, nil
	}
	return 0, fmt.Errorf("the value %.40q is not a number", text)
}

func (p *expositionParser) comment(text []byte) error {
	keyword, rest := cutWord(text)
	if string(keyword) == "EOF" {
		p.ended = true
	}
	if k := string(keyword); k != "TYPE" && k != "HELP" && k != "UNIT" {
		return nil
	}
	name, rest, isQuoted := cutQuoted(rest)
	if !isQuoted {
		name, rest = cutWord(rest)
	}
	if rest = skipBlanks(rest); string(name) != p.family.Metric {
		p.endFamily()
		p.family.Metric = string(name)
	}
	switch string(keyword) {
	case "HELP":
		p.family.Help = string(unescape(rest))
	case "UNIT":
		p.family.Unit = string(rest)
	default:
		kind := model.MetricType(bytes.ToLower(rest))
		if slices.Contains(metricTypes, kind) {
			p.family.Type = kind
		} else if kind != "untyped" {
			return fmt.Errorf("the type %.40q is unknown", rest)
		}
	}
	return nil
}

func (p *expositionParser) endFamily() {
	if p.family.Metric != "" {
		p.loader.Describe(p.family)
	}
	p.family = metadata.Entry{}
}

func (p *expositionParser) end() error {
	p.endFamily()
	switch {
	case p.ended:
		return nil
	case p.Format == formatOpenMetrics:
		return errors.New("OpenMetrics ends with # EOF, and this does not: it is cut short")
	case p.clock.unit == seconds && !p.clock.certain:
		return errors.New("its times were read as seconds, as in OpenMetrics, but # EOF is missing: if it is not cut short, say --time-unit s")
	}
	return nil
}
