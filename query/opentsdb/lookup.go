package opentsdb

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/query/opentsdb/notes"
	"github.com/halitedb/halite/query/promapi/promjson"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// anything stands for any metric, key or value in a lookup.
const anything = "*"

// shownBytes is the memory for showing a series with its TSUID, in multiples of its labels' size.
const shownBytes = 8

type lookupRequest struct {
	Metric text    `json:"metric"`
	Tags   []pair  `json:"tags"`
	Limit  integer `json:"limit"`
}

func (c *call) readLookup() (r lookupRequest, err error) {
	if r.Limit = defaultLimit; c.hasBody() {
		return r, c.decode(&r)
	}
	if c.params.Get("m") == "" {
		return r, badRequest("Missing parameter m")
	}
	metric, groups, err := parseBraces(c.params.Get("m"))
	if err != nil {
		return r, refuse(err)
	}
	r.Metric, r.Tags = text(metric), slices.Concat(groups...)
	r.Limit, err = c.number("limit", defaultLimit)
	return r, err
}

// alternatives returns the values that each key may have: none if any will do.
func (r *lookupRequest) alternatives() map[string][]string {
	values := map[string][]string{}
	for _, p := range r.Tags {
		key := cmp.Or(string(p.Key), anything)
		values[key] = append(values[key], cmp.Or(string(p.Value), anything))
	}
	for key := range values {
		if slices.Contains(values[key], anything) {
			values[key] = nil
		}
	}
	return values
}

func (r *lookupRequest) hasMetric() bool { return r.Metric != "" && r.Metric != anything }

func (c *call) lookupSelectors(r *lookupRequest) (tsdb.Selectors, error) {
	matchers, alternatives := []*labels.Matcher{has(model.MetricNameLabel)}, r.alternatives()
	if r.hasMetric() {
		matchers[0] = equals(model.MetricNameLabel, string(r.Metric))
	}
	var underAnyKey *labels.Matcher
	for key, values := range alternatives {
		m, err := labels.NewMatcher(labels.MatchRegexp, key, cmp.Or(anyOf(values), ".+"))
		if err != nil {
			return nil, badRequest("%.200s", err)
		}
		if key == anything {
			underAnyKey = m
		} else {
			matchers = append(matchers, m)
		}
	}
	if underAnyKey == nil {
		return tsdb.Selectors{matchers}, nil
	}
	keys, err := engine.Lookup{Selectors: tsdb.Selectors{matchers}, Range: sample.AllTime()}.LabelNames(c.ctx, c.table)
	var selectors tsdb.Selectors
	for _, key := range keys {
		if m := *underAnyKey; key != model.MetricNameLabel {
			m.Name = key
			selectors = append(selectors, append(slices.Clip(matchers), &m))
		}
	}
	return selectors, err
}

func (r *lookupRequest) doubts(wasFound bool) (doubts []doubt) {
	if !wasFound && r.hasMetric() {
		doubts = append(doubts, doubt{Name: notes.Name{Kind: notes.Metric, Text: string(r.Metric)}})
	}
	alternatives := r.alternatives()
	for _, key := range slices.Sorted(maps.Keys(alternatives)) {
		doubts = appendDoubts(doubts, key, alternatives[key], wasFound)
	}
	return doubts
}

func (c *call) findSeries(r *lookupRequest) (series []labelset.Set, _ error) {
	selectors, err := c.lookupSelectors(r)
	if err != nil || len(selectors) == 0 {
		return nil, err
	}
	limit := int(min(max(r.Limit, 0), maxLimit))
	found, err := engine.Lookup{Selectors: selectors, Range: sample.AllTime(), Limit: limit}.Series(c.ctx, c.table)
	if err != nil {
		return nil, err
	}
	for set := range found.All {
		if err := c.account.Reserve(shownBytes * int64(len(set))); err != nil {
			return nil, err
		}
		if series = append(series, slices.Clone(set)); len(series) == limit {
			break
		}
	}
	return series, nil
}

// lookup serves /api/search/lookup.
func lookup(c *call) (reply, error) {
	r, err := c.readLookup()
	if err == nil {
		err = c.start("lookup", cmp.Or(string(c.body), c.params.Get("m")), sample.AllTime())
	}
	if err != nil {
		return reply{}, err
	}
	series, err := c.findSeries(&r)
	if err == nil {
		err = c.requireKnown(r.doubts(len(series) > 0), http.StatusNotFound)
	}
	if err != nil {
		return reply{}, err
	}
	tsuids, err := notes.TSUIDs(c.ctx, c.table, series)
	took := c.api.Now().Sub(c.now)
	return reply{stream: func(e *promjson.Encoder) {
		e.Raw(`{"type":"LOOKUP","startIndex":0`)
		encodeField(e, "metric", cmp.Or(r.Metric, anything))
		encodeField(e, "tags", append([]pair{}, r.Tags...))
		encodeField(e, "limit", r.Limit)
		encodeField(e, "totalResults", len(series))
		encodeField(e, "time", millisOf(took))
		e.Raw(`,"results":[`)
		for i := 0; i < len(series) && e.Element(i); i++ {
			e.Raw(`{"tsuid":"` + string(tsuids[i]) + `"`)
			encodeNames(e, series[i])
			e.Raw("}")
		}
		e.Raw("]}")
	}}, err
}

// encodeNames adds the fields "metric" and "tags".
func encodeNames(e *promjson.Encoder, series labelset.Set) {
	tags := make(labelset.Set, 0, len(series))
	for name, value := range series.All() {
		if string(name) == model.MetricNameLabel {
			e.Raw(`,"metric":`)
			e.String(string(value))
		} else {
			tags = labelset.AppendLabel(tags, name, value)
		}
	}
	e.Raw(`,"tags":`)
	e.LabelSet(tags)
}

func otherSearch(*call) (reply, error) {
	return reply{}, badRequest("Searching is not enabled: only /api/search/lookup is supported")
}
