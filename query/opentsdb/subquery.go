package opentsdb

import (
	"bytes"
	"math"
	"net/http"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/opentsdb/compute"
	"github.com/halitedb/halite/query/opentsdb/notes"
	"github.com/halitedb/halite/query/opentsdb/protocol"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A job is a sub-query that is ready to run.
type job struct {
	compute.Query
	spelled *subQuery
	index   int
	metric  string
}

// A result is one element of the reply to a query.
type result struct {
	compute.Result
	job    *job
	metric string

	tsuids      []notes.TSUID
	annotations []notes.Annotation
}

// prepare checks a sub-query of a request.
func (c *call) prepare(r *request, q *subQuery, within sample.Range) (j *job, err error) {
	j = &job{spelled: q, metric: string(q.Metric)}
	j.Range, j.Zone, j.Seconds, j.Members = within, string(r.Timezone), !bool(r.MsResolution), bool(r.ShowTSUIDs)
	switch {
	case q.Aggregator == "":
		return nil, badRequest("Missing the aggregation function")
	case q.Metric == "" && len(q.TSUIDs) == 0:
		return nil, badRequest("Missing the metric or tsuids, provide at least one")
	case len(q.Percentiles) > 0:
		return nil, badRequest("Percentiles of histograms are not supported here: use PromQL's histogram_quantile")
	}
	if j.Aggregator, err = compute.ParseAggregator(string(q.Aggregator)); err != nil {
		return nil, refuse(err)
	}
	if q.Downsample != "" {
		if j.Downsampler, err = compute.ParseDownsampler(string(q.Downsample)); err != nil {
			return nil, refuse(err)
		}
		j.Downsampler.Calendar = j.Downsampler.Calendar || bool(r.UseCalendar)
	}
	if q.Rate {
		j.Rate = q.RateOptions.rate()
	}
	if len(q.TSUIDs) > 0 {
		return j, c.selectByTSUID(j)
	}
	j.Selector, err = c.selectorOf(j.metric, q.Filters, bool(q.ExplicitTags))
	return j, err
}

func (c *call) selectorOf(metric string, filters []filter, explicitTags bool) (s compute.Selector, err error) {
	s.Matchers = []*labels.Matcher{equals(model.MetricNameLabel, metric)}
	for _, f := range filters {
		if s.Matchers, err = c.matchers(s.Matchers, f); err != nil {
			return s, err
		}
	}
	if s.GroupBy = keysOf(filters, func(f filter) bool { return bool(f.GroupBy) }); explicitTags {
		s.TagCount = len(keysOf(filters, func(filter) bool { return true }))
	}
	return s, nil
}

// resolve returns the series of some TSUIDs. One that names none gives an error with the given status.
func (c *call) resolve(spelled []text, status int) ([]labelset.Set, error) {
	tsuids, err := parseTSUIDs(spelled)
	if err != nil {
		return nil, err
	}
	series, err := notes.Resolve(c.ctx, c.table, tsuids)
	if i := slices.IndexFunc(series, func(s labelset.Set) bool { return len(s) == 0 }); i >= 0 {
		return nil, protocol.Errorf(status, "No such unique ID in the TSUID %.100s", tsuids[i])
	}
	return series, err
}

func parseTSUIDs(spelled []text) (tsuids []notes.TSUID, _ error) {
	for _, s := range spelled {
		tsuid, err := notes.ParseTSUID(string(s))
		if err != nil {
			return nil, refuse(err)
		}
		tsuids = append(tsuids, tsuid)
	}
	return tsuids, nil
}

func (c *call) selectByTSUID(j *job) (err error) {
	if j.Only, err = c.resolve(j.spelled.TSUIDs, http.StatusBadRequest); err != nil {
		return err
	}
	slices.SortFunc(j.Only, func(a, b labelset.Set) int { return bytes.Compare(a, b) })
	values := map[string][]string{}
	for _, set := range j.Only {
		for name, value := range set.All() {
			values[string(name)] = append(values[string(name)], string(value))
		}
	}
	metrics := slices.Compact(values[model.MetricNameLabel])
	if j.metric = metrics[0]; len(metrics) > 1 {
		return badRequest("The TSUIDs of a sub-query must share one metric")
	}
	j.Matchers = []*labels.Matcher{equals(model.MetricNameLabel, j.metric)}
	for name, words := range values {
		if name != model.MetricNameLabel && len(words) == len(j.Only) {
			m, err := labels.NewMatcher(labels.MatchRegexp, name, anyOf(slices.Compact(words)))
			if err != nil {
				return refuse(err)
			}
			j.Matchers = append(j.Matchers, m)
		}
	}
	return nil
}

// run evaluates a job, and refuses it if it has a name that the table does not know.
func (c *call) run(j *job) ([]result, error) {
	groups, err := j.Run(c.ctx, c.table)
	if err != nil {
		return nil, err
	}
	if len(j.Only) == 0 {
		if err := c.requireKnown(j.doubts(len(groups) > 0), http.StatusBadRequest); err != nil {
			return nil, err
		}
	}
	results := make([]result, len(groups))
	for i, g := range groups {
		results[i] = result{Result: g, job: j, metric: j.metric}
	}
	return results, requireFinite(results)
}

// doubts returns the job's names, less those that any result proves to be known.
func (j *job) doubts(hasResults bool) (doubts []doubt) {
	if !hasResults {
		doubts = append(doubts, doubt{Name: notes.Name{Kind: notes.Metric, Text: j.metric}})
	}
	for _, f := range j.spelled.Filters {
		var words []string
		if f.Type == "literal_or" {
			words = wordsOf(string(f.Pattern))
		}
		doubts = appendDoubts(doubts, string(f.Key), words, hasResults)
	}
	return doubts
}

func requireFinite(results []result) error {
	for i := range results {
		r := &results[i]
		for at, v := range r.Points.Values {
			if math.Abs(v) > math.MaxFloat64 {
				return badRequest("The result for %.100s is infinite at %d ms, which this API cannot show: PromQL can", r.metric, r.Points.Times[at])
			}
		}
	}
	return nil
}
