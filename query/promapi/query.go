package promapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/stats"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/query/promapi/promjson"
	"github.com/halitedb/halite/query/stepcache"
)

const (
	maxSteps         = 11_000
	startTimesHeader = "X-Prometheus-Use-Start-Timestamps"
)

// An evaluation is a call to query or query_range.
type evaluation struct {
	*call
	source     *engine.Queryable
	text       string
	limit      int
	lookback   time.Duration // 0 leaves it to the engine
	startTimes bool
	stats      string

	last        promql.Query // nil if the cache held every step
	steps       int
	reusedSteps int
}

func instantQuery(c *call) (reply, error) {
	ev := evaluation{call: c, source: engine.NewQueryable(c.table), limit: c.params.limit(), steps: 1}
	at := c.params.optionalTime("time", c.api.opts.Now())
	c.params.checkEvaluable("time", at)
	if err := ev.begin(control.Request{Kind: "query", End: at}); err != nil {
		return reply{}, err
	}
	value, notes, err := ev.run(c.api.engine.NewInstantQuery(c.ctx, ev.source, ev.options(), ev.text, at))
	if err != nil {
		return reply{}, err
	}
	return ev.reply(value, notes)
}

func rangeQuery(c *call) (reply, error) {
	ev := evaluation{call: c, source: engine.NewQueryable(c.table), limit: c.params.limit()}
	start, end, step := c.params.timeGrid()
	noCache := c.params.flag("nocache") || c.api.cache == nil
	if err := ev.begin(control.Request{Kind: "query_range", Start: start, End: end, Step: step}); err != nil {
		return reply{}, err
	}
	grid := stepcache.Grid{Start: start.UnixMilli(), End: end.UnixMilli(), Step: step.Milliseconds()}
	ev.steps = grid.Len()
	var result stepcache.Result
	var err error
	if noCache {
		result, err = ev.onGrid(grid)
	} else if err = ev.source.Refresh(c.ctx); err == nil {
		result, ev.reusedSteps, err = c.api.cache.Range(c.ctx, stepcache.Query{
			Table: c.table, Text: ev.text, Grid: grid,
			Lookback: cmp.Or(ev.lookback, max(defaultLookback, c.table.Lookback())),
			Variant:  fmt.Sprint(ev.lookback == 0, ev.startTimes),
		}, ev.onGrid)
		c.cleanups = append(c.cleanups, result.Release)
	}
	if err != nil {
		return reply{}, err
	}
	return ev.reply(result.Matrix, result.Notes)
}

// timeGrid reads the range and the step of a range query.
func (p *params) timeGrid() (start, end time.Time, step time.Duration) {
	start, end = p.time("start"), p.time("end")
	if end.Before(start) {
		p.check("end", errors.New("end timestamp must not be before start time"))
	}
	step, err := parseDuration(p.text("step"))
	// Unsigned, and not a Duration, because two times can be further apart than either holds.
	switch span := uint64(end.UnixMilli() - start.UnixMilli()); {
	case err != nil:
		p.check("step", err)
	case step <= 0:
		p.check("step", errors.New("zero or negative query resolution step widths are not accepted. Try a positive integer"))
	case span/uint64(max(step.Milliseconds(), 1)) > maxSteps:
		p.refuse(errors.New("exceeded maximum resolution of 11,000 points per timeseries. Try decreasing the query resolution (?step=XX)"))
	case step < time.Millisecond:
		p.check("step", fmt.Errorf("%s is below the limit of 1ms", step))
	}
	p.checkEvaluable("start", start)
	p.checkEvaluable("end", end)
	return start, end, step
}

