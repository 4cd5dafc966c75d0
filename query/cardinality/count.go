// Package cardinality reports where a table's series come from: by metric and
// label, how that has changed, and which metrics nobody reads.
//
// Each region counts its labels from the index. A value may be in many regions,
// so all counts travel to the server that was asked, and every figure is exact.
package cardinality

import (
	"context"
	"slices"
	"time"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	countsPerAnswer = 4096
	// samplesPerSeries is about how many samples a scan reads in the time that one series takes to count.
	samplesPerSeries = 64
)

// A Question is about the series that have samples in the hours that Range touches.
type Question struct {
	Selectors tsdb.Selectors // none for all series
	Range     sample.Range
	Offset    time.Duration // how much earlier the range lies that it is compared with
}

// A partial is some of one server's counts.
type partial struct {
	Series int
	Labels []labelCount
	Before []Count // by metric, in the earlier range

	Read  []string // metrics
	Since time.Time
}

type labelCount struct {
	Name, Value string
	Series      int
}

var counter = regions.NewCoprocessor("cardinality", func(ctx context.Context, s regions.Share, q *Question, emit func(partial) error) error {
	offset := q.Offset.Milliseconds()
	now, err := s.Present(ctx, q.Selectors, q.Range)
	if err != nil {
		return fragment.StorageError(err)
	}
	before, err := s.Present(ctx, q.Selectors, sample.Range{Min: q.Range.Min - offset, Max: q.Range.Max - offset})
	if err != nil {
		return fragment.StorageError(err)
	}
	var series int64
	for _, set := range slices.Concat(now, before) {
		series += int64(set.IDs.GetCardinality())
	}
	if err := control.FromContext(ctx).Expect(samplesPerSeries * series); err != nil {
		return err
	}
	for _, set := range now {
		if err := countLabels(set, emit); err != nil {
			return err
		}
	}
	for _, set := range before {
		var p partial
		for _, metric := range set.Index.ByMetric(set.IDs) {
			p.Before = append(p.Before, Count{metric.Name, len(metric.IDs)})
		}
		if err := emit(p); err != nil {
			return err
		}
	}
	var p partial
	p.Read, p.Since = s.MetricsRead()
	return emit(p)
})

func countLabels(set tsdb.SeriesSet, emit func(partial) error) (err error) {
	p := partial{Series: int(set.IDs.GetCardinality())}
	set.Index.CountLabels(set.IDs, func(name, value string, series int) bool {
		if p.Labels = append(p.Labels, labelCount{name, value, series}); len(p.Labels) == countsPerAnswer {
			err, p = emit(p), partial{Labels: p.Labels[:0]}
		}
		return err == nil
	})
	if err != nil {
		return err
	}
	return emit(p)
}
