package engine

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/storage"
)

const (
	defaultMaxSamples   = 50_000_000
	defaultSubqueryStep = time.Minute
)

// Options configure an Engine. Zero values are Prometheus' defaults, except for Timeout.
type Options struct {
	Parser             parser.Options
	LookbackDelta      time.Duration
	Timeout            time.Duration // 0: none but the context's
	MaxSamples         int           // held at once by the upstream engine; memory is limited through query/control
	DelayedNameRemoval bool
	UseStartTimestamps bool
	DisablePushDown    bool // leave everything to the upstream engine
	Logger             *slog.Logger
}

// An Engine is a promql.QueryEngine. It is safe for concurrent use.
type Engine struct {
	opts     Options
	upstream *promql.Engine
}

var _ promql.QueryEngine = (*Engine)(nil)

// New returns an engine.
func New(opts Options) *Engine {
	return &Engine{
		opts: opts,
		upstream: promql.NewEngine(promql.EngineOpts{
			Logger:                   opts.Logger,
			Parser:                   parser.NewParser(opts.Parser),
			LookbackDelta:            opts.LookbackDelta,
			Timeout:                  math.MaxInt64, // a query's own covers the planner too
			MaxSamples:               cmp.Or(opts.MaxSamples, defaultMaxSamples),
			NoStepSubqueryIntervalFn: func(int64) int64 { return defaultSubqueryStep.Milliseconds() },
			EnableAtModifier:         true,
			EnableNegativeOffset:     true,
			EnableDelayedNameRemoval: opts.DelayedNameRemoval,
			UseStartTimestamps:       opts.UseStartTimestamps,
		}),
	}
}

// NewInstantQuery implements promql.QueryEngine. Work is pushed down if source is
// a [Queryable] or embeds one. The result is valid until the query is closed.
func (e *Engine) NewInstantQuery(ctx context.Context, source storage.Queryable, opts promql.QueryOpts, text string, at time.Time) (promql.Query, error) {
	q := e.newQuery(source, opts)
	return q.wrap(e.upstream.NewInstantQuery(ctx, &q.handOff, opts, text, at))
}

// NewRangeQuery is like NewInstantQuery, for a range of steps.
func (e *Engine) NewRangeQuery(ctx context.Context, source storage.Queryable, opts promql.QueryOpts, text string, start, end time.Time, step time.Duration) (promql.Query, error) {
	q := e.newQuery(source, opts)
	return q.wrap(e.upstream.NewRangeQuery(ctx, &q.handOff, opts, text, start, end, step))
}

func (e *Engine) newQuery(source storage.Queryable, opts promql.QueryOpts) *query {
	q := &query{engine: e, handOff: handOff{source: source}, startTimes: e.opts.UseStartTimestamps}
	if source, ok := source.(interface{ ours() *Queryable }); ok {
		q.table, q.refreshed = source.ours().table, source.ours().refreshed
	}
	if opts != nil {
		q.fixedLookback = opts.LookbackDelta() > 0
		if use := opts.UseStartTimestamps(); use != nil {
			q.startTimes = *use
		}
	}
	return q
}
