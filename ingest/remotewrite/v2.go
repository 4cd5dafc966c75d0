package remotewrite

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/ingest/wire"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// The tags of io.prometheus.write.v2.Request and of its TimeSeries.
const (
	v2Symbol = 4<<3 | wire.Delimited
	v2Series = 5<<3 | wire.Delimited

	v2Refs      = 1<<3 | wire.Delimited
	v2Ref       = 1<<3 | wire.Varint
	v2Sample    = 2<<3 | wire.Delimited
	v2Histogram = 3<<3 | wire.Delimited
	v2Exemplar  = 4<<3 | wire.Delimited
	v2Metadata  = 5<<3 | wire.Delimited
)

const maxRefs = 2 * labelset.MaxLabels

var (
	errReallyV1 = errors.New("the body is a 1.0 message, but its Content-Type says " + protoV2)
	errOddRefs  = errors.New("its label references do not come in pairs")
)

func (d *decoder) requestV2() error {
	// Symbols may follow the series that use them, so the series wait for a second pass.
	if err := d.findSymbolsAndSeries(); err != nil {
		return err
	}
	d.nameRef = -1
	for i, e := range d.symbols {
		symbol := d.bytesAt(e)
		d.symbolKeys = append(d.symbolKeys, xxh3.Hash128Seed(symbol, d.seeds[v2]))
		if string(symbol) == model.MetricNameLabel {
			d.nameRef = i
		}
	}
	d.described = slices.Grow(d.described[:0], len(d.symbols))[:len(d.symbols)]
	clear(d.described)
	for _, e := range d.waiting {
		if series := d.bytesAt(e); !d.usualSeriesV2(series) {
			if err := d.seriesV2(series); err != nil {
				return err
			}
		}
	}
	return nil
}

// findSymbolsAndSeries reads short fields itself: a request is thousands of them.
func (d *decoder) findSymbolsAndSeries() error {
	message := d.message
	for at := 0; at < len(message); {
		var tag uint64
		var e extent
		if at+1 < len(message) && message[at]&0x87 == byte(wire.Delimited) && message[at+1] < 0x80 && at+2+int(message[at+1]) <= len(message) {
			tag, e = uint64(message[at]), extent{int32(at + 2), int32(at + 2 + int(message[at+1]))}
			at = int(e.to)
		} else {
			f := wire.Fields{Rest: message[at:]}
			if !f.Next() {
				return f.Err
			}
			tag, e, at = f.Tag, d.extentOf(f.Bytes), len(message)-len(f.Rest)
		}
		switch tag {
		case v2Series:
			d.waiting = append(d.waiting, e)
		case v2Symbol:
			d.symbols = append(d.symbols, e)
		case v1Series:
			return errReallyV1
		default:
			f := wire.Fields{Tag: tag}
			if f.Skip(5); f.Err != nil {
				return f.Err
			}
		}
		if max(len(d.symbols), len(d.waiting)) > d.maxItems {
			return errTooDense
		}
	}
	return nil
}

// usualSeriesV2 is a shortcut for a valid series as Prometheus sends it: short
// references, one float, then metadata. For any other it adds no sample and returns false.
func (d *decoder) usualSeriesV2(series []byte) bool {
	refs, rest := wire.CutShortField(series, v2Refs)
	float, rest := wire.CutShortField(rest, v2Sample)
	metadata, rest := wire.CutShortField(rest, v2Metadata)
	t, v, ok := usualFloat(float)
	if !ok || len(rest) > 0 {
		return false
	}
	key, metric := d.keyOfShortRefs(refs)
	if metric < 0 || !d.isDescribed(metric, metadata) && d.describe(metric, metadata, true) != nil {
		return false
	}
	from := int32(d.batch.Samples.Len())
	d.batch.Samples.AppendFloat(t, v)
	d.batch.Series = append(d.batch.Series, regions.Series{Key: key, From: from, To: from + 1})
	d.sources = append(d.sources, d.extentOf(series))
	return true
}

// keyOfShortRefs is keyOfRefs for packed references of up to two bytes, the first
// of them to __name__. For any others, metric is negative.
func (d *decoder) keyOfShortRefs(refs []byte) (key xxh3.Uint128, metric int) {
	keys := d.symbolKeys[:min(len(d.symbolKeys), wire.ShortVarints)]
	name, i := wire.ShortVarint(refs, 0)
	if metric, _ = wire.ShortVarint(refs, i); name != d.nameRef {
		return key, -1
	}
	for i := 0; i < len(refs); {
		var name, value int
		name, i = wire.ShortVarint(refs, i)
		value, i = wire.ShortVarint(refs, i)
		if uint(name) >= uint(len(keys)) || uint(value) >= uint(len(keys)) {
			return key, -1
		}
		key = withLabel(key, keys[name], keys[value])
	}
	return key, metric
}

