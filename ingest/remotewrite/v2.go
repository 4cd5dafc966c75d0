package remotewrite

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// The tags of io.prometheus.write.v2.Request and of its TimeSeries.
const (
	v2Symbol = 4<<3 | delimited
	v2Series = 5<<3 | delimited

	v2Refs      = 1<<3 | delimited
	v2Ref       = 1<<3 | varint
	v2Sample    = 2<<3 | delimited
	v2Histogram = 3<<3 | delimited
	v2Exemplar  = 4<<3 | delimited
	v2Metadata  = 5<<3 | delimited
)

const maxRefs = 2 * labelset.MaxLabels

var (
	errReallyV1 = errors.New("the body is a 1.0 message, but its Content-Type says " + protoV2)
	errOddRefs  = errors.New("its label references do not come in pairs")
)

func (d *decoder) requestV2() error {
	// Symbols may follow the series that use them, so the series wait for a second pass.
	f := fields{rest: d.message}
	for f.next() {
		switch f.tag {
		case v2Symbol:
			d.symbols = append(d.symbols, d.extentOf(f.bytes))
			d.symbolKeys = append(d.symbolKeys, xxh3.Hash128Seed(f.bytes, d.seeds[v2]))
		case v2Series:
			d.waiting = append(d.waiting, d.extentOf(f.bytes))
		case v1Series:
			return errReallyV1
		default:
			f.skip(5)
		}
		if max(len(d.symbols), len(d.waiting)) > d.maxItems {
			return errTooDense
		}
	}
	if f.err != nil {
		return f.err
	}
	for _, e := range d.waiting {
		if series := d.bytesAt(e); !d.usualSeriesV2(series) {
			if err := d.seriesV2(series); err != nil {
				return err
			}
		}
	}
	return nil
}

// usualSeriesV2 is a shortcut for a valid series as Prometheus sends it: short
// references, one float, then metadata. For any other it does nothing and returns false.
func (d *decoder) usualSeriesV2(series []byte) bool {
	refs, rest := cutShortField(series, v2Refs)
	float, rest := cutShortField(rest, v2Sample)
	metadata, rest := cutShortField(rest, v2Metadata)
	t, v, ok := usualFloat(float)
	if !ok || len(refs) == 0 || len(rest) > 0 {
		return false
	}
	keys := d.symbolKeys[:min(len(d.symbolKeys), shortVarints)]
	var key xxh3.Uint128
	for i := 0; i < len(refs); {
		var name, value int
		name, i = shortVarint(refs, i)
		value, i = shortVarint(refs, i)
		if name >= len(keys) || value >= len(keys) {
			return false
		}
		key = withLabel(key, keys[name], keys[value])
	}
	// Metadata is three varints, each after a tag of one byte. Checking the type
	// as if it were a reference is harmless, as a doubt only leaves the shortcut.
	for i := 0; i < len(metadata); {
		var ref int
		isVarint := uint64(metadata[i]&0x87) == varint
		if ref, i = shortVarint(metadata, i+1); !isVarint || ref >= len(keys) {
			return false
		}
	}
	from := d.batch.Samples.Len()
	d.batch.Samples.AppendFloat(t, v)
	d.endSeries(series, key, sample.Samples, from)
	return true
}

func (d *decoder) seriesV2(series []byte) error {
	from, hasExemplars := d.batch.Samples.Len(), false
	var lastMetadataRef uint64
	d.refs = d.refs[:0]
	f := fields{rest: series}
	for f.next() {
		switch f.tag {
		case v2Refs, v2Ref:
			d.refs = f.appendVarints(d.refs, maxRefs)
		case v2Sample:
			f.check(d.addFloat(f.bytes))
		case v2Histogram:
			f.check(d.addHistogram(series, f.bytes))
		case v2Exemplar:
			hasExemplars = true
		case v2Metadata:
			ref, err := highestMetadataRef(f.bytes)
			lastMetadataRef = max(lastMetadataRef, ref)
			f.check(err)
		default:
			f.skip(5)
		}
	}
	if f.err != nil {
		return f.err
	}
	key, err := d.keyOfRefs()
	if err == nil && lastMetadataRef >= uint64(len(d.symbols)) {
		err = fmt.Errorf("invalid metadata: %w", d.noSymbol(lastMetadataRef))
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
	for f := (fields{rest: series}); f.next(); {
		if f.tag == v2Exemplar {
			d.refuse(series, cause)
		}
	}
}

func highestMetadataRef(b []byte) (ref uint64, _ error) {
	const help, unit = 3<<3 | varint, 4<<3 | varint
	f := fields{rest: b}
	for f.next() {
		if f.tag == help || f.tag == unit {
			ref = max(ref, f.number)
		}
	}
	return ref, f.err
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
	f := fields{rest: b}
	for f.next() {
		if f.tag == v2Refs || f.tag == v2Ref {
			d.labelRefs = f.appendVarints(d.labelRefs, maxRefs)
		}
	}
	if f.err != nil || len(d.labelRefs) == 0 {
		return f.err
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