// begin reads the parameters that both kinds of query have, and waits for the query's turn.
func (ev *evaluation) begin(req control.Request) error {
	p := &ev.params
	ev.text, ev.stats = p.text("query"), p.text("stats")
	req.Text, req.Explain, req.Timeout = ev.text, ev.stats == "all", p.timeout()

	if text := p.text("lookback_delta"); text != "" {
		d, err := parseDuration(text)
		if err != nil {
			p.refuse(fmt.Errorf("error parsing lookback delta duration: %w", err))
		}
		ev.lookback = max(d, 0)
	}
	if text := ev.request.Header.Get(startTimesHeader); text != "" {
		var err error
		if ev.startTimes, err = strconv.ParseBool(text); err != nil {
			p.refuse(fmt.Errorf("error parsing %s header: %w", startTimesHeader, err))
		}
	}
	if p.check("query", checkComplexity(ev.text)); p.err != nil {
		return p.err
	}
	return ev.start(req, ev.text)
}

func (ev *evaluation) options() promql.QueryOpts {
	return promql.NewPrometheusQueryOpts(false, ev.lookback, &ev.startTimes)
}

func (ev *evaluation) onGrid(g stepcache.Grid) (stepcache.Result, error) {
	start, end, step := time.UnixMilli(g.Start), time.UnixMilli(g.End), time.Duration(g.Step)*time.Millisecond
	value, notes, err := ev.run(ev.api.engine.NewRangeQuery(ev.ctx, ev.source, ev.options(), ev.text, start, end, step))
	if err != nil {
		return stepcache.Result{}, err
	}
	return stepcache.Result{Matrix: value.(promql.Matrix), Notes: notes}, nil
}

// run executes a query, unless making it failed. The value is valid until the reply has been sent.
func (ev *evaluation) run(q promql.Query, err error) (parser.Value, stepcache.Notes, error) {
	var notes stepcache.Notes
	if err != nil {
		return nil, notes, invalidParam("query", err)
	}
	ev.last, ev.cleanups = q, append(ev.cleanups, q.Close)
	began := time.Now()
	result := q.Exec(ev.ctx)
	ev.query.AddStage("total evaluation", time.Since(began))
	if len(result.Warnings) > 0 {
		notes.Warnings, notes.Infos = result.Warnings.AsStrings(ev.text, 0, 0)
		slices.Sort(notes.Warnings)
		slices.Sort(notes.Infos)
	}
	return result.Value, notes, result.Err
}

func (ev *evaluation) reply(value parser.Value, notes stepcache.Notes) (reply, error) {
	r := reply{warnings: notes.Warnings, infos: notes.Infos}
	switch v := value.(type) {
	case promql.Matrix:
		value = truncate(&r, v, ev.limit)
	case promql.Vector:
		value = truncate(&r, v, ev.limit)
	}
	report := ev.query.Report()
	if report.Thinned > 0 {
		r.infos = slices.Insert(r.infos, 0, fmt.Sprintf("the query read data that was downsampled to an interval of %s", model.Duration(report.Thinned)))
	}
	if ev.stats != "" && ev.stats != "true" && ev.stats != "all" {
		r.warn(fmt.Sprintf(`value %q for parameter "stats" is deprecated and will be rejected in the next major release, use "true" or "all"`, ev.stats))
	}
	statsText, err := ev.statsJSON(report)
	r.data = func(e *promjson.Encoder) {
		e.Raw(`{"resultType":"`)
		e.Raw(string(value.Type()))
		e.Raw(`","result":`)
		e.Value(value)
		if statsText != nil {
			e.Raw(`,"stats":` + string(statsText))
		}
		e.Raw("}")
	}
	return r, err
}

// An Explanation is data.stats.halite in the reply to a query with stats=all.
type Explanation struct {
	control.Report
	Steps       int `json:"steps"`
	CachedSteps int `json:"cachedSteps"`
}

func (ev *evaluation) statsJSON(report control.Report) ([]byte, error) {
	if ev.stats == "" {
		return nil, nil
	}
	var all struct {
		stats.BuiltinStats
		Halite *Explanation `json:"halite,omitempty"`
	}
	counts := &stats.Statistics{Timers: stats.NewQueryTimers(), Samples: stats.NewQuerySamples(false)}
	if ev.last != nil {
		counts = ev.last.Stats()
	}
	all.BuiltinStats = stats.NewQueryStats(counts).Builtin()
	if ev.query.Explaining() {
		all.Halite = &Explanation{report, ev.steps, ev.reusedSteps}
	}
	return json.Marshal(all)
}