func (d *decoder) seriesV2(series []byte) error {
	from, hasExemplars := d.batch.Samples.Len(), false
	var metadata []byte
	hasFloats := false
	d.refs = d.refs[:0]
	f := wire.Fields{Rest: series}
	for f.Next() {
		switch f.Tag {
		case v2Refs, v2Ref:
			d.refs = f.AppendVarints(d.refs, maxRefs)
		case v2Sample:
			hasFloats = true
			f.Check(d.addFloat(f.Bytes))
		case v2Histogram:
			f.Check(d.addHistogram(series, f.Bytes))
		case v2Exemplar:
			hasExemplars = true
		case v2Metadata:
			metadata = f.Bytes
		default:
			f.Skip(5)
		}
	}
	if f.Err != nil {
		return f.Err
	}
	key, err := d.keyOfRefs()
	if err == nil {
		if metric := d.metricRef(); metric >= 0 && !d.isDescribed(metric, metadata) {
			err = d.describe(metric, metadata, hasFloats || d.batch.Samples.Len() == from)
		}
	}
	if err != nil {
		d.refuseSeriesV2(series, from, err)
		return nil
	}
	d.endSeries(series, key, sample.Samples, from)
	if hasExemplars {
		return d.addExemplars(series, key, v2Exemplar)
	}
	return nil
}

// refuseSeriesV2 takes back the samples added since from, and refuses the series' exemplars too.
func (d *decoder) refuseSeriesV2(series []byte, from int, cause error) {
	for range d.batch.Samples.Len() - from {
		d.refuse(series, cause)
	}
	clear(d.batch.Samples.Slice(from, d.batch.Samples.Len()).Blobs)
	d.batch.Samples = d.batch.Samples.Slice(0, from)
	for f := (wire.Fields{Rest: series}); f.Next(); {
		if f.Tag == v2Exemplar {
			d.refuse(series, cause)
		}
	}
}

// metricRef returns the symbol of the metric name in d.refs, which are valid, or -1.
func (d *decoder) metricRef() int {
	for i := 1; i < len(d.refs); i += 2 {
		if string(d.bytesAt(d.symbols[d.refs[i-1]])) == model.MetricNameLabel {
			return int(d.refs[i])
		}
	}
	return -1
}

// keyOfRefs returns the key of the labels in d.refs.
func (d *decoder) keyOfRefs() (key xxh3.Uint128, _ error) {
	if err := checkRefCount(d.refs); err != nil {
		return key, err
	}
	refs, keys := d.refs, d.symbolKeys
	for i := 1; i < len(refs); i += 2 {
		n, v := refs[i-1], refs[i]
		if n >= uint64(len(keys)) || v >= uint64(len(keys)) {
			return key, d.noSymbol(max(n, v))
		}
		key = withLabel(key, keys[n], keys[v])
	}
	return key, nil
}

// withLabel adds a label to a key, given the keys of its two symbols. Each half
// is a sum of products of values that the sender cannot know, as in the NH hash.
// The order of labels does not count, nor does it to the series.
func withLabel(key, name, value xxh3.Uint128) xxh3.Uint128 {
	const asValue = 0x9e3779b97f4a7c15 // tells a="b" from b="a"
	return xxh3.Uint128{Hi: key.Hi + foldedProduct(name.Hi, value.Hi^asValue), Lo: key.Lo + foldedProduct(name.Lo, value.Lo^asValue)}
}

func foldedProduct(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi ^ lo
}

func checkRefCount(refs []uint64) error {
	switch {
	case len(refs) > maxRefs:
		return errTooManyLabels
	case len(refs)%2 != 0:
		return errOddRefs
	case len(refs) == 0:
		return errNoName
	}
	return nil
}

func (d *decoder) noSymbol(ref uint64) error {
	return fmt.Errorf("it refers to symbol %d, but the request has only %d", ref, len(d.symbols))
}

func (d *decoder) readLabelsV2(b []byte) error {
	d.labelRefs = d.labelRefs[:0]
	f := wire.Fields{Rest: b}
	for f.Next() {
		if f.Tag == v2Refs || f.Tag == v2Ref {
			d.labelRefs = f.AppendVarints(d.labelRefs, maxRefs)
		}
	}
	if f.Err != nil || len(d.labelRefs) == 0 {
		return f.Err
	}
	for i := 1; i < len(d.labelRefs); i += 2 {
		n, v := d.labelRefs[i-1], d.labelRefs[i]
		if max(n, v) >= uint64(len(d.symbols)) {
			return d.noSymbol(max(n, v))
		}
		d.labels = append(d.labels, labelset.Label{Name: d.bytesAt(d.symbols[n]), Value: d.bytesAt(d.symbols[v])})
	}
	return checkRefCount(d.labelRefs)
}
