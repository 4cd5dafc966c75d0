package promjson

import (
	"fmt"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
)

// Value adds the result of a query.
func (e *Encoder) Value(value parser.Value) {
	e.Raw("[")
	switch v := value.(type) {
	case promql.Matrix:
		for i := 0; i < len(v) && e.Element(i); i++ {
			e.series(&v[i])
		}
	case promql.Vector:
		for i := 0; i < len(v) && e.Element(i); i++ {
			e.sample(&v[i])
		}
	case promql.Scalar:
		e.Time(v.T)
		e.Raw(",")
		e.Float(v.V)
	case promql.String:
		e.Time(v.T)
		e.Raw(",")
		e.String(v.V)
	default:
		panic(fmt.Sprintf("promjson: a result of type %T", value))
	}
	e.Raw("]")
}

func (e *Encoder) series(s *promql.Series) {
	e.Raw(`{"metric":`)
	e.Labels(s.Metric)
	if len(s.Floats) > 0 {
		e.Raw(`,"values":`)
		e.floats(s.Floats)
	}
	if len(s.Histograms) > 0 {
		e.Raw(`,"histograms":[`)
		for i := 0; i < len(s.Histograms) && e.Element(i); i++ {
			e.histogram(s.Histograms[i].T, s.Histograms[i].H)
		}
		e.Raw("]")
	}
	e.Raw("}")
}

func (e *Encoder) sample(s *promql.Sample) {
	e.Raw(`{"metric":`)
	e.Labels(s.Metric)
	if s.H != nil {
		e.Raw(`,"histogram":`)
		e.histogram(s.T, s.H)
		e.Raw("}")
		return
	}
	e.Raw(`,"value":[`)
	e.Time(s.T)
	e.Raw(",")
	e.Float(s.F)
	e.Raw("]}")
}

// histogram adds a point whose value is a histogram. Empty buckets are left out.
func (e *Encoder) histogram(t int64, h *histogram.FloatHistogram) {
	e.Raw("[")
	e.Time(t)
	e.Raw(`,{"count":`)
	e.Float(h.Count)
	e.Raw(`,"sum":`)
	e.Float(h.Sum)
	before, end := `,"buckets":[[`, "}]"
	for buckets := h.AllBucketIterator(); buckets.Next(); {
		b := buckets.At()
		if b.Count == 0 {
			continue
		}
		e.Raw(before)
		e.Raw(boundaryRule(b))
		for _, v := range [...]float64{b.Lower, b.Upper, b.Count} {
			e.Raw(",")
			e.Float(v)
		}
		before, end = "],[", "]]}]"
	}
	e.Raw(end)
}

// boundaryRule returns the API's code for which bounds belong to a bucket.
func boundaryRule(b histogram.Bucket[float64]) string {
	switch {
	case b.LowerInclusive && b.UpperInclusive:
		return "3"
	case b.LowerInclusive:
		return "1"
	case b.UpperInclusive:
		return "0"
	default:
		return "2"
	}
}
