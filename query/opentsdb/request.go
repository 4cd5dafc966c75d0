package opentsdb

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"

	"github.com/halitedb/halite/query/opentsdb/compute"
)

// A request is a call to /api/query.
type request struct {
	timeSpan
	Queries     []subQuery `json:"queries"`
	UseCalendar flag       `json:"useCalendar"`
	Delete      flag       `json:"delete"`

	MsResolution      flag `json:"msResolution"`
	ShowQuery         flag `json:"showQuery"`
	ShowTSUIDs        flag `json:"showTSUIDs"`
	ShowStats         flag `json:"showStats"`
	ShowSummary       flag `json:"showSummary"`
	NoAnnotations     flag `json:"noAnnotations"`
	GlobalAnnotations flag `json:"globalAnnotations"`
	arrays            bool
}

// A subQuery has the fields that showQuery shows.
type subQuery struct {
	Aggregator   text         `json:"aggregator"`
	Metric       text         `json:"metric"`
	TSUIDs       []text       `json:"tsuids"`
	Downsample   text         `json:"downsample"`
	Rate         flag         `json:"rate"`
	RateOptions  *rateOptions `json:"rateOptions"`
	Filters      []filter     `json:"filters"`
	ExplicitTags flag         `json:"explicitTags"`
	Percentiles  []text       `json:"percentiles,omitempty"`
}

type rateOptions struct {
	Counter    flag    `json:"counter"`
	CounterMax integer `json:"counterMax"`
	ResetValue integer `json:"resetValue"`
	DropResets flag    `json:"dropResets"`
}

// rate returns the rate that o asks for. It may be nil.
func (o *rateOptions) rate() *compute.Rate {
	r := &compute.Rate{CounterMax: math.MaxInt64}
	if o != nil {
		r.Counter, r.ResetValue, r.DropResets = bool(o.Counter), int64(o.ResetValue), bool(o.DropResets)
		if o.CounterMax > 0 {
			r.CounterMax = int64(o.CounterMax)
		}
	}
	return r
}

// A hook is called with its field's JSON, in the order of the text.
type hook func([]byte) error

func (h hook) UnmarshalJSON(data []byte) error { return h(data) }

// UnmarshalJSON lets the later of "tags" and "filters" win, unless it is empty.
func (q *subQuery) UnmarshalJSON(data []byte) error {
	type plain subQuery
	return json.Unmarshal(data, &struct {
		*plain
		Tags    hook `json:"tags"`
		Filters hook `json:"filters"`
	}{(*plain)(q), q.setTags, q.setFilters})
}

func (q *subQuery) setTags(data []byte) error {
	var tags map[string]text
	err := json.Unmarshal(data, &tags)
	if len(tags) > 0 {
		q.Filters = nil
	}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		q.Filters = append(q.Filters, shorthand(key, string(tags[key]), true))
	}
	return err
}

func (q *subQuery) setFilters(data []byte) error {
	var filters []filter
	err := json.Unmarshal(data, &filters)
	if len(filters) > 0 {
		q.Filters = filters
	}
	return err
}

func (c *call) readRequest() (r *request, err error) {
	if c.hasBody() {
		r = new(request)
		err = c.decode(r)
	} else {
		r = requestOf(c.params)
		r.Queries, err = parseSubQueries(c.params)
	}
	r.arrays = c.params.Has("arrays")
	r.Delete = r.Delete || c.request.Method == http.MethodDelete
	return r, refuse(err)
}

// requestOf reads all of a query string but its sub-queries. A flag is on if it is there.
func requestOf(params url.Values) *request {
	on := func(name string) flag { return flag(params.Has(name)) }
	return &request{
		timeSpan:     timeSpan{text(params.Get("start")), text(params.Get("end")), text(cmp.Or(params.Get("timezone"), params.Get("tz")))},
		UseCalendar:  on("use_calendar"),
		MsResolution: on("ms"), ShowQuery: on("show_query"), ShowTSUIDs: on("show_tsuids"), ShowStats: on("show_stats"),
		ShowSummary: on("show_summary"), NoAnnotations: on("no_annotations"), GlobalAnnotations: on("global_annotations"),
		arrays: params.Has("arrays"),
	}
}
