package opentsdb

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/query/opentsdb/notes"
	"github.com/halitedb/halite/query/opentsdb/protocol"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// query serves /api/query. A delete answers with what the query gave before it.
func query(c *call) (reply, error) {
	r, err := c.readRequest()
	if err != nil {
		return reply{}, err
	}
	if r.Delete && c.request.Method != http.MethodDelete {
		if err := c.api.MayDelete(c.request); err != nil {
			return reply{}, protocol.Errorf(http.StatusForbidden, "%s", err)
		}
	}
	within, err := c.startQuery("query", &r.timeSpan)
	if err != nil {
		return reply{}, err
	}
	if len(r.Queries) == 0 {
		return reply{}, badRequest("Missing sub queries")
	}
	jobs := make([]*job, len(r.Queries))
	for i := range jobs {
		if jobs[i], err = c.prepare(r, &r.Queries[i], within); err != nil {
			return reply{}, err
		}
		jobs[i].index = i
	}
	var results []result
	for _, j := range jobs {
		some, err := c.run(j)
		if err != nil {
			return reply{}, err
		}
		results = append(results, some...)
	}
	answer, err := c.replyWith(r, within, results)
	if err == nil && r.Delete {
		err = c.delete(jobs, within)
	}
	return answer, err
}

// startQuery is start for a call that has a range of time.
func (c *call) startQuery(kind string, span *timeSpan) (sample.Range, error) {
	within, err := span.resolve(c.now)
	if err != nil {
		return within, err
	}
	return within, c.start(kind, cmp.Or(string(c.body), c.request.URL.RawQuery), within)
}

// replyWith adds to the results what the request wants shown beside them.
func (c *call) replyWith(r *request, within sample.Range, results []result) (_ reply, err error) {
	listing := resultList{request: r, results: results}
	if r.ShowTSUIDs {
		err = c.addTSUIDs(results)
	}
	if err == nil && !r.NoAnnotations && len(results) > 0 {
		listing.global, err = c.addAnnotations(results, notes.MetricScope{Range: within, Global: bool(r.GlobalAnnotations)})
	}
	listing.took = c.api.Now().Sub(c.now)
	return reply{stream: listing.encode}, err
}

func (c *call) addTSUIDs(results []result) error {
	var series []labelset.Set
	for i := range results {
		series = append(series, results[i].Members...)
	}
	tsuids, err := notes.TSUIDs(c.ctx, c.table, series)
	for i := 0; i < len(results) && err == nil; i++ {
		r := &results[i]
		r.tsuids, tsuids = tsuids[:len(r.Members)], tsuids[len(r.Members):]
		slices.Sort(r.tsuids)
	}
	return err
}

// addAnnotations gives each result those of its series, and returns the global ones of a scope.
func (c *call) addAnnotations(results []result, scope notes.MetricScope) (global []notes.Annotation, _ error) {
	for i := range results {
		if i == 0 || results[i].job != results[i-1].job {
			scope.Metrics = append(scope.Metrics, results[i].job.metric)
		}
	}
	all, err := scope.Annotations(c.ctx, c.table)
	var local []notes.Annotation
	var tsuids []notes.TSUID
	for _, a := range all {
		if a.TSUID == "" {
			global = append(global, a)
		} else {
			local, tsuids = append(local, a), append(tsuids, a.TSUID)
		}
	}
	if err != nil || len(local) == 0 {
		return global, err
	}
	series, err := notes.Resolve(c.ctx, c.table, tsuids)
	byKey := map[*job]map[string]*result{}
	for i := range results {
		r := &results[i]
		if byKey[r.job] == nil {
			byKey[r.job] = map[string]*result{}
		}
		byKey[r.job][r.Key] = r
	}
	for i := 0; i < len(series) && err == nil; i++ {
		for j, results := range byKey {
			if r := results[j.KeyOf(series[i])]; r != nil && j.Matches(series[i]) {
				r.annotations = append(r.annotations, local[i])
			}
		}
		err = c.ctx.Err()
	}
	return global, err
}

func (c *call) delete(jobs []*job, within sample.Range) error {
	var selectors tsdb.Selectors
	for _, j := range jobs {
		if j.TagCount == 0 && len(j.Only) == 0 {
			selectors = append(selectors, j.Matchers)
			continue
		}
		// A selector can rule out other tags only by their names.
		keys, err := engine.Lookup{Selectors: tsdb.Selectors{j.Matchers}, Range: within}.LabelNames(c.ctx, c.table)
		if err != nil {
			return err
		}
		if len(j.Only) == 0 {
			selectors = append(selectors, withoutOthers(j.Matchers, keys))
		}
		for _, set := range j.Only {
			selectors = append(selectors, withoutOthers(matchersOf(set), keys))
		}
	}
	return c.table.Delete(c.ctx, selectors, within)
}

func matchersOf(set labelset.Set) (matchers []*labels.Matcher) {
	for name, value := range set.All() {
		matchers = append(matchers, equals(string(name), string(value)))
	}
	return matchers
}

// withoutOthers adds to matchers that a series has none of the keys that they do not name.
func withoutOthers(matchers []*labels.Matcher, keys []string) []*labels.Matcher {
	exact := slices.Clone(matchers)
	for _, key := range keys {
		if !slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return m.Name == key }) {
			exact = append(exact, equals(key, ""))
		}
	}
	return exact
}
