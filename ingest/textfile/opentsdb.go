package textfile

import (
	"bytes"

	"github.com/halitedb/halite/ingest/bulk"
	"github.com/halitedb/halite/ingest/opentsdb"
	"github.com/halitedb/halite/query/export"
	"github.com/halitedb/halite/tsdb/labelset"
)

// An openTSDBParser reads the lines of "tsdb import", and those of the line protocol.
type openTSDBParser struct {
	*file
	point   opentsdb.Line
	labeler opentsdb.Labeler
	key     []byte
	set     labelset.Set
	labels  []labelset.Label
}

func newOpenTSDBParser(f *file) *openTSDBParser {
	return &openTSDBParser{file: f, labeler: opentsdb.Labeler{Alphabet: export.OpenTSDBAlphabet}}
}

func (p *openTSDBParser) parse(line []byte) error {
	line = trimLine(line)
	err := p.point.Parse(line)
	if err != nil {
		if len(line) == 0 || line[0] == '#' {
			return nil
		}
		if rest, ok := bytes.CutPrefix(line, []byte("put ")); ok {
			err = p.point.Parse(rest)
		}
	}
	if err != nil {
		return err
	}
	if err := p.clock.check(p.point.Sample.Time); err != nil {
		return err
	}
	series, err := p.series()
	if err == nil {
		p.loader.Add(series, p.point.Sample)
	}
	return err
}

func (p *openTSDBParser) series() (_ bulk.Series, err error) {
	p.key = append(append(append(p.key[:0], p.point.Metric...), ' '), p.point.Tags...)
	if series, ok := p.loader.Find(p.key); ok {
		return series, nil
	}
	if p.set, err = p.labeler.AppendSet(p.set[:0], p.point.Metric, p.point.Tags); err != nil {
		return 0, err
	}
	p.labels = bulk.AppendLabels(p.labels[:0], p.set)
	return p.loader.Define(p.key, p.labels)
}

func (*openTSDBParser) end() error { return nil }
