package remotewrite

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"unicode/utf8"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/ingest/wire"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A version is one of the protocol's two messages.
type version int

const (
	v1 version = iota
	v2
)

// seeds holds the secret of each version's series keys.
type seeds [2]uint64

func newSeeds() seeds { return seeds{rand.Uint64(), rand.Uint64()} }

var errTooDense = wire.TooDense("samples, series or symbols")

// A decoder turns one message at a time into a batch, for which it is also the
// source of labels. It points into the message until it is reset.
type decoder struct {
	batch   regions.Batch
	refused int   // samples that were left out of the batch
	cause   error // of the first of those

	seeds    seeds
	version  version
	message  []byte
	maxItems int
	sources  []extent // the TimeSeries behind each of batch.Series
	blobs    []byte   // backs the batch's histograms and exemplars

	metadataKeys []uint64
	descriptions []description // behind each of metadataKeys

	// For 2.0.
	waiting    []extent // every TimeSeries
	symbols    []extent
	symbolKeys []xxh3.Uint128
	nameRef    int      // of the symbol __name__
	described  []extent // by the symbol of a metric: its last Metadata message

	// Scratch memory.
	labels     []labelset.Label
	refs       []uint64 // of the series being decoded
	labelRefs  []uint64 // for readLabels, which a refusal calls in the middle of a series
	gathered   []byte
	histograms histogramDecoder
}

// An extent is a part of the message. Unlike a slice, it is nothing for the collector to scan.
type extent struct{ from, to int32 }

func (d *decoder) extentOf(part []byte) extent {
	from := cap(d.message) - cap(part)
	return extent{int32(from), int32(from + len(part))}
}

func (d *decoder) bytesAt(e extent) []byte { return d.message[e.from:e.to] }

// decode fills the batch of a new or reset decoder. After an error, none of it may be stored.
func (d *decoder) decode(message []byte, v version) error {
	d.message, d.version, d.maxItems = message, v, wire.MaxItems(message)
	d.batch.Labels = d
	if v == v1 {
		return d.requestV1()
	}
	return d.requestV2()
}

func (d *decoder) reset() {
	d.batch.Reset()
	d.refused, d.cause, d.message = 0, nil, nil
	d.sources, d.blobs = d.sources[:0], d.blobs[:0]
	d.waiting, d.symbols, d.symbolKeys = d.waiting[:0], d.symbols[:0], d.symbolKeys[:0]
	d.metadataKeys, d.descriptions = d.metadataKeys[:0], d.descriptions[:0]
	clear(d.labels[:cap(d.labels)])
}

// endSeries makes a series of the samples added since from, if there are any.
func (d *decoder) endSeries(series []byte, key xxh3.Uint128, family sample.Family, from int) {
	if to := d.batch.Samples.Len(); to > from {
		d.batch.Series = append(d.batch.Series, regions.Series{Key: key, From: int32(from), To: int32(to), Family: family})
		d.sources = append(d.sources, d.extentOf(series))
	}
}

func (d *decoder) add(s sample.Sample) error {
	if d.batch.Samples.Len() >= d.maxItems {
		return errTooDense
	}
	d.batch.Samples.Append(s)
	return nil
}

// refuse counts a sample of the series that is well formed but cannot be stored.
func (d *decoder) refuse(series []byte, cause error) {
	if d.refused++; d.cause != nil {
		return
	}
	set, err := d.appendSet(nil, series)
	if d.cause = err; err == nil {
		d.cause = fmt.Errorf("%w, in series %.300s", cause, set)
	}
}

// addFloat adds a Sample message.
func (d *decoder) addFloat(b []byte) error {
	if t, v, ok := usualFloat(b); ok {
		d.batch.Samples.AppendFloat(t, v)
		return nil
	}
	var s sample.Sample
	f := wire.Fields{Rest: b}
	for f.Next() {
		switch {
		case f.Tag == 1<<3|wire.Fixed64:
			s.Value = f.Float()
		case f.Tag == 2<<3|wire.Varint:
			s.Time = int64(f.Number)
		case f.Tag == 3<<3|wire.Varint && d.version == v2:
			s.Start = int64(f.Number)
		default:
			f.Skip(2)
		}
	}
	if f.Err != nil {
		return f.Err
	}
	return d.add(s)
}

// usualFloat reads a Sample in the form that senders use: the value unless it
// is zero, then a time of six bytes, which is any from 1971 to 2109.
func usualFloat(b []byte) (t int64, v float64, ok bool) {
	if len(b) == 16 && uint64(b[0]) == 1<<3|wire.Fixed64 {
		v, b = math.Float64frombits(binary.LittleEndian.Uint64(b[1:])), b[9:]
	}
	if len(b) != 7 || uint64(b[0]) != 2<<3|wire.Varint {
		return 0, 0, false
	}
	x := uint64(binary.LittleEndian.Uint32(b[1:])) | uint64(binary.LittleEndian.Uint16(b[5:]))<<32
	ok = x&0x8080_8080_8080 == 0x0080_8080_8080
	x = x&0x007f_007f_007f | x&0x7f00_7f00_7f00>>1
	return int64(x&0x3fff | x>>2&(0x3fff<<14) | x>>4&(0x3fff<<28)), v, ok
}

