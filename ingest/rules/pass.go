package rules

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/halitedb/halite/ingest/replica"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A pass that has grown past this is dropped, so that the pool does not pin its memory.
const maxPooledSeries = 1 << 16

// A Store is the rest of the write path.
type Store func(context.Context, *regions.Table, *regions.Batch) (regions.Written, error)

// A pass takes one batch through a program. It is the source of its output's labels.
type pass struct {
	rules   *Rules
	program *program
	in      *regions.Batch
	out     regions.Batch // shares the samples of in
	dropped regions.Written

	verdicts []verdict // of each series of in
	unjudged int       // the first series of in that came after the limit on labels
	origins  []int32   // in in, of each series of out
	claims   []replica.Claim
	claimOf  map[verdict]int
	sent     []byte
	result   []byte
}

// Write hands store what the rules make of a batch, which it does not change.
// What they drop counts as written: the sender must not send it again.
func (r *Rules) Write(ctx context.Context, table *regions.Table, b *regions.Batch, store Store) (regions.Written, error) {
	program := r.program.Load()
	if program == nil {
		return store(ctx, table, b)
	}
	table.SetAside("verdicts of write rules", r.opts.CacheBytes)
	p := r.passes.Get().(*pass)
	defer p.recycle()
	p.rules, p.program, p.in = r, program, b
	p.judge()
	tenures, err := p.elect(ctx, table)
	if err != nil {
		return regions.Written{}, err
	}
	byRelabel, byReplica := p.filter(tenures)
	written, err := store(ctx, table, &p.out)
	if err != nil {
		return regions.Written{}, err
	}
	r.byRelabel.Add(float64(byRelabel))
	r.byReplica.Add(float64(byReplica))
	written.Add(p.dropped)
	return written, nil
}

func (p *pass) recycle() {
	if rules := p.rules; cap(p.verdicts) <= maxPooledSeries {
		p.out.Samples = sample.Column{}
		p.out.Reset()
		p.program, p.in, p.dropped, p.origins, p.claims, p.claimOf = nil, nil, regions.Written{}, p.origins[:0], p.claims[:0], nil
		rules.passes.Put(p)
	}
}

// judge finds the verdict on each series.
func (p *pass) judge() {
	series := p.in.Series
	p.verdicts = slices.Grow(p.verdicts[:0], len(series))[:len(series)]
	p.program.cache.lookup(series, p.verdicts)
	p.unjudged = len(series)
	var meter regions.LabelMeter
	for i := range series {
		switch s := &series[i]; {
		case s.Family != sample.Samples && s.Family != sample.Exemplars, s.From == s.To:
			p.verdicts[i] = unchanged
		case p.verdicts[i] == unknown:
			p.verdicts[i] = changed // if it is faulty: storage then asks for its labels, and refuses it
			var err error
			if p.sent, err = meter.AppendSet(p.in.Labels, p.sent[:0], i); errors.Is(err, regions.ErrTooManyLabels) {
				p.unjudged = min(p.unjudged, i)
			}
			if err != nil {
				continue
			}
			if o, err := p.rules.run(p.program, p.result[:0], p.sent); err == nil {
				p.verdicts[i], p.result = p.program.cache.learn(s.Key, o.verdict, o.source), o.set
			}
		}
	}
}

// elect returns the tenure of each source in the batch, in the order of p.claims.
func (p *pass) elect(ctx context.Context, table *regions.Table) ([]replica.Tenure, error) {
	sources, tooMany := p.program.cache.knownSources()
	if len(sources) == 0 {
		return nil, nil
	}
	if tooMany {
		p.rules.program.CompareAndSwap(p.program, &program{p.program.configs, p.program.mask, newCache(p.rules.opts.CacheBytes)})
	}
	p.claimOf = map[verdict]int{}
	last, claim := unknown, 0 // nearly always, a batch has one source
	for i, v := range p.verdicts {
		if v < firstSource {
			continue
		}
		if v != last {
			var ok bool
			if claim, ok = p.claimOf[v]; !ok {
				claim, p.claimOf[v] = len(p.claims), len(p.claims)
				p.claims = append(p.claims, replica.Claim{Source: sources[v-firstSource], Oldest: math.MaxInt64, Newest: math.MinInt64})
			}
			last = v
		}
		s, c := &p.in.Series[i], &p.claims[claim]
		for _, t := range p.in.Samples.Times[s.From:s.To] {
			c.Oldest, c.Newest = min(c.Oldest, t), max(c.Newest, t)
		}
	}
	return p.rules.replicas.Tenures(ctx, table, p.claims)
}

// filter fills p.out, and returns how many samples it left out for each reason.
func (p *pass) filter(tenures []replica.Tenure) (byRelabel, byReplica int) {
	p.out.Samples, p.out.Labels = p.in.Samples, p
	if p.in.OnRefused != nil {
		p.out.OnRefused = func(series int) { p.in.OnRefused(int(p.origins[series])) }
	}
	var tenure replica.Tenure
	last, times := unknown, p.in.Samples.Times
	for i, s := range p.in.Series {
		v := p.verdicts[i]
		if v >= changed {
			s.Key.Hi ^= p.program.mask.Hi
			s.Key.Lo ^= p.program.mask.Lo
		}
		switch v {
		case unchanged, changed:
			p.keep(s, i)
		case dropped:
			byRelabel += int(s.To - s.From)
			for j := s.From; j < s.To; j++ {
				p.drop(s.Family, j)
			}
		default:
			if v != last {
				last, tenure = v, tenures[p.claimOf[v]]
			}
			for j := s.From; j < s.To; j++ {
				if !tenure.Contains(times[j]) {
					p.keep(regions.Series{Key: s.Key, From: s.From, To: j, Family: s.Family}, i)
					p.drop(s.Family, j)
					s.From, byReplica = j+1, byReplica+1
				}
			}
			p.keep(s, i)
		}
	}
	return byRelabel, byReplica
}

func (p *pass) keep(s regions.Series, origin int) {
	if s.From < s.To {
		p.out.Series, p.origins = append(p.out.Series, s), append(p.origins, int32(origin))
	}
}

func (p *pass) drop(family sample.Family, i int32) {
	switch kinds := p.in.Samples.Kinds; {
	case family == sample.Exemplars:
		p.dropped.Exemplars++
	case len(kinds) > 0 && kinds[i].IsHistogram():
		p.dropped.Histograms++
	default:
		p.dropped.Samples++
	}
}

// AppendSet implements regions.LabelSource.
func (p *pass) AppendSet(dst []byte, series int) (labelset.Set, error) {
	origin := int(p.origins[series])
	if p.verdicts[origin] == unchanged {
		return p.in.Labels.AppendSet(dst, origin)
	}
	if origin >= p.unjudged && p.verdicts[origin] == changed {
		return dst, regions.ErrTooManyLabels
	}
	var err error
	if p.sent, err = p.in.Labels.AppendSet(p.sent[:0], origin); err != nil {
		return dst, err
	}
	o, err := p.rules.run(p.program, dst, p.sent)
	if err != nil {
		return dst, err
	}
	return o.set, nil
}
