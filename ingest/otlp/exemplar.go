package otlp

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/prometheus/prometheus/model/exemplar"

	"github.com/halitedb/halite/ingest/wire"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

var (
	traceIDLabel = []byte("trace_id")
	spanIDLabel  = []byte("span_id")
)

// addExemplars adds those of d.current. On a classic histogram each goes with the bucket of its value.
func (d *decoder) addExemplars(body []byte, m *metric, isClassic bool) {
	p, tag := &d.current, m.kind.tags().exemplar
	for f := (wire.Fields{Rest: body}); f.Next() && d.room >= 0; {
		if f.Tag != tag {
			continue
		}
		s, err := d.readExemplar(f.Bytes)
		if err != nil {
			d.complain(m, fmt.Errorf("an exemplar was left out: %w", err))
			d.room--
			continue
		}
		s.Time = cmp.Or(s.Time, p.sample.Time)
		key, from := p.key, source{index: p.index}
		if isClassic {
			from.part, from.bound = bucketPart, math.Inf(1)
			if i, _ := slices.BinarySearch(d.histograms.bounds, s.Value); i < len(d.histograms.bounds) {
				from.bound = d.histograms.bounds[i]
			}
			key = partKey(key, bucketPart, from.bound)
		}
		d.plain.add(key, from, sample.Exemplars, &s)
	}
}

func (d *decoder) readExemplar(b []byte) (s sample.Sample, _ error) {
	const traceIDBytes, spanIDBytes = 16, 8
	var traceID, spanID []byte
	f := wire.Fields{Rest: b}
	for f.Next() {
		switch f.Tag {
		case 2<<3 | wire.Fixed64:
			s.Time = millis(f.Number)
		case 3<<3 | wire.Fixed64:
			s.Kind, s.Value = sample.Bytes, f.Float()
		case 6<<3 | wire.Fixed64:
			s.Kind, s.Value = sample.Bytes, float64(int64(f.Number))
		case 4<<3 | wire.Delimited:
			spanID = f.Bytes
		case 5<<3 | wire.Delimited:
			traceID = f.Bytes
		case 7<<3 | wire.Delimited:
		default:
			f.Skip(7)
		}
	}
	list, err := d.attributes.read(b, 7<<3|wire.Delimited)
	switch err = cmp.Or(f.Err, err); {
	case err != nil:
		return s, err
	case s.Kind != sample.Bytes:
		return s, errors.New("it has no value")
	case len(traceID) != 0 && len(traceID) != traceIDBytes, len(spanID) != 0 && len(spanID) != spanIDBytes:
		return s, fmt.Errorf("its trace id is not %d bytes long, or its span id not %d", traceIDBytes, spanIDBytes)
	}
	ids := 0
	for _, id := range []labelset.Label{{Name: traceIDLabel, Value: traceID}, {Name: spanIDLabel, Value: spanID}} {
		if slices.ContainsFunc(id.Value, func(b byte) bool { return b != 0 }) {
			id.Value = d.attributes.keep(hex.AppendEncode(d.attributes.texts, id.Value))
			list, ids = append(without(list, string(id.Name)), id), ids+1
		}
	}
	length := 0
	for _, l := range list {
		length += utf8.RuneCount(l.Name) + utf8.RuneCount(l.Value)
	}
	if d.attributes.list = list; length > exemplar.ExemplarMaxLabelSetLength {
		list = list[len(list)-ids:]
	}
	blobs, err := labelset.Append(d.blobs, list)
	s.Blob, d.blobs = blobs[len(d.blobs):], blobs
	return s, err
}
