package otlp

import (
	"errors"
	"math"

	"github.com/prometheus/prometheus/model/value"
	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/ingest/wire"
	"github.com/halitedb/halite/tsdb/sample"
)

// noRecordedValue is the one flag that a point may have.
const noRecordedValue = 1

var (
	errNoTime        = errors.New("a point has no time, or one past the year 2262")
	errNoValue       = errors.New("a point has no value")
	errInfiniteDelta = errors.New("a delta is NaN or infinite, and so cannot be added to a total")
	errNegativeDelta = errors.New("a delta of a monotonic sum is negative")
)

type point struct {
	body     []byte
	metric   int32
	rejected bool
}

// pointTags are those of the fields that all kinds of point have, under different numbers.
type pointTags struct{ attribute, exemplar, flags uint64 }

func (k kind) tags() pointTags {
	switch k {
	case explicit:
		return pointTags{9<<3 | wire.Delimited, 8<<3 | wire.Delimited, 10<<3 | wire.Varint}
	case exponential:
		return pointTags{1<<3 | wire.Delimited, 11<<3 | wire.Delimited, 10<<3 | wire.Varint}
	}
	return pointTags{7<<3 | wire.Delimited, 5<<3 | wire.Delimited, 8<<3 | wire.Varint}
}

// pointFields are the point that is being decoded.
type pointFields struct {
	key          xxh3.Uint128
	out          *output
	index        int32
	hasExemplars bool
	hasValue     bool
	stale        bool
	timeNanos    int64
	// sample has the times, and the value of a number or the sum of anything else.
	sample sample.Sample
	count  uint64
}

func millis(nanos uint64) int64 { return int64(nanos) / 1e6 }

// dataPoints adds the points of the last metric, or rejects them for its fault.
func (d *decoder) dataPoints(data []byte, key xxh3.Uint128, metricFault error) error {
	m := &d.metrics[len(d.metrics)-1]
	f := wire.Fields{Rest: data}
	for f.Next() {
		if f.Tag != 1<<3|wire.Delimited {
			f.Skip(1)
			continue
		}
		if err := d.readPoint(f.Bytes, m, key); err != nil {
			return err
		}
		fault := metricFault
		if fault == nil {
			fault = d.addPoint(f.Bytes, m)
		}
		if fault != nil {
			d.rejected++
			d.complain(m, fault)
		}
		d.spend(&f)
	}
	return f.Err
}

// readPoint fills d.current and, for a histogram or a summary, d.histograms.
func (d *decoder) readPoint(b []byte, m *metric, key xxh3.Uint128) error {
	p, tags := &d.current, m.kind.tags()
	*p = pointFields{out: &d.plain, index: int32(len(d.points))}
	isNumber := m.kind <= sum
	if !isNumber {
		d.histograms.reset()
	}
	f := wire.Fields{Rest: b}
	for {
		if n := lengthOfRun(f.Rest, tags.attribute); n > 0 {
			key, f.Rest = fold(key, f.Rest[:n]), f.Rest[n:]
		}
		before := f.Rest
		if !f.Next() {
			break
		}
		switch f.Tag {
		case 2<<3 | wire.Fixed64:
			p.sample.Start = millis(f.Number)
		case 3<<3 | wire.Fixed64:
			p.timeNanos, p.sample.Time = int64(f.Number), millis(f.Number)
		case tags.attribute:
			key = fold(key, before[:len(before)-len(f.Rest)])
		case tags.flags:
			p.stale = f.Number&noRecordedValue != 0
		case tags.exemplar:
			p.hasExemplars = m.kind != summary
		default:
			if isNumber {
				p.readNumber(&f)
			} else {
				d.readDistribution(&f, m.kind)
			}
		}
	}
	p.key = key
	return f.Err
}

