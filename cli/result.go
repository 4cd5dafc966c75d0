package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/query/export"
	"github.com/halitedb/halite/query/export/cell"
	"github.com/halitedb/halite/query/promapi"
)

// queryData is the data of a query's reply.
type queryData struct {
	ResultType model.ValueType `json:"resultType"`
	Result     json.RawMessage `json:"result"`
	Stats      struct {
		Halite promapi.Explanation `json:"halite"`
	} `json:"stats"`
}

// A series is one of a result of any type. A scalar or a string is a series without labels.
type series struct {
	metric model.Metric
	points []point
}

// A point keeps its value as the server spelled it.
type point struct {
	time   time.Time
	value  string
	isText bool // a string result, which the user chose
}

// UnmarshalJSON reads [time, "value"] or [time, histogram].
func (p *point) UnmarshalJSON(text []byte) error {
	var seconds float64
	var value json.RawMessage
	if err := json.Unmarshal(text, &[2]any{&seconds, &value}); err != nil {
		return err
	}
	p.time = time.UnixMilli(int64(math.Round(seconds * 1000))).UTC()
	if len(value) == 0 || value[0] != '{' {
		return json.Unmarshal(value, &p.value)
	}
	var h model.SampleHistogram
	if err := json.Unmarshal(value, &h); err != nil {
		return err
	}
	parts := []string{"count:" + h.Count.String(), "sum:" + h.Sum.String()}
	for _, bucket := range h.Buckets {
		parts = append(parts, bucket.String())
	}
	p.value = "{" + strings.Join(parts, ", ") + "}"
	return nil
}

func (p point) timeText() string { return p.time.Format("2006-01-02T15:04:05.000Z") }

func (d queryData) series() ([]series, error) {
	if d.ResultType == model.ValScalar || d.ResultType == model.ValString {
		p := point{isText: d.ResultType == model.ValString}
		err := json.Unmarshal(d.Result, &p)
		return []series{{points: []point{p}}}, err
	}
	var sent []struct {
		Metric             model.Metric
		Value, Histogram   *point
		Values, Histograms []point
	}
	if err := json.Unmarshal(d.Result, &sent); err != nil {
		return nil, fmt.Errorf("reading the result: %w", err)
	}
	result := make([]series, len(sent))
	for i, s := range sent {
		points := append(s.Values, s.Histograms...)
		if only := cmp.Or(s.Value, s.Histogram); only != nil {
			points = append(points, *only)
		}
		slices.SortStableFunc(points, func(a, b point) int { return a.time.Compare(b.time) })
		result[i] = series{s.Metric, points}
	}
	return result, nil
}

// tableOf has a row for each point, and names each series as PromQL would.
func tableOf(result []series) grid {
	g := grid{{"SERIES", "TIME", "VALUE"}}
	for _, s := range result {
		name := s.metric.String()
		for _, p := range s.points {
			g = append(g, []string{name, p.timeText(), p.value})
		}
	}
	return g
}

// spreadsheetText makes a user's text safe as a CSV cell.
func spreadsheetText(text string) string { return cell.Encode(text) }

// csvOf has a row for each point, and a column for each label.
func csvOf(result []series) grid {
	seen := map[string]bool{}
	for _, s := range result {
		for name := range s.metric {
			seen[string(name)] = true
		}
	}
	names := slices.Sorted(maps.Keys(seen))
	g := grid{export.CSVHeading(names)}
	for _, s := range result {
		cells := make([]string, len(names))
		for i, name := range names {
			cells[i] = spreadsheetText(string(s.metric[model.LabelName(name)]))
		}
		for _, p := range s.points {
			if p.isText {
				p.value = spreadsheetText(p.value)
			}
			g = append(g, append(cells, p.timeText(), p.value)) // cells is full, so this copies it
		}
	}
	return g
}

func explain(r promapi.Explanation) []grid {
	plan := grid{{"PLAN"}}
	for _, line := range r.Plan {
		plan.add(line)
	}
	scan := r.Scan
	work := grid{{"WORK"}}
	work.add("regions", r.Regions)
	work.add("series", scan.Series)
	work.add("samples", scan.Samples)
	work.add("runs", fmt.Sprintf("%d read, %d skipped", scan.RunsRead, scan.RunsSkipped))
	work.add("tiles", fmt.Sprintf("%d read, %d skipped", scan.TilesRead, scan.TilesSkipped))
	work.add("bloom filters", fmt.Sprintf("%d row seeks, %d found the metric absent", scan.RowSeeks, scan.RowMisses))
	work.add("block cache", fmt.Sprintf("held %s of the %s read", size(scan.CachedBlockBytes), size(scan.BlockBytes)))
	work.add("step cache", fmt.Sprintf("held %d of the %d steps", r.CachedSteps, r.Steps))
	work.add("peak memory", size(r.PeakBytes))
	stages := grid{{"STAGE", "TIME"}}
	for _, stage := range r.Stages {
		stages.add(stage.Name, seconds(stage.Seconds))
	}
	return []grid{plan, work, stages}
}

func seconds(s float64) time.Duration {
	return time.Duration(s * float64(time.Second)).Round(time.Microsecond)
}
