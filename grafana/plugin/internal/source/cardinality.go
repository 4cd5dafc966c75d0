package source

import (
	"context"
	"strconv"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/data"
)

const defaultReportLength = 20

type count struct {
	Name  string
	Value int64
}

// counts are the data of /api/v1/status/tsdb.
type counts struct {
	SeriesCountByMetricName, SeriesCountByLabelValuePair []count
	LabelValueCountByLabelName, MemoryInBytesByLabelName []count

	Growth       struct{ SeriesAddedByMetricName []count }
	NeverQueried struct {
		Since                   time.Time
		SeriesCountByMetricName []count
	}
}

var reports = map[string]struct {
	name, value, unit string
	list              func(*counts) []count
}{
	"metrics":    {"Metric", "Series", "", func(c *counts) []count { return c.SeriesCountByMetricName }},
	"labels":     {"Label", "Values", "", func(c *counts) []count { return c.LabelValueCountByLabelName }},
	"pairs":      {"Label and value", "Series", "", func(c *counts) []count { return c.SeriesCountByLabelValuePair }},
	"labelBytes": {"Label", "Size", "bytes", func(c *counts) []count { return c.MemoryInBytesByLabelName }},
	"growth":     {"Metric", "Series added in a day", "", func(c *counts) []count { return c.Growth.SeriesAddedByMetricName }},
	"unused":     {"Metric", "Series", "", func(c *counts) []count { return c.NeverQueried.SeriesCountByMetricName }},
}

// cardinality returns one column of text and one of numbers, which is the form of table that an alert takes.
func (s *source) cardinality(ctx context.Context, q *query) (data.Frames, error) {
	report, err := choose("report", reports, q.Report, "metrics")
	if err != nil {
		return nil, err
	}
	limit, err := q.limitOr(defaultReportLength)
	if err != nil {
		return nil, err
	}
	params := scope(q.Selector, q.TimeRange)
	params.Set("limit", strconv.Itoa(limit))
	reply, err := get[envelope[counts]](ctx, s, "api/v1/status/tsdb", params)
	if err != nil {
		return nil, err
	}
	list := report.list(&reply.Data)
	frame := table(
		column(report.name, list, func(c *count) string { return c.Name }),
		inUnit(report.unit, column(report.value, list, func(c *count) int64 { return c.Value })),
	)
	if q.Report == "unused" {
		notify(frame, data.NoticeSeverityInfo, "Halite has kept track of reads since "+reply.Data.NeverQueried.Since.UTC().Format(time.RFC3339)+".")
	}
	return data.Frames{frame}, nil
}
