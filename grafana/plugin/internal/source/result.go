package source

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	jsoniter "github.com/json-iterator/go"

	"github.com/halitedb/halite/client"
)

// A result is the answer to a PromQL query, as columns.
type result struct {
	kind            string // matrix, vector, scalar or string
	series          []series
	text            string // of a string
	warnings, infos []string
}

type series struct {
	labels  client.Labels
	times   []time.Time
	values  []float64
	buckets buckets
}

// buckets has an element for each bucket of each of a series' native histograms.
type buckets struct {
	times                []time.Time
	lower, upper, counts []float64
	closedEnds           []int8 // as Prometheus numbers them
}

func (s *source) evaluateAt(ctx context.Context, expr string, at time.Time) (*result, error) {
	return s.evaluate(ctx, "api/v1/query", url.Values{"query": {expr}, "time": {formatTime(at)}})
}

func (s *source) evaluateOn(ctx context.Context, expr string, g grid) (*result, error) {
	return s.evaluate(ctx, "api/v1/query_range", url.Values{
		"query": {expr}, "start": {formatTime(g.start)}, "end": {formatTime(g.end)}, "step": {formatDuration(g.step)},
	})
}

func (s *source) evaluate(ctx context.Context, path string, params url.Values) (*result, error) {
	r := new(result)
	return r, s.call(ctx, http.MethodPost, path, params, r.read)
}

// read decodes a reply in one pass as it arrives, with no allocation for each point.
func (r *result) read(body io.Reader) error {
	d := decoder{jsoniter.Parse(jsoniter.ConfigDefault, body, 64<<10)}
	d.members(map[string]func(){
		"warnings": func() { d.ReadVal(&r.warnings) },
		"infos":    func() { d.ReadVal(&r.infos) },
		"data": func() {
			d.members(map[string]func(){
				"resultType": func() { r.kind = d.ReadString() },
				"result":     func() { r.readResult(d) }, // Halite sends the type first
			})
		},
	})
	if d.Error == nil && r.kind == "" {
		return errors.New("it has no result")
	}
	return d.Error
}

func (r *result) readResult(d decoder) {
	switch r.kind {
	case "string":
		d.pair(func(time.Time) { r.text = d.ReadString() })
	case "scalar":
		r.series = make([]series, 1)
		r.series[0].readFloat(d)
	default:
		expected := 0 // series mostly have as many points as the one before
		d.each(func() {
			s := series{times: make([]time.Time, 0, expected), values: make([]float64, 0, expected)}
			d.members(map[string]func(){
				"metric":     func() { d.ReadVal(&s.labels) },
				"value":      func() { s.readFloat(d) },
				"values":     func() { d.each(func() { s.readFloat(d) }) },
				"histogram":  func() { s.buckets.read(d) },
				"histograms": func() { d.each(func() { s.buckets.read(d) }) },
			})
			r.series, expected = append(r.series, s), len(s.times)
		})
	}
}

func (s *series) readFloat(d decoder) {
	d.pair(func(t time.Time) { s.times, s.values = append(s.times, t), append(s.values, d.quotedFloat()) })
}

func (b *buckets) read(d decoder) {
	d.pair(func(t time.Time) {
		d.members(map[string]func(){"buckets": func() {
			d.each(func() {
				d.ReadArray()
				b.times, b.closedEnds = append(b.times, t), append(b.closedEnds, d.ReadInt8())
				for _, column := range []*[]float64{&b.lower, &b.upper, &b.counts} {
					d.ReadArray()
					*column = append(*column, d.quotedFloat())
				}
				d.ReadArray()
			})
		}})
	})
}

// A decoder remembers its first error.
type decoder struct{ *jsoniter.Iterator }

// members reads an object, and skips the members that have no function.
func (d decoder) members(read map[string]func()) {
	for name := d.ReadObject(); name != "" && d.Error == nil; name = d.ReadObject() {
		if member, ok := read[name]; ok {
			member()
		} else {
			d.Skip()
		}
	}
}

func (d decoder) each(element func()) {
	for d.ReadArray() && d.Error == nil {
		element()
	}
}

// pair reads [seconds, value].
func (d decoder) pair(value func(time.Time)) {
	d.ReadArray()
	t := time.UnixMilli(int64(math.Round(d.ReadFloat64() * 1000)))
	d.ReadArray()
	value(t)
	d.ReadArray()
}

func (d decoder) quotedFloat() float64 {
	v, err := strconv.ParseFloat(string(d.ReadStringAsSlice()), 64)
	if err != nil {
		d.ReportError("value", err.Error())
	}
	return v
}
