package export

import (
	"math"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/query/opentsdb/protocol"
	"github.com/halitedb/halite/query/promapi/promjson"
	"github.com/halitedb/halite/tsdb/parcel"
	"github.com/halitedb/halite/tsdb/sample"
)

// OpenTSDB reads a timestamp as seconds up to lastSecond, and from there as milliseconds.
const lastSecond = math.MaxUint32

// OpenTSDBAlphabet is what names in a file may have beyond OpenTSDB's default: all punctuation that does not part a tag.
const OpenTSDBAlphabet protocol.Alphabet = "!\"#$%&'()*+,:;<>?@[\\]^`{|}~"

type openTSDBEncoder struct {
	*Writer
	layout lineLayout
}

func newOpenTSDBEncoder(w *Writer) *openTSDBEncoder {
	return &openTSDBEncoder{w, lineLayout{separator: ' ', appendTime: appendOpenTSDBTime, appendFloat: appendOpenTSDBFloat}}
}

func (e *openTSDBEncoder) add(entry *parcel.Entry) error {
	l := &e.layout
	l.prefix, l.suffix = l.prefix[:0], l.suffix[:0]
	for name, value := range entry.Set.All() {
		switch {
		case OpenTSDBAlphabet.Check("name", name) != nil || OpenTSDBAlphabet.Check("value", value) != nil:
			return e.unsupported(entry.Len(), "a label with a space, an equals sign or a symbol", entry.Set)
		case string(name) == model.MetricNameLabel:
			l.prefix = append(append(l.prefix, value...), ' ')
		default:
			l.suffix = append(append(append(append(l.suffix, ' '), name...), '='), value...)
		}
	}
	if len(l.suffix) == 0 {
		return e.unsupported(entry.Len(), "a metric without labels", entry.Set)
	}
	l.suffix = append(l.suffix, '\n')
	if !holdsOnlyNumbers(&entry.Column) || entry.Times[0] <= lastSecond {
		if err := e.keep(entry, openTSDBFault); err != nil {
			return err
		}
	}
	return e.addLines(l, &entry.Column)
}

func (*openTSDBEncoder) end() {}

func openTSDBFault(s sample.Sample) string {
	switch {
	case math.IsNaN(s.Value) || math.IsInf(s.Value, 0):
		return "NaN or an infinity"
	case s.Time <= 0 || s.Time <= lastSecond && s.Time%1000 != 0:
		return "a time before March 1970"
	}
	return ""
}

func appendOpenTSDBTime(dst []byte, t int64) []byte {
	if t%1000 == 0 && t/1000 <= lastSecond {
		t /= 1000
	}
	return promjson.AppendInt(dst, t)
}

// appendOpenTSDBFloat keeps a whole float from being read as an integer.
func appendOpenTSDBFloat(dst []byte, v float64) []byte {
	const firstWithExponent = 1e21
	if dst = promjson.AppendFloat(dst, v); v == math.Trunc(v) && math.Abs(v) < firstWithExponent {
		dst = append(dst, ".0"...)
	}
	return dst
}
