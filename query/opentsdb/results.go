package opentsdb

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/halitedb/halite/query/opentsdb/compute"
	"github.com/halitedb/halite/query/opentsdb/notes"
	"github.com/halitedb/halite/query/promapi/promjson"
	"github.com/halitedb/halite/tsdb/sample"
)

// A resultList is the reply to /api/query.
type resultList struct {
	*request
	results []result
	global  []notes.Annotation
	took    time.Duration
}

// encodeValue adds a value that is too small for speed to matter.
func encodeValue(e *promjson.Encoder, value any) {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // replies hold nothing that JSON cannot
	}
	e.Append(func(dst []byte) []byte { return append(dst, text...) })
}

func encodeField(e *promjson.Encoder, name string, value any) {
	e.Raw(`,"` + name + `":`)
	encodeValue(e, value)
}

func (l *resultList) encode(e *promjson.Encoder) {
	e.Raw("[")
	points := 0
	for i := 0; i < len(l.results) && e.Element(i); i++ {
		points += l.encodeResult(e, &l.results[i])
	}
	if bool(l.ShowSummary) && e.Element(len(l.results)) {
		encodeValue(e, map[string]any{"statsSummary": map[string]any{"emittedDPs": points, "processingPreWriteTime": millisOf(l.took)}})
	}
	e.Raw("]")
}

func millisOf(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func (l *resultList) encodeResult(e *promjson.Encoder, r *result) (points int) {
	e.Raw(`{"metric":`)
	e.String(r.metric)
	encodeTags(e, r.Tags, `,"tags":{`, `},"aggregateTags":[`)
	if l.ShowQuery {
		encodeField(e, "query", r.job.echo())
	}
	if l.ShowTSUIDs {
		encodeField(e, "tsuids", r.tsuids)
	}
	if len(r.annotations) > 0 {
		encodeField(e, "annotations", r.annotations)
	}
	if len(l.global) > 0 {
		encodeField(e, "globalAnnotations", l.global)
	}
	w := pointWriter{points: &r.Points, arrays: l.arrays, millis: bool(l.MsResolution)}
	w.showsNull = r.job.Downsampler != nil && r.job.Downsampler.Fill == compute.FillNull
	if w.encode(e); l.ShowStats {
		encodeField(e, "stats", map[string]int{"queryIndex": r.job.index, "emittedDPs": w.written})
	}
	e.Raw("}")
	return w.written
}

// encodeTags writes the tags that have one value as an object, and the keys of the others as an array.
func encodeTags(e *promjson.Encoder, tags []compute.Tag, beforeCommon, beforeVaried string) {
	e.Raw(beforeCommon)
	common, varied := 0, 0
	for _, tag := range tags {
		if tag.Value != "" {
			e.Element(common)
			e.String(tag.Key)
			e.Raw(":")
			e.String(tag.Value)
			common++
		}
	}
	e.Raw(beforeVaried)
	for _, tag := range tags {
		if tag.Value == "" {
			e.Element(varied)
			e.String(tag.Key)
			varied++
		}
	}
	e.Raw("]")
}

// echo returns the sub-query for showQuery.
func (j *job) echo() any {
	q, tags := *j.spelled, map[text]string{}
	for _, f := range q.Filters {
		if f.GroupBy {
			tags[f.Key] = fmt.Sprintf("%s(%s)", f.Type, f.Pattern)
		}
	}
	if q.Filters == nil {
		q.Filters = []filter{}
	}
	return struct {
		subQuery
		Index       int             `json:"index"`
		RateOptions *compute.Rate   `json:"rateOptions"`
		Tags        map[text]string `json:"tags"`
	}{q, j.index, j.Rate, tags}
}

// A pointWriter writes "dps". In seconds, it keeps the last point of each.
type pointWriter struct {
	points                    *sample.Column
	arrays, millis, showsNull bool
	next, written             int
}

func (w *pointWriter) encode(e *promjson.Encoder) {
	opening, closing := `,"dps":{`, "}"
	if w.arrays {
		opening, closing = `,"dps":[`, "]"
	}
	e.Raw(opening)
	for more := true; more && w.next < w.points.Len(); {
		more = e.Append(w.appendSome)
	}
	e.Raw(closing)
}

func (w *pointWriter) appendSome(dst []byte) []byte {
	const batchSize = 128
	c := w.points
	for end := min(w.next+batchSize, c.Len()); w.next < end; w.next++ {
		i := w.next
		t := c.Times[i]
		if !w.millis {
			if t /= 1000; i+1 < len(c.Times) && c.Times[i+1] < (t+1)*1000 {
				continue
			}
		}
		if w.written++; w.written > 1 {
			dst = append(dst, ',')
		}
		if w.arrays {
			dst = append(promjson.AppendInt(append(dst, '['), t), ',')
		} else {
			dst = append(promjson.AppendInt(append(dst, '"'), t), '"', ':')
		}
		if len(c.Kinds) > 0 && c.Kinds[i] == sample.Int {
			dst = promjson.AppendInt(dst, c.Ints[i])
		} else {
			dst = appendDouble(dst, c.Values[i], w.showsNull)
		}
		if w.arrays {
			dst = append(dst, ']')
		}
	}
	return dst
}

// appendDouble writes a finite number so that it does not read as an integer, or else a gap.
func appendDouble(dst []byte, v float64, showsNull bool) []byte {
	const withExponent = 1e21
	switch {
	case !math.IsNaN(v):
		if dst = promjson.AppendFloat(dst, v); v == math.Trunc(v) && math.Abs(v) < withExponent {
			dst = append(dst, '.', '0')
		}
		return dst
	case showsNull:
		return append(dst, "null"...)
	}
	return append(dst, `"NaN"`...)
}

func appendNumber(dst []byte, point *sample.Sample, showsNull bool) []byte {
	if point.Kind == sample.Int {
		return promjson.AppendInt(dst, point.Int)
	}
	return appendDouble(dst, point.Value, showsNull)
}
