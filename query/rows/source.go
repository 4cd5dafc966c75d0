package rows

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A source is the selected series of one family in one region.
type source struct {
	*tsdb.Selection
	family sample.Family
	salts  []rowkey.Span // that are asked for, unless the whole region is

	// A metric's series are in grouped, or else are found by its names when the scan gets there.
	grouped map[rowkey.Metric]*roaring.Bitmap
	names   map[rowkey.Metric][]string

	set labelset.Set
}

type sources []*source

// openSources selects a filter's series. The caller closes the result, even after an error.
func openSources(ctx context.Context, share regions.Share, f *filter, adjust func(*tsdb.Request)) (all sources, _ error) {
	for _, family := range f.Families {
		req := f.request(family)
		adjust(&req)
		selections, err := share.Select(ctx, req)
		if err != nil {
			return all, err
		}
		for _, selection := range selections {
			s := &source{Selection: selection, family: family}
			if !slices.ContainsFunc(share.Spans(), func(span rowkey.Span) bool { return span.Covers(s.Region().Span()) }) {
				s.salts = share.Spans()
			}
			all = append(all, s)
		}
	}
	return all, nil
}

func (all sources) close() {
	for _, s := range all {
		s.Close()
	}
}

// labelsOf returns a series' labels, which are valid until the next call.
func (s *source) labelsOf(id uint32) labelset.Set {
	s.set = s.Index().AppendSet(s.set[:0], id)
	return s.set
}

// isAskedFor reports whether a series has one of the wanted salts.
func (s *source) isAskedFor(id uint32) bool {
	if s.salts == nil {
		return true
	}
	salt := s.labelsOf(id).Salt()
	return slices.ContainsFunc(s.salts, func(span rowkey.Span) bool { return span.Contains(salt) })
}

// appendMetrics lists the metrics that s may have, without visiting a large selection's every series.
func (s *source) appendMetrics(dst []rowkey.Metric, matchers tsdb.Matchers) []rowkey.Metric {
	const fewSeries = 4096
	s.grouped, s.names = map[rowkey.Metric]*roaring.Bitmap{}, map[rowkey.Metric][]string{}
	named := slices.IndexFunc(matchers, func(m *labels.Matcher) bool { return m.Name == model.MetricNameLabel && m.Type == labels.MatchEqual })
	switch {
	case named >= 0:
		metric := rowkey.MetricOf(matchers[named].Value)
		s.grouped[metric], dst = s.IDs(), append(dst, metric)
	case s.Len() <= fewSeries:
		for _, m := range s.Index().ByMetric(s.IDs()) {
			metric := rowkey.MetricOf(m.Name)
			if s.grouped[metric] == nil {
				s.grouped[metric], dst = roaring.New(), append(dst, metric)
			}
			s.grouped[metric].AddMany(m.IDs)
		}
	default:
		const nameless = ""
		for _, name := range append(s.Index().LabelValues(model.MetricNameLabel, s.IDs(), 0), nameless) {
			metric := rowkey.MetricOf(name)
			s.names[metric], dst = append(s.names[metric], name), append(dst, metric)
		}
	}
	return dst
}

// seriesOf returns the selected series of a metric, which the caller must not change.
func (s *source) seriesOf(metric rowkey.Metric) *roaring.Bitmap {
	if ids := s.grouped[metric]; ids != nil {
		return ids
	}
	ids := roaring.New()
	for _, name := range s.names[metric] {
		ids.Or(s.Index().Select(tsdb.Matchers{{Type: labels.MatchEqual, Name: model.MetricNameLabel, Value: name}}))
	}
	ids.And(s.IDs())
	return ids
}