// addHistogram adds a Histogram message of the series.
func (d *decoder) addHistogram(series, b []byte) error {
	if err := d.histograms.parse(b, d.version); err != nil {
		return err
	}
	s, blobs, err := d.histograms.sample(d.blobs)
	if err != nil {
		d.refuse(series, fmt.Errorf("invalid histogram: %w", err))
		return nil
	}
	d.blobs = blobs
	return d.add(s)
}

// addExemplars adds the series' exemplars, the fields with the given tag, as a series of their own.
func (d *decoder) addExemplars(series []byte, key xxh3.Uint128, tag uint64) error {
	from := d.batch.Samples.Len()
	f := wire.Fields{Rest: series}
	for f.Next() {
		if f.Tag == tag {
			f.Check(d.addExemplar(series, f.Bytes))
		}
	}
	d.endSeries(series, key, sample.Exemplars, from)
	return f.Err
}

func (d *decoder) addExemplar(series, b []byte) error {
	s := sample.Sample{Kind: sample.Bytes}
	f := wire.Fields{Rest: b}
	for f.Next() {
		switch f.Tag {
		case 1<<3 | wire.Delimited, 1<<3 | wire.Varint: // the labels, read below
		case 2<<3 | wire.Fixed64:
			s.Value = f.Float()
		case 3<<3 | wire.Varint:
			s.Time = int64(f.Number)
		default:
			f.Skip(3)
		}
	}
	if f.Err != nil {
		return f.Err
	}
	blobs, err := d.appendExemplarLabels(d.blobs, b)
	if err != nil {
		d.refuse(series, fmt.Errorf("invalid exemplar: %w", err))
		return nil
	}
	s.Blob, d.blobs = blobs[len(d.blobs):], blobs
	return d.add(s)
}

func (d *decoder) appendExemplarLabels(dst, b []byte) ([]byte, error) {
	if err := d.readLabels(b); err != nil {
		return nil, err
	}
	const limit = exemplar.ExemplarMaxLabelSetLength
	length := 0
	for _, l := range d.labels {
		if length += countRunes(l.Name, limit) + countRunes(l.Value, limit); length > limit {
			return nil, fmt.Errorf("its labels are over the limit of %d characters", limit)
		}
	}
	return labelset.Append(dst, d.labels)
}

// countRunes counts no further than is needed to tell that b is over the limit.
func countRunes(b []byte, limit int) int {
	return utf8.RuneCount(b[:min(len(b), limit*utf8.UTFMax+1)])
}

var (
	errNoName        = errors.New("it has no metric name (the label __name__)")
	errTooManyLabels = fmt.Errorf("it has more labels than the limit of %d", labelset.MaxLabels)
)

// AppendSet implements regions.LabelSource.
func (d *decoder) AppendSet(dst []byte, series int) (labelset.Set, error) {
	return d.appendSet(dst, d.bytesAt(d.sources[series]))
}

func (d *decoder) appendSet(dst, series []byte) (labelset.Set, error) {
	err := d.readLabels(series)
	name := d.metricName()
	if err == nil && len(name) == 0 {
		err = errNoName
	}
	if err == nil {
		var set labelset.Set
		if set, err = labelset.Append(dst, d.labels); err == nil {
			return set, nil
		}
	}
	return dst, invalidSeries{d.sketch(name), err}
}

// readLabels fills d.labels from field 1 of a TimeSeries or an Exemplar.
func (d *decoder) readLabels(b []byte) error {
	d.labels = d.labels[:0]
	if d.version == v1 {
		return d.readLabelsV1(b)
	}
	return d.readLabelsV2(b)
}

func (d *decoder) metricName() []byte {
	for _, l := range d.labels {
		if string(l.Name) == model.MetricNameLabel {
			return l.Value
		}
	}
	return nil
}

// sketch names the series in d.labels briefly and safely, whatever they hold.
func (d *decoder) sketch(name []byte) string {
	if len(name) > 0 {
		return fmt.Sprintf("%.100q", name[:min(len(name), 400)])
	}
	if len(d.labels) == 0 {
		return "{}"
	}
	l := d.labels[0]
	return fmt.Sprintf("{%.50q=%.50q, ...}", l.Name[:min(len(l.Name), 200)], l.Value[:min(len(l.Value), 200)])
}

type invalidSeries struct {
	sketch string
	cause  error
}

func (e invalidSeries) Error() string { return "invalid series " + e.sketch + ": " + e.cause.Error() }
func (e invalidSeries) Unwrap() error { return e.cause }
