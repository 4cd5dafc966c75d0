package promapi

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"
	"unsafe"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/failure"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/query/promapi/promjson"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

// A current is the newest sample of a series.
type current struct {
	metric    string
	labels    labels.Labels
	kind      dto.MetricType
	time      int64
	value     float64
	histogram *histogram.FloatHistogram
}

// federate gives the newest sample of each matching series, as a target would.
func federate(c *call) (reply, error) {
	match, now := c.params.form["match[]"], c.api.opts.Now()
	text := strings.Join(match, " or ")
	if err := checkLength(len(text)); err != nil {
		return reply{}, invalidParam("match[]", err)
	}
	start := now.Add(-defaultLookback)
	if err := c.start(control.Request{Kind: "federate", Text: text, Start: start, End: now}, match...); err != nil {
		return reply{}, err
	}
	selectors, err := c.api.parser.ParseMetricSelectors(match)
	if err != nil {
		return reply{}, failure.Invalid.Wrap(err)
	}
	format := expfmt.NegotiateAccept(c.request.Header, expfmt.NewFormat(expfmt.TypeProtoDelim), expfmt.NewFormat(expfmt.TypeTextPlain))
	if strings.Contains(c.request.Header.Get("Accept"), model.EscapingKey+"="+model.AllowUTF8) {
		format = format.WithEscapingScheme(model.NoEscaping) // Prometheus says so only of its text formats
	}
	isText := format.FormatType() == expfmt.TypeTextPlain

	var found []current
	req := tsdb.Request{Range: sample.Range{Min: start.UnixMilli() + 1, Max: now.UnixMilli()}, Latest: true}
	for _, req.Matchers = range selectors {
		err := engine.EachSeries(c.ctx, c.table, req, 1, func(ls labels.Labels, series *tsdb.Series) error {
			s := series.At(series.Len() - 1)
			newest, err := currentOf(ls, s)
			// No format has stale markers, and text has no exponential buckets.
			if err != nil || s.IsStale() || isText && newest.histogram != nil && !newest.histogram.UsesCustomBuckets() {
				return fragment.StorageError(err)
			}
			found = append(found, newest)
			return c.query.Reserve(2*int64(unsafe.Sizeof(newest)) + int64(ls.ByteSize()) + 8*int64(len(s.Blob)))
		})
		if err != nil {
			return reply{}, err
		}
	}
	slices.SortFunc(found, func(a, b current) int {
		return cmp.Or(strings.Compare(a.metric, b.metric), cmp.Compare(a.kind, b.kind), labels.Compare(a.labels, b.labels))
	})
	found = slices.CompactFunc(found, func(a, b current) bool { return labels.Equal(a.labels, b.labels) })
	return reply{
		header: map[string]string{"Content-Type": string(format)},
		write: func(w io.Writer) error {
			c.query.Evaluated()
			return expose(w, format, found)
		},
	}, nil
}

func currentOf(ls labels.Labels, s sample.Sample) (current, error) {
	c := current{metric: ls.Get(model.MetricNameLabel), labels: ls, kind: dto.MetricType_UNTYPED, time: s.Time, value: s.Value}
	if !s.Kind.IsHistogram() {
		return c, nil
	}
	c.kind, c.histogram = dto.MetricType_HISTOGRAM, new(histogram.FloatHistogram)
	err := s.FloatHistogram(c.histogram)
	if c.histogram.CounterResetHint == histogram.GaugeType {
		c.kind = dto.MetricType_GAUGE_HISTOGRAM
	}
	return c, err
}

// expose writes sorted series, a few at a time: a whole family would take many times their memory.
func expose(w io.Writer, format expfmt.Format, list []current) error {
	const perMessage = 1024
	out := bufio.NewWriterSize(w, promjson.ChunkSize)
	var piece bytes.Buffer
	encoder := expfmt.NewEncoder(&piece, format)
	for from, to := 0, 0; from < len(list); from = to {
		inFamily := func(i int) bool { return list[i].metric == list[from].metric && list[i].kind == list[from].kind }
		family := &dto.MetricFamily{Name: &list[from].metric, Type: &list[from].kind}
		for ; to < min(len(list), from+perMessage) && inFamily(to); to++ {
			family.Metric = append(family.Metric, list[to].message())
		}
		if err := encoder.Encode(family); err != nil {
			return err
		}
		if from > 0 && inFamily(from-1) && format.FormatType() == expfmt.TypeTextPlain {
			_, rest, _ := bytes.Cut(piece.Bytes(), []byte("\n"))
			piece.Next(piece.Len() - len(rest)) // a second TYPE line is an error
		}
		if _, err := piece.WriteTo(out); err != nil {
			return err
		}
	}
	return out.Flush()
}

func (c *current) message() *dto.Metric {
	m := &dto.Metric{TimestampMs: &c.time}
	c.labels.Range(func(l labels.Label) {
		if l.Name != model.MetricNameLabel {
			m.Label = append(m.Label, &dto.LabelPair{Name: &l.Name, Value: &l.Value})
		}
	})
	if !c.labels.Has(model.InstanceLabel) { // or the scraper would add its own
		m.Label = append(m.Label, &dto.LabelPair{Name: new(model.InstanceLabel), Value: new("")})
	}
	h := c.histogram
	if h == nil {
		m.Untyped = &dto.Untyped{Value: &c.value}
		return m
	}
	m.Histogram = &dto.Histogram{SampleCountFloat: &h.Count, SampleSum: &h.Sum}
	if h.UsesCustomBuckets() {
		m.Histogram.Bucket = classicBuckets(h)
		return m
	}
	d := m.Histogram
	d.Schema, d.ZeroThreshold, d.ZeroCountFloat = &h.Schema, &h.ZeroThreshold, &h.ZeroCount
	d.PositiveSpan, d.PositiveCount = spanMessages(h.PositiveSpans), h.PositiveBuckets
	d.NegativeSpan, d.NegativeCount = spanMessages(h.NegativeSpans), h.NegativeBuckets
	if len(d.PositiveSpan)+len(d.NegativeSpan) == 0 { // an empty span tells it from a classic one
		d.PositiveSpan = spanMessages(make([]histogram.Span, 1))
	}
	return m
}

func classicBuckets(h *histogram.FloatHistogram) (buckets []*dto.Bucket) {
	counts := make([]float64, len(h.CustomValues)+1)
	for it := h.PositiveBucketIterator(); it.Next(); {
		counts[it.At().Index] = it.At().Count
	}
	for i := range h.CustomValues {
		buckets = append(buckets, &dto.Bucket{UpperBound: &h.CustomValues[i], CumulativeCountFloat: &counts[i]})
		counts[i+1] += counts[i]
	}
	return buckets
}

func spanMessages(spans []histogram.Span) (messages []*dto.BucketSpan) {
	for _, span := range spans {
		messages = append(messages, &dto.BucketSpan{Offset: &span.Offset, Length: &span.Length})
	}
	return messages
}
