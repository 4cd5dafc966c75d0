package compute

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a container often has no zones, and all servers must agree on them

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A Query is one sub-query.
type Query struct {
	Selector
	Range       sample.Range
	Aggregator  Aggregator
	Downsampler *Downsampler
	Zone        string // of calendar buckets; empty for UTC
	Rate        *Rate

	// Seconds says that only the last point of each second is needed.
	Seconds bool
	// Members asks for the labels of each result's series.
	Members bool
}

// A Tag has an empty Value if the series of a result differ in it.
type Tag struct {
	Key, Value string
}

// A Result is one group of series, aggregated.
type Result struct {
	Key     string // as Query.KeyOf gives it
	Tags    []Tag  // ascending
	Members []labelset.Set
	// Points ascend in time. Their memory may be shared with other results.
	Points sample.Column
}

// A plan is a Query with what follows from it.
type plan struct {
	*Query
	rule   rule
	window sample.Range

	// With a Downsampler:
	calendar calendar // if it asks for one
	buckets  buckets
	// isShared says that all series have those buckets. If not, each counts its own from its first point.
	isShared bool
}

func newPlan(q *Query) (*plan, error) {
	p := &plan{Query: q, rule: rules[q.Aggregator]}
	if q.Rate != nil {
		p.rule.standIn = previous
	}
	from, after := q.Range.Min, (floorDiv(q.Range.Max, second)+1)*second
	to := after + 1
	switch d := q.Downsampler; {
	case d == nil:
	case d.isAll():
		p.buckets, p.isShared = buckets{origin: from, width: max(1, q.Range.Max-from)}, true
	case d.Calendar:
		zone, err := time.LoadLocation(q.Zone)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", regions.ErrInvalid, err)
		}
		p.calendar = calendar{d.Interval, zone}
		if p.isShared = p.calendar.isRegular(); !p.isShared {
			after += d.Interval.Millis() // a series' own last bucket may end later
		}
		b := p.calendar.from(p.calendar.origin(from), sample.Range{Min: from, Max: after})
		from, to = b.start(b.indexOf(from)), b.start(b.indexOf(after)+1)
	default:
		b := buckets{width: d.Interval.Millis()}
		from, to = b.start(b.indexOf(from)), b.start(b.indexOf(after)+1)
		p.buckets, p.isShared = b, true
	}
	p.window = sample.Range{Min: floorDiv(from, hour) * hour, Max: (floorDiv(to-1, hour)+1)*hour - 1}
	if p.calendar.zone != nil {
		p.buckets = p.calendar.from(p.calendar.origin(q.Range.Min), p.window)
	}
	return p, nil
}

func (p *plan) request() tsdb.Request { return tsdb.Request{Matchers: p.Matchers, Range: p.window} }

// Run evaluates q on a table. The results are in order of their keys, and stay
// charged to the query in ctx.
func (q *Query) Run(ctx context.Context, table *regions.Table) ([]Result, error) {
	p, err := newPlan(q)
	if err != nil {
		return nil, err
	}
	var parts []*group
	err = evaluator.Each(ctx, table, rowkey.AllSalts(), q, func(a answer) error {
		parts = append(parts, a.Groups...)
		return control.FromContext(ctx).Reserve(a.Bytes)
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(parts, func(a, b *group) int { return strings.Compare(a.Key, b.Key) })
	f, results := newFinisher(ctx, p), make([]Result, 0, len(parts))
	for len(parts) > 0 {
		g := parts[0]
		for parts = parts[1:]; len(parts) > 0 && parts[0].Key == g.Key; parts = parts[1:] {
			g.merge(p.rule.op, parts[0])
		}
		points, err := f.finish(g)
		if err != nil {
			return nil, err
		}
		results = append(results, Result{g.Key, g.Tags, g.Members, points})
	}
	return results, nil
}