// lengthOfRun returns the length of the fields with a tag that b begins with. It
// stops early at one of 128 bytes or more.
func lengthOfRun(b []byte, tag uint64) (n int) {
	for n+1 < len(b) && uint64(b[n]) == tag && b[n+1] < 0x80 && n+2+int(b[n+1]) <= len(b) {
		n += 2 + int(b[n+1])
	}
	return n
}

func (p *pointFields) readNumber(f *wire.Fields) {
	s := &p.sample
	switch f.Tag {
	case 4<<3 | wire.Fixed64:
		p.hasValue, s.Value, s.Kind, s.Int = true, f.Float(), sample.Float, 0
	case 6<<3 | wire.Fixed64:
		const mostExact = 1 << 53
		v := int64(f.Number)
		if p.hasValue, s.Value, s.Kind, s.Int = true, float64(v), sample.Float, 0; v > mostExact || v < -mostExact {
			s.Kind, s.Int = sample.Int, v
		}
	default:
		f.Skip(8)
	}
}

// addPoint adds the series of d.current, or returns why it is rejected.
func (d *decoder) addPoint(body []byte, m *metric) (fault error) {
	p := &d.current
	switch {
	case p.timeNanos <= 0:
		return errNoTime
	case m.kind <= sum && !p.hasValue && !p.stale:
		return errNoValue
	case m.delta:
		if counts, fault := d.admitDelta(body, m); !counts {
			return fault
		}
	case m.kind == gauge:
		p.sample.Start = 0 // it means nothing, and some senders change it with each point
	}
	if p.stale {
		p.sample = sample.Sample{Time: p.sample.Time, Start: p.sample.Start, Value: math.Float64frombits(value.StaleNaN)}
	}
	isClassic := m.kind == explicit && !d.naming.CustomBuckets
	switch {
	case m.kind <= sum:
		p.out.add(p.key, source{index: p.index}, sample.Samples, &p.sample)
	case m.kind == summary:
		d.addSummary()
	case isClassic:
		fault = d.addClassic()
	default:
		fault = d.addNative(m.kind)
	}
	if fault != nil {
		return fault
	}
	d.points = append(d.points, point{body: body, metric: int32(len(d.metrics) - 1)})
	if n := len(d.times); n == 0 || d.times[n-1] != p.timeNanos {
		d.times = append(d.times, p.timeNanos)
	}
	if p.hasExemplars {
		d.addExemplars(body, m, isClassic)
	}
	return nil
}

// admitDelta reports whether d.current has anything to add to a total.
func (d *decoder) admitDelta(body []byte, m *metric) (counts bool, fault error) {
	p := &d.current
	switch v := p.sample.Value; {
	case p.stale:
		return false, nil
	case math.IsNaN(v) || math.IsInf(v, 0):
		return false, errInfiniteDelta
	case v < 0 && m.monotonic:
		return false, errNegativeDelta
	}
	// A collector may batch a point together with its resend. An equal point of another scope is none.
	id, before := fold(p.key, body), len(d.seenDeltas)
	id.Hi ^= d.scopes[m.scope].key.Lo
	d.seenDeltas[id], p.out = struct{}{}, &d.deltas
	return len(d.seenDeltas) > before, nil
}

// partKey returns the key of one part of the point with the given key.
func partKey(key xxh3.Uint128, part part, bound float64) xxh3.Uint128 {
	// Multiplying by an odd number loses no bit.
	const oddHi, oddLo, oddPart = 0x9e3779b97f4a7c15, 0xc2b2ae3d27d4eb4f, 0x165667b19e3779f9
	x := math.Float64bits(bound)
	x ^= x >> 32
	return xxh3.Uint128{Hi: key.Hi + x*oddHi + uint64(part)*oddPart, Lo: key.Lo + x*oddLo + uint64(part)}
}

// addPart adds one of the float series of d.current.
func (d *decoder) addPart(part part, bound, v float64) {
	p := &d.current
	s := p.sample
	if !p.stale {
		s.Value = v
	}
	p.out.add(partKey(p.key, part, bound), source{p.index, part, bound}, sample.Samples, &s)
}
