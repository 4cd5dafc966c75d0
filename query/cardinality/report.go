package cardinality

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
)

// A Report is the data of /api/v1/status/tsdb. Each list descends by value.
type Report struct {
	Head                        Head    `json:"headStats"`
	SeriesCountByMetricName     []Count `json:"seriesCountByMetricName"`
	LabelValueCountByLabelName  []Count `json:"labelValueCountByLabelName"`
	MemoryInBytesByLabelName    []Count `json:"memoryInBytesByLabelName"`
	SeriesCountByLabelValuePair []Count `json:"seriesCountByLabelValuePair"`

	// Prometheus has only the above.
	Growth       Growth       `json:"growth"`
	NeverQueried NeverQueried `json:"neverQueried"`
}

// A Count is one line of a list.
type Count struct {
	Name  string `json:"name"`
	Value int    `json:"value"`
}

// Head holds the totals, and the range that was asked about.
type Head struct {
	NumSeries     int   `json:"numSeries"`
	NumLabelPairs int   `json:"numLabelPairs"`
	ChunkCount    int   `json:"chunkCount"` // always 0
	MinTime       int64 `json:"minTime"`
	MaxTime       int64 `json:"maxTime"`
}

// Growth compares with the same range, Offset earlier.
type Growth struct {
	Offset          model.Duration `json:"offset"`
	NumSeriesBefore int            `json:"numSeriesBefore"`
	// SeriesAddedByMetricName lists the metrics that have more series than they had.
	SeriesAddedByMetricName []Count `json:"seriesAddedByMetricName"`
}

// NeverQueried describes the metrics of which no sample has been read since a time.
type NeverQueried struct {
	Since                   time.Time `json:"since"`
	NumMetrics              int       `json:"numMetrics"`
	NumSeries               int       `json:"numSeries"`
	SeriesCountByMetricName []Count   `json:"seriesCountByMetricName"`
}

// totals is the sum of all partials.
type totals struct {
	series int
	labels map[string]map[string]int // series by name and value
	before map[string]int
	read   map[string]bool
	since  time.Time
}

// add returns about how many bytes of memory t has taken.
func (t *totals) add(p partial) (bytes int) {
	const entryBytes = 64
	t.series += p.Series
	for _, l := range p.Labels {
		values := t.labels[l.Name]
		if values == nil {
			values, bytes = map[string]int{}, bytes+8*entryBytes
			t.labels[l.Name] = values
		}
		had := len(values)
		if values[l.Value] += l.Series; len(values) > had {
			bytes += entryBytes + len(l.Value)
		}
	}
	had := len(t.before) + len(t.read)
	for _, metric := range p.Before {
		t.before[metric.Name] += metric.Value
	}
	for _, metric := range p.Read {
		t.read[metric] = true
	}
	if p.Since.After(t.since) {
		t.since = p.Since
	}
	return bytes + 2*entryBytes*(len(t.before)+len(t.read)-had)
}

// Report answers q with at most limit lines in each list.
func (q *Question) Report(ctx context.Context, table *regions.Table, limit int) (*Report, error) {
	t := totals{labels: map[string]map[string]int{}, before: map[string]int{}, read: map[string]bool{}}
	err := counter.Each(ctx, table, rowkey.AllSalts(), q, func(p partial) error {
		return cmp.Or(ctx.Err(), control.FromContext(ctx).Reserve(int64(t.add(p))))
	})
	if err != nil {
		return nil, err
	}
	r := &Report{
		Head:         Head{NumSeries: t.series, MinTime: q.Range.Min, MaxTime: q.Range.Max},
		Growth:       Growth{Offset: model.Duration(q.Offset)},
		NeverQueried: NeverQueried{Since: t.since.UTC()},
	}
	t.reportLabels(r, limit)
	t.reportMetrics(r, limit)
	return r, nil
}

func (t *totals) reportLabels(r *Report, limit int) {
	valueCounts, sizes, pairs := top{limit: limit}, top{limit: limit}, top{limit: limit}
	for name, values := range t.labels {
		var size uint64
		for value, series := range values {
			if size += labels.SizeOfLabels(name, value, uint64(series)); series >= pairs.least {
				pairs.add(name+"="+value, series)
			}
		}
		r.Head.NumLabelPairs += len(values)
		valueCounts.add(name, len(values))
		sizes.add(name, int(size))
	}
	r.LabelValueCountByLabelName, r.MemoryInBytesByLabelName, r.SeriesCountByLabelValuePair = valueCounts.sorted(), sizes.sorted(), pairs.sorted()
}

func (t *totals) reportMetrics(r *Report, limit int) {
	all, added, unread := top{limit: limit}, top{limit: limit}, top{limit: limit}
	for metric, series := range t.labels[model.MetricNameLabel] {
		all.add(metric, series)
		if series > t.before[metric] {
			added.add(metric, series-t.before[metric])
		}
		if !t.read[metric] {
			unread.add(metric, series)
			r.NeverQueried.NumMetrics++
			r.NeverQueried.NumSeries += series
		}
	}
	for _, series := range t.before {
		r.Growth.NumSeriesBefore += series
	}
	r.SeriesCountByMetricName, r.Growth.SeriesAddedByMetricName, r.NeverQueried.SeriesCountByMetricName = all.sorted(), added.sorted(), unread.sorted()
}

// top collects the counts with the highest values; of equal ones, the first by name.
type top struct {
	limit  int
	counts []Count
	least  int // no lower value can be among them
}

func (t *top) add(name string, value int) {
	if t.counts = append(t.counts, Count{name, value}); len(t.counts) >= 2*t.limit {
		t.counts = t.sorted()
		t.least = t.counts[t.limit-1].Value
	}
}

func (t *top) sorted() []Count {
	slices.SortFunc(t.counts, func(a, b Count) int { return cmp.Or(cmp.Compare(b.Value, a.Value), strings.Compare(a.Name, b.Name)) })
	return append([]Count{}, t.counts[:min(len(t.counts), t.limit)]...)
}
