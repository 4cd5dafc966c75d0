package source

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/data"

	"github.com/halitedb/halite/client"
)

// heatmapCells is the type of frame from which the heatmap panel draws buckets of any size.
const heatmapCells data.FrameType = "heatmap-cells"

func (s *source) promQL(ctx context.Context, q *query) (data.Frames, error) {
	g, err := gridOf(q, s.scrapeInterval)
	if err != nil {
		return nil, err
	}
	var r *result
	var step time.Duration
	expr := g.expand(q.Expr)
	executed := expr
	if q.Instant {
		r, err = s.evaluateAt(ctx, expr, q.TimeRange.To)
	} else {
		step, executed = g.step, expr+"\n# step "+formatDuration(g.step)
		r, err = s.evaluateOn(ctx, expr, g)
	}
	if err != nil {
		return nil, err
	}

	var frames data.Frames
	switch {
	case r.kind == "string":
		frames = data.Frames{table(data.NewField(data.TimeSeriesValueFieldName, nil, []string{r.text}))}
	case q.Format == "table":
		frames = data.Frames{r.table()}
	default:
		frames = r.floatFrames(q, step)
	}
	if frames = append(frames, r.histogramFrames()...); len(frames) == 0 {
		// Alerting tells "no data" from a fault by a frame that has a type and no fields.
		frames = data.Frames{typed(r.frameType())}
	}
	frames[0].Meta.ExecutedQueryString = executed
	notify(frames[0], data.NoticeSeverityWarning, r.warnings...)
	notify(frames[0], data.NoticeSeverityInfo, r.infos...)
	return frames, nil
}

func (r *result) frameType() data.FrameType {
	if r.kind == "matrix" {
		return data.FrameTypeTimeSeriesMulti
	}
	return data.FrameTypeNumericMulti
}

// floatFrames returns one for each series. The step, if any, lets a panel draw gaps.
func (r *result) floatFrames(q *query, step time.Duration) (frames data.Frames) {
	for _, s := range r.series {
		if len(s.times) == 0 {
			continue
		}
		name := q.Expr
		if q.hasLegend() || len(s.labels) > 0 {
			name = q.legend(s.labels)
		}
		frames = append(frames, typed(r.frameType(),
			data.NewField(data.TimeSeriesTimeFieldName, nil, s.times).SetConfig(&data.FieldConfig{Interval: float64(step.Milliseconds())}),
			data.NewField(data.TimeSeriesValueFieldName, data.Labels(s.labels), s.values).SetConfig(&data.FieldConfig{DisplayNameFromDS: name}),
		))
	}
	return frames
}

func (r *result) histogramFrames() (frames data.Frames) {
	for _, s := range r.series {
		if b := s.buckets; len(b.times) > 0 {
			frames = append(frames, typed(heatmapCells,
				data.NewField("xMax", nil, b.times),
				data.NewField("yMin", data.Labels(s.labels), b.lower),
				data.NewField("yMax", nil, b.upper),
				data.NewField("count", nil, b.counts),
				data.NewField("yLayout", nil, b.closedEnds),
			))
		}
	}
	return frames
}

// table has a row for each float, and a column for each label.
func (r *result) table() *data.Frame {
	var times []time.Time
	var values []float64
	columns := map[string][]string{}
	for _, s := range r.series {
		times, values = append(times, s.times...), append(values, s.values...)
		for name := range s.labels {
			columns[name] = nil
		}
	}
	frame := table(data.NewField(data.TimeSeriesTimeFieldName, nil, times))
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		column := make([]string, 0, len(times))
		for _, s := range r.series {
			for range s.times {
				column = append(column, s.labels[name])
			}
		}
		frame.Fields = append(frame.Fields, data.NewField(name, nil, column))
	}
	frame.Fields = append(frame.Fields, data.NewField(data.TimeSeriesValueFieldName, nil, values))
	return frame
}

var placeholder = regexp.MustCompile(`\{\{.+?\}\}`)

// hasLegend is false for __auto, which the Prometheus data source saves by default.
func (q *query) hasLegend() bool { return q.LegendFormat != "" && q.LegendFormat != "__auto" }

// legend fills in each {{label}} of the query's legend, or else writes all labels.
func (q *query) legend(labels client.Labels) string {
	if !q.hasLegend() {
		return labels.String()
	}
	return placeholder.ReplaceAllStringFunc(q.LegendFormat, func(found string) string { return labels[strings.Trim(found, "{} ")] })
}
