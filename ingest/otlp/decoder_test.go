package otlp

import (
	"fmt"
	"io"
	"log"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/prometheus/prometheus/config"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/storage"
	upstream "github.com/prometheus/prometheus/storage/remote/otlptranslator/prometheusremotewrite"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"
	"go.opentelemetry.io/collector/pdata/pmetric"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	"google.golang.org/protobuf/proto"

	"github.com/halitedb/halite/regions/metadata"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A transcript is the set of all that a request comes to, as text.
type transcript map[string]bool

func (tr transcript) sample(series fmt.Stringer, start, t int64, v float64, h *histogram.FloatHistogram) {
	text := fmt.Sprintf("%v (%x)", v, math.Float64bits(v))
	if h != nil && value.IsStaleNaN(h.Sum) {
		text = "stale histogram"
	} else if h != nil {
		text = fmt.Sprint(h.Schema, h.ZeroThreshold, h.CustomValues, h.CounterResetHint, h)
	}
	tr[fmt.Sprint(series, " from ", start, " at ", t, ": ", text)] = true
}

func (tr transcript) exemplar(series, own fmt.Stringer, t int64, v float64) {
	tr[fmt.Sprint(series, " has exemplar ", own, t, v)] = true
}

func (tr transcript) lines() []string { return slices.Sorted(maps.Keys(tr)) }

func (tr transcript) Append(_ storage.SeriesRef, ls labels.Labels, start, t int64, v float64, h *histogram.Histogram, _ *histogram.FloatHistogram, opts storage.AOptions) (storage.SeriesRef, error) {
	var fh *histogram.FloatHistogram
	if h != nil {
		fh = h.ToFloat(nil)
	}
	ls = ls.WithoutEmpty()
	tr.sample(ls, start, t, v, fh)
	for _, e := range opts.Exemplars {
		tr.exemplar(ls, e.Labels.WithoutEmpty(), e.Ts, e.Value)
	}
	tr[fmt.Sprint(metadata.Entry{Metric: opts.MetricFamilyName, Type: opts.Metadata.Type, Help: opts.Metadata.Help, Unit: opts.Metadata.Unit})] = true
	return 0, nil
}

func (transcript) Commit() error   { return nil }
func (transcript) Rollback() error { return nil }

func upstreamTranscript(t *testing.T, md pmetric.Metrics, opts Options) transcript {
	promotion := config.OTLPConfig{PromoteResourceAttributes: opts.Promote}
	if slices.Contains(opts.Promote, AllAttributes) {
		promotion = config.OTLPConfig{PromoteAllResourceAttributes: true, IgnoreResourceAttributes: opts.Ignore}
	}
	tr := transcript{}
	_, err := upstream.NewPrometheusConverter(tr).FromMetrics(t.Context(), md, upstream.Settings{
		AddMetricSuffixes:                    opts.Strategy.ShouldAddSuffixes(),
		AllowUTF8:                            !opts.Strategy.ShouldEscape(),
		PromoteResourceAttributes:            upstream.NewPromoteResourceAttributes(promotion),
		KeepIdentifyingResourceAttributes:    opts.KeepIdentifying,
		ConvertHistogramsToNHCB:              opts.CustomBuckets,
		PromoteScopeMetadata:                 opts.ScopeLabels,
		LabelNameUnderscoreSanitization:      config.DefaultOTLPConfig.LabelNameUnderscoreSanitization,
		LabelNamePreserveMultipleUnderscores: config.DefaultOTLPConfig.LabelNamePreserveMultipleUnderscores,
	})
	require.NoError(t, err)
	return tr
}

// A reader decodes messages, and requires that no key ever stands for two series.
type reader struct {
	*decoder
	series map[xxh3.Uint128]string
}

func newReader(t testing.TB, opts Options) reader {
	n, err := newNaming(opts)
	require.NoError(t, err)
	return reader{newDecoder(n, xxh3.Uint128{Hi: 1, Lo: 2}), map[xxh3.Uint128]string{}}
}

// transcript returns the first fault too. It takes the series in random order, as storage may.
func (r reader) transcript(t testing.TB, message []byte) (_ transcript, fault error) {
	r.reset()
	if err := r.decode(message); err != nil {
		return nil, err
	}
	tr, fault := transcript{}, r.cause
	for _, o := range []*output{&r.plain, &r.deltas} {
		for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(o.Series)) {
			set, err := o.AppendSet(nil, i)
			if err != nil {
				fault = err
				continue
			}
			series, s := o.Series[i], o.Samples.At(int(o.Series[i].From))
			if known, ok := r.series[series.Key]; ok {
				require.Equal(t, known, set.String())
			}
			r.series[series.Key] = set.String()
			switch {
			case series.Family == sample.Exemplars:
				tr.exemplar(set, labelset.Set(s.Blob), s.Time, s.Value)
			case s.Kind.IsHistogram():
				var h histogram.FloatHistogram
				require.NoError(t, s.FloatHistogram(&h))
				tr.sample(set, s.Start, s.Time, 0, &h)
			default:
				tr.sample(set, s.Start, s.Time, s.Value, nil)
			}
			if o.sources[i].part == targetInfo {
				tr[fmt.Sprint(r.metadataOf(len(r.metrics)))] = true
			}
		}
	}
	for i := range r.metrics {
		tr[fmt.Sprint(r.metadataOf(i))] = true
	}
	return tr, fault
}

