package querytest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/promapi/promjson"
)

// RequireSameJSON is RequireSameValue for the "result" of a reply over HTTP.
func RequireSameJSON(t testing.TB, q Query, want parser.Value, got []byte) {
	t.Helper()
	var text strings.Builder
	e := promjson.NewEncoder(&text)
	defer e.Release()
	e.Value(want)
	text.Write(e.Rest())
	if text.String() != string(got) {
		RequireSameValue(t, q, flatten(t, want.Type(), []byte(text.String())), flatten(t, want.Type(), got))
	}
}

// flatten parses a result, and makes each number of a histogram a float series of its own.
func flatten(t testing.TB, kind parser.ValueType, text []byte) (points promql.Vector) {
	var previous labels.Labels
	for i, s := range asMatrix(t, kind, text) {
		b := labels.NewBuilder(labels.EmptyLabels())
		for name, value := range s.Metric {
			b.Set(string(name), string(value))
		}
		require.True(t, i == 0 || kind != parser.ValueTypeMatrix || labels.Compare(previous, b.Labels()) < 0, "order of %s", s.Metric)
		previous = b.Labels()
		add := func(part string, at model.Time, v float64) {
			points = append(points, promql.Sample{Metric: b.Set("part", part).Labels(), T: int64(at), F: v})
		}
		for _, p := range s.Values {
			add("", p.Timestamp, float64(p.Value))
		}
		for _, p := range s.Histograms {
			add("count", p.Timestamp, float64(p.Histogram.Count))
			add("sum", p.Timestamp, float64(p.Histogram.Sum))
			for _, bucket := range p.Histogram.Buckets {
				add(fmt.Sprint(bucket.Lower, bucket.Upper), p.Timestamp, float64(bucket.Count))
			}
		}
	}
	return points
}

func asMatrix(t testing.TB, kind parser.ValueType, text []byte) (matrix model.Matrix) {
	var vector model.Vector
	switch kind {
	case parser.ValueTypeMatrix:
		require.NoError(t, json.Unmarshal(text, &matrix))
	case parser.ValueTypeVector:
		require.NoError(t, json.Unmarshal(text, &vector))
	default:
		require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `[{"value":%s}]`, text), &vector))
	}
	for _, s := range vector {
		series := &model.SampleStream{Metric: s.Metric}
		if s.Histogram != nil {
			series.Histograms = []model.SampleHistogramPair{{Timestamp: s.Timestamp, Histogram: s.Histogram}}
		} else {
			series.Values = []model.SamplePair{{Timestamp: s.Timestamp, Value: s.Value}}
		}
		matrix = append(matrix, series)
	}
	return matrix
}
