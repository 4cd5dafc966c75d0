package source

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/data"

	"github.com/halitedb/halite/client"
)

type event struct {
	start, end time.Time
	text       string
	labels     client.Labels
}

type eventsFunc func(*source, context.Context, *query) (events []event, warnings []string, _ error)

var eventSources = map[string]eventsFunc{
	"notes":    (*source).notes,
	"promql":   (*source).episodes,
	"opentsdb": (*source).globalAnnotations,
}

func (s *source) annotations(ctx context.Context, q *query) (data.Frames, error) {
	find, err := choose("source of events", eventSources, q.Events, "notes")
	if err != nil {
		return nil, err
	}
	events, warnings, err := find(s, ctx, q)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(events, func(a, b event) int { return a.start.Compare(b.start) })
	frame := table(
		column("time", events, func(e *event) time.Time { return e.start }),
		column("timeEnd", events, func(e *event) time.Time { return e.end }),
		// Grafana takes this for HTML.
		column("text", events, func(e *event) string { return html.EscapeString(e.text) }),
		column("tags", events, (*event).tags),
	)
	notify(frame, data.NoticeSeverityWarning, warnings...)
	return data.Frames{frame}, nil
}

// tags are a list, since Grafana would split a string at each comma of a label's value.
func (e *event) tags() json.RawMessage {
	tags := []string{}
	for name, value := range e.labels {
		if name != client.MetricLabel {
			value = name + "=" + value
		}
		tags = append(tags, value)
	}
	slices.Sort(tags)
	list, _ := json.Marshal(tags) // strings always encode
	return list
}

func (s *source) notes(ctx context.Context, q *query) (events []event, _ []string, _ error) {
	cells, warnings, err := s.cells(ctx, q, client.Scan{Filter: client.Filter{Families: []client.Family{client.Notes}}})
	for _, c := range cells {
		events = append(events, event{c.Time, c.Time, c.Text, c.row.labels})
	}
	return events, warnings, err
}

// episodes are the stretches of consecutive steps at which a series is there, and neither 0 nor NaN.
func (s *source) episodes(ctx context.Context, q *query) (events []event, _ []string, _ error) {
	limit, err := q.limitOr(defaultCellLimit)
	if err != nil {
		return nil, nil, err
	}
	g, err := gridOf(q, s.scrapeInterval)
	if err != nil {
		return nil, nil, err
	}
	r, err := s.evaluateOn(ctx, g.expand(q.Expr), g)
	if err != nil {
		return nil, nil, err
	}
	for _, series := range r.series {
		text, before := q.legend(series.labels), len(events)
		for i, t := range series.times {
			switch v, last := series.values[i], len(events)-1; {
			case v == 0 || math.IsNaN(v):
			case last >= before && t.Sub(events[last].end) == g.step:
				events[last].end = t
			case len(events) == limit:
				return events, append(r.warnings, fmt.Sprintf("Only the first %d events are shown.", limit)), nil
			default:
				events = append(events, event{t, t, text, series.labels})
			}
		}
	}
	return events, r.warnings, nil
}

// globalAnnotations are those of the OpenTSDB API that belong to no series.
func (s *source) globalAnnotations(ctx context.Context, q *query) (events []event, _ []string, _ error) {
	found, err := get[[]struct {
		StartTime, EndTime int64
		Description, Notes string
		Custom             client.Labels
	}](ctx, s, "api/annotations", url.Values{
		"start_time": {fmt.Sprintf("%013d", max(q.TimeRange.From.UnixMilli(), 1))},
		"end_time":   {fmt.Sprintf("%013d", max(q.TimeRange.To.UnixMilli(), 1))},
	})
	for _, a := range found {
		start := timeOfOpenTSDB(a.StartTime)
		end := timeOfOpenTSDB(a.EndTime)
		if end.Before(start) {
			end = start
		}
		events = append(events, event{start, end, strings.TrimSpace(a.Description + "\n" + a.Notes), a.Custom})
	}
	return events, nil, err
}

// timeOfOpenTSDB reads seconds, or milliseconds if the number is too large for that.
func timeOfOpenTSDB(n int64) time.Time {
	if n <= math.MaxUint32 {
		return time.Unix(n, 0)
	}
	return time.UnixMilli(n)
}