func marshal(t testing.TB, m pmetric.Marshaler, md pmetric.Metrics) []byte {
	b, err := m.MarshalMetrics(md)
	require.NoError(t, err)
	return b
}

// encodings returns a request as three encoders write it, each with its own order of fields.
func encodings(t testing.TB, md pmetric.Metrics) [][]byte {
	collector := marshal(t, new(pmetric.ProtoMarshaler), md)
	var data metricspb.MetricsData
	require.NoError(t, proto.Unmarshal(collector, &data))
	sdk, err := proto.Marshal(&data)
	require.NoError(t, err)
	transcoded, err := transcode(nil, marshal(t, new(pmetric.JSONMarshaler), md))
	require.NoError(t, err)
	return [][]byte{collector, sdk, transcoded}
}

func TestTheMappingIsPrometheus(t *testing.T) {
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard) // upstream logs each label that it overwrites
	lines := 0
	for seed := range uint64(40) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		opts := g.options()
		r := newReader(t, opts)
		for range 8 {
			md := g.request()
			want := upstreamTranscript(t, md, opts).lines()
			for i, message := range encodings(t, md) {
				got, fault := r.transcript(t, message)
				require.NoError(t, fault)
				require.Equal(t, want, got.lines(), "seed %d, encoding %d, %+v", seed, i, opts)
			}
			lines += len(want)
		}
	}
	require.Greater(t, lines, 5000)
}

// requireUsualMeaning requires that a message which is taken means what it does in its usual form.
func requireUsualMeaning(t *testing.T, message []byte, seed uint64) {
	r := newReader(t, generator{rand.New(rand.NewPCG(seed, 0))}.options())
	got, fault := r.transcript(t, message)
	var data metricspb.MetricsData
	if fault != nil || proto.Unmarshal(message, &data) != nil {
		return
	}
	usual, err := proto.Marshal(&data)
	require.NoError(t, err)
	want, _ := r.transcript(t, usual)
	require.Equal(t, want.lines(), got.lines(), "%x", message)
}

func TestDamagedMessages(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(2, 0))}
	for range 30 {
		for _, whole := range encodings(t, g.request()) {
			for range 10 {
				message := slices.Clone(whole)
				message[g.IntN(len(message))] ^= 1 << g.IntN(8)
				requireUsualMeaning(t, message, g.Uint64())
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	g := generator{rand.New(rand.NewPCG(1, 0))}
	for range 10 {
		f.Add(encodings(f, g.request())[1], g.Uint64())
	}
	f.Fuzz(requireUsualMeaning)
}

func FuzzTranscode(f *testing.F) {
	g := generator{rand.New(rand.NewPCG(1, 0))}
	for range 5 {
		f.Add(marshal(f, new(pmetric.JSONMarshaler), g.request()))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		message, err := transcode(nil, text)
		if err != nil {
			return
		}
		if err := proto.Unmarshal(message, new(metricspb.MetricsData)); err != nil {
			require.ErrorContains(t, err, "UTF-8")
		}
	})
}
