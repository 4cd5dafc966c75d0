package otlp

import (
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/ingest/wire"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

var (
	errTooDense = wire.TooDense("samples or metrics")
	errTwice    = errors.New("malformed message: a resource, a scope or a metric's data is given twice")
)

// A kind is the number of the field that holds a metric's data.
type kind uint8

const (
	gauge       kind = 5
	sum         kind = 7
	explicit    kind = 9
	exponential kind = 10
	summary     kind = 11
)

// The values of AggregationTemporality.
const (
	deltaTemporality      = 1
	cumulativeTemporality = 2
)

type resource struct {
	body   []byte
	labels *resourceLabels // nil until they are needed
}

type scope struct {
	body, schemaURL []byte
	key             xxh3.Uint128 // of those two and the resource
	resource        int32
	labels          *scopeLabels // nil until they are needed
}

type metric struct {
	name, description, unit []byte
	scope                   int32
	kind                    kind
	monotonic, delta        bool
	family                  string // its Prometheus name; empty until that is needed
}

// A decoder turns one message at a time into batches. It points into the message until it is reset.
type decoder struct {
	naming *naming
	seed   xxh3.Uint128

	plain, deltas output
	metadataKeys  []uint64 // of each metric
	rejected      int      // points
	cause         error    // why the first point or exemplar was left out

	resources []resource
	scopes    []scope
	metrics   []metric
	points    []point
	room      int    // for further items
	blobs     []byte // backs the histograms and exemplars

	times      []int64 // of the current resource's points, without immediate repeats
	seenDeltas map[xxh3.Uint128]struct{}

	// Scratch memory.
	current    pointFields
	histograms histogramScratch
	attributes attributeReader
	translator translator
	transcoded []byte
}

// An output is a batch, and the source of its labels.
type output struct {
	regions.Batch
	decoder *decoder
	sources []source // of each series
}

// A source says where a series of a batch comes from.
type source struct {
	index int32 // of its point, or for targetInfo of its resource
	part  part
	bound float64 // of a bucket or a quantile
}

// A part is one of the series that a point becomes.
type part uint8

const (
	whole part = iota
	sumPart
	countPart
	bucketPart
	quantilePart
	targetInfo
)

func newDecoder(n *naming, seed xxh3.Uint128) *decoder {
	d := &decoder{naming: n, seed: seed, seenDeltas: map[xxh3.Uint128]struct{}{}}
	d.plain.decoder, d.deltas.decoder = d, d
	d.translator.reset()
	return d
}

func (d *decoder) reset() {
	for _, o := range []*output{&d.plain, &d.deltas} {
		o.Reset()
		o.sources = o.sources[:0]
	}
	d.rejected, d.cause, d.metadataKeys, d.blobs = 0, nil, d.metadataKeys[:0], d.blobs[:0]
	d.resources, d.scopes, d.metrics, d.points = emptied(d.resources), emptied(d.scopes), emptied(d.metrics), emptied(d.points)
	clear(d.seenDeltas)
	d.current = pointFields{}
	d.attributes.reset()
	d.translator.reset()
}

func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

// fold returns the key of something that lies within parent.
func fold(parent xxh3.Uint128, b []byte) xxh3.Uint128 {
	h := xxh3.Hash128Seed(b, parent.Lo)
	return xxh3.Uint128{Hi: h.Hi ^ parent.Hi, Lo: h.Lo}
}

// spend counts an item against the limit, and ends a walk once that is passed.
func (d *decoder) spend(f *wire.Fields) {
	if d.room--; d.room < 0 {
		f.Fail(errTooDense)
	}
}

// decode reads an ExportMetricsServiceRequest into a new or reset decoder. After
// an error, none of it may be stored.
func (d *decoder) decode(message []byte) error {
	d.room = wire.MaxItems(message)
	for _, o := range []*output{&d.plain, &d.deltas} {
		o.Labels, o.OnRefused = o, o.noteRefused
	}
	f := wire.Fields{Rest: message}
	for f.Next() {
		if f.Tag == 1<<3|wire.Delimited {
			f.Check(d.resourceMetrics(f.Bytes))
			d.spend(&f)
		} else {
			f.Skip(1)
		}
	}
	return f.Err
}

// header reads what a ResourceMetrics or a ScopeMetrics has besides its list.
func header(b []byte) (body, schemaURL []byte, _ error) {
	f := wire.Fields{Rest: b}
	for f.Next() {
		switch f.Tag {
		case 1<<3 | wire.Delimited:
			if body != nil {
				return nil, nil, errTwice
			}
			body = f.Bytes
		case 2<<3 | wire.Delimited:
		case 3<<3 | wire.Delimited:
			schemaURL = f.Bytes
		default:
			f.Skip(3)
		}
	}
	return body, schemaURL, f.Err
}

func (d *decoder) resourceMetrics(b []byte) error {
	body, _, err := header(b)
	if err != nil {
		return err
	}
	d.resources, d.times = append(d.resources, resource{body: body}), d.times[:0]
	key := fold(d.seed, body)
	f := wire.Fields{Rest: b}
	for f.Next() {
		if f.Tag == 2<<3|wire.Delimited {
			f.Check(d.scopeMetrics(f.Bytes, key))
			d.spend(&f)
		}
	}
	if f.Err == nil {
		d.addTargetInfo(body, key)
	}
	return f.Err
}

func (d *decoder) scopeMetrics(b []byte, key xxh3.Uint128) error {
	body, schemaURL, err := header(b)
	if err != nil {
		return err
	}
	s := scope{body: body, schemaURL: schemaURL, key: fold(fold(key, body), schemaURL), resource: int32(len(d.resources) - 1)}
	if d.scopes = append(d.scopes, s); d.naming.ScopeLabels {
		key = s.key
	}
	f := wire.Fields{Rest: b}
	for f.Next() {
		if f.Tag == 2<<3|wire.Delimited {
			f.Check(d.metric(f.Bytes, key))
			d.spend(&f)
		}
	}
	return f.Err
}

func (d *decoder) metric(b []byte, scopeKey xxh3.Uint128) error {
	m := metric{scope: int32(len(d.scopes) - 1)}
	var data []byte
	f := wire.Fields{Rest: b}
	for f.Next() {
		switch f.Tag {
		case 1<<3 | wire.Delimited:
			m.name = f.Bytes
		case 2<<3 | wire.Delimited:
			m.description = f.Bytes
		case 3<<3 | wire.Delimited:
			m.unit = f.Bytes
		case uint64(gauge)<<3 | wire.Delimited, uint64(sum)<<3 | wire.Delimited, uint64(explicit)<<3 | wire.Delimited,
			uint64(exponential)<<3 | wire.Delimited, uint64(summary)<<3 | wire.Delimited:
			if m.kind != 0 {
				return errTwice
			}
			m.kind, data = kind(f.Tag>>3), f.Bytes
		default:
			f.Skip(11)
		}
	}
	if f.Err != nil || len(data) == 0 {
		return f.Err
	}
	fault, err := m.readTemporality(data)
	if err != nil {
		return err
	}
	identity := d.seed
	if identity.Lo += 2 * uint64(m.kind); m.monotonic {
		identity.Lo++
	}
	if identity = fold(identity, m.name); len(m.unit) > 0 {
		identity = fold(identity, m.unit)
	}
	d.metrics, d.metadataKeys = append(d.metrics, m), append(d.metadataKeys, xxh3.HashSeed(m.description, identity.Lo))
	return d.dataPoints(data, xxh3.Uint128{Hi: scopeKey.Hi + identity.Hi, Lo: scopeKey.Lo + identity.Lo}, fault)
}

var errNoTemporality = errors.New("its aggregation temporality is neither delta nor cumulative")

// readTemporality reads the fields that follow a metric's points. A fault rejects those.
func (m *metric) readTemporality(data []byte) (fault, _ error) {
	if m.kind == gauge || m.kind == summary {
		return nil, nil
	}
	var temporality uint64
	f := wire.Fields{Rest: data}
	for f.Next() {
		switch f.Tag {
		case 1<<3 | wire.Delimited:
		case 2<<3 | wire.Varint:
			temporality = f.Number
		case 3<<3 | wire.Varint:
			m.monotonic = m.kind == sum && f.Number != 0
		default:
			f.Skip(2)
		}
	}
	if m.delta = temporality == deltaTemporality; !m.delta && temporality != cumulativeTemporality {
		fault = errNoTemporality
	}
	return fault, f.Err
}

// add appends a series with one sample.
func (o *output) add(key xxh3.Uint128, from source, family sample.Family, s *sample.Sample) {
	n := int32(o.Samples.Len())
	o.Samples.Append(*s)
	o.Series = append(o.Series, regions.Series{Key: key, From: n, To: n + 1, Family: family})
	o.sources = append(o.sources, from)
	o.decoder.room--
}

// AppendSet implements regions.LabelSource.
func (o *output) AppendSet(dst []byte, series int) (labelset.Set, error) {
	return o.decoder.appendSet(dst, o.sources[series])
}

// noteRefused counts the point that a series comes from as rejected.
func (o *output) noteRefused(series int) {
	if from := o.sources[series]; from.part != targetInfo && o.Series[series].Family == sample.Samples {
		if p := &o.decoder.points[from.index]; !p.rejected {
			p.rejected = true
			o.decoder.rejected++
		}
	}
}

// complain notes why something of a metric is left out.
func (d *decoder) complain(m *metric, cause error) {
	if d.cause == nil {
		d.cause = m.errorOf(cause)
	}
}

func (m *metric) errorOf(cause error) error {
	return fmt.Errorf("metric %.100q: %w", m.name[:min(len(m.name), 400)], cause)
}
