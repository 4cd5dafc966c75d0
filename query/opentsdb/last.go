package opentsdb

import (
	"cmp"
	"math"
	"net/http"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/query/opentsdb/notes"
	"github.com/halitedb/halite/query/promapi/promjson"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

type lastRequest struct {
	Queries      []lastQuery `json:"queries"`
	ResolveNames flag        `json:"resolveNames"`
	BackScan     integer     `json:"backScan"` // in hours
}

type lastQuery struct {
	Metric text            `json:"metric"`
	Tags   map[string]text `json:"tags"`
	TSUIDs []text          `json:"tsuids"`
}

func textsOf(words []string) (texts []text) {
	for _, word := range words {
		texts = append(texts, text(word))
	}
	return texts
}

func (c *call) readLast() (r lastRequest, err error) {
	if c.hasBody() {
		return r, c.decode(&r)
	}
	if tsuids := c.list("tsuids"); len(tsuids) > 0 {
		r.Queries = append(r.Queries, lastQuery{TSUIDs: textsOf(tsuids)})
	}
	for _, spelled := range c.params["timeseries"] {
		metric, groups, err := parseBraces(spelled)
		if err != nil {
			return r, refuse(err)
		}
		q := lastQuery{Metric: text(metric), Tags: map[string]text{}}
		for _, pairs := range groups {
			for _, p := range pairs {
				q.Tags[string(p.Key)] = p.Value
			}
		}
		r.Queries = append(r.Queries, q)
	}
	r.ResolveNames = flag(c.params.Has("resolve"))
	r.BackScan, err = c.number("back_scan", 0)
	return r, err
}

// A lastSearch gathers the latest points of series.
type lastSearch struct {
	*call
	within sample.Range
	series []labelset.Set
	points []sample.Sample
}

// find leaves out series with other labels than the matchers', if it is exact.
func (s *lastSearch) find(matchers []*labels.Matcher, isExact bool) error {
	request := tsdb.Request{Matchers: matchers, Range: s.within, Latest: true}
	return engine.EachSeries(s.ctx, s.table, request, 1, func(ls labels.Labels, found *tsdb.Series) error {
		point := found.At(0)
		if isExact && ls.Len() != len(matchers) || point.Kind.HasBlob() || math.IsNaN(point.Value) || math.IsInf(point.Value, 0) {
			return nil
		}
		s.series, s.points = append(s.series, labelset.FromLabels(ls)), append(s.points, point)
		return s.account.Reserve(128 + shownBytes*int64(ls.ByteSize()))
	})
}

func (s *lastSearch) run(q *lastQuery, isExact bool) error {
	if len(q.TSUIDs) > 0 {
		series, err := s.resolve(q.TSUIDs, http.StatusNotFound)
		for i := 0; i < len(series) && err == nil; i++ {
			err = s.find(matchersOf(series[i]), true)
		}
		return err
	}
	if q.Metric == "" {
		return badRequest("Missing the metric or tsuids, provide at least one")
	}
	matchers := []*labels.Matcher{equals(model.MetricNameLabel, string(q.Metric))}
	for key, value := range q.Tags {
		matchers = append(matchers, equals(key, string(value)))
	}
	return s.find(matchers, isExact)
}

// last serves /api/query/last.
func last(c *call) (reply, error) {
	r, err := c.readLast()
	if err != nil {
		return reply{}, err
	} else if len(r.Queries) == 0 {
		return reply{}, badRequest("Missing sub queries")
	}
	s := lastSearch{call: c, within: sample.AllTime()}
	if err := c.start("last", cmp.Or(string(c.body), c.request.URL.RawQuery), s.within); err != nil {
		return reply{}, err
	}
	if r.BackScan > 0 {
		s.within.Min = c.now.Truncate(time.Hour).UnixMilli() - int64(min(r.BackScan, maxLimit))*time.Hour.Milliseconds()
	}
	for i := range r.Queries {
		if err := s.run(&r.Queries[i], r.BackScan > 0); err != nil {
			return reply{}, err
		}
	}
	tsuids, err := notes.TSUIDs(c.ctx, c.table, s.series)
	return reply{stream: func(e *promjson.Encoder) {
		e.Raw("[")
		for i := 0; i < len(s.series) && e.Element(i); i++ {
			e.Append(func(dst []byte) []byte { return appendLast(dst, s.points[i], tsuids[i]) })
			if r.ResolveNames {
				encodeNames(e, s.series[i])
			}
			e.Raw("}")
		}
		e.Raw("]")
	}}, err
}

func appendLast(dst []byte, point sample.Sample, tsuid notes.TSUID) []byte {
	dst = append(promjson.AppendInt(append(dst, `{"timestamp":`...), point.Time), `,"value":"`...)
	dst = appendNumber(dst, &point, false)
	return append(append(append(dst, `","tsuid":"`...), tsuid...), '"')
}
