package tsdb

import (
	"context"
	"errors"
	"slices"
	"syscall"

	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

// CompactMinor does one minor compaction, if one is due, and reports whether it did.
func (r *Region) CompactMinor(ctx context.Context, p *Policy, threshold, blocking int, pace Pacer) (bool, error) {
	r.compactMu.Lock()
	defer r.compactMu.Unlock()
	v := r.currentView()
	if err := r.usable(v); err != nil || v.summary.depth < threshold {
		return false, err
	}
	j, due := p.planMinor(v.record, threshold, blocking)
	if !due {
		return false, nil
	}
	return true, r.compact(ctx, j, p, pace)
}

// CompactMajor leaves each closed window with one run that has the policy's
// settings and nothing deleted in it. With force it does so for every window, and
// rewrites the dictionary without the series that have no samples left.
//
// It calls between, if set, before each job and without holding a lock, so that
// a long pass need not hold up more urgent work. A damaged run fails its own job
// and not the others.
func (r *Region) CompactMajor(ctx context.Context, p *Policy, force bool, pace Pacer, between func()) error {
	v := r.currentView()
	if err := r.usable(v); err != nil {
		return err
	}
	var damage error
	jobs := p.planMajor(v.record, force)
	for _, j := range jobs {
		if between != nil {
			between()
		}
		err := r.compactCluster(ctx, j, p, pace)
		if _, ok := errors.AsType[*run.DamageError](err); ok {
			damage = errors.Join(damage, err)
		} else if err != nil {
			return err
		}
	}
	if damage != nil || len(jobs) == 0 && !force {
		return damage
	}
	r.compactMu.Lock()
	defer r.compactMu.Unlock()
	return r.prune(force || len(v.record.Tombstones) > 0)
}

// compactCluster does a job that was planned before compactMu was taken, on the
// runs that hold its days now.
func (r *Region) compactCluster(ctx context.Context, planned job, p *Policy, pace Pacer) error {
	r.compactMu.Lock()
	defer r.compactMu.Unlock()
	v := r.currentView()
	if err := r.usable(v); err != nil {
		return err
	}
	j := job{major: true}
	for _, cl := range p.clusters(v.record, planned.runs[0].Family) {
		if slices.ContainsFunc(planned.runs, func(info *run.Info) bool { return windowOf(info).overlaps(cl.window) }) {
			j.runs = append(j.runs, cl.runs...)
		}
	}
	if len(j.runs) == 0 {
		return nil
	}
	return r.compact(ctx, j, p, pace)
}

// compact replaces the runs of a job. The caller holds compactMu, which keeps them on disk.
func (r *Region) compact(ctx context.Context, j job, p *Policy, pace Pacer) error {
	v, family := r.currentView(), j.runs[0].Family
	w := rewrite{
		sources:  r.newSources(v, family, sample.AllTime(), p),
		ids:      v.index.All(),
		template: run.Info{Family: family, Span: r.span, Clean: v.record.Seq},
		policy:   p, thin: j.major, pace: pace,
	}
	w.sources.runs = j.runs
	for _, info := range j.runs {
		t := &w.template
		t.Seq, t.Level, t.Thinned = max(t.Seq, info.Seq), max(t.Level, info.Level+1), max(t.Thinned, info.Thinned)
	}
	if err := w.sources.narrow(w.ids); err != nil {
		return r.annotate(err)
	}
	runs, err := w.run(ctx, p.windows(family, daysOf(j.runs)))
	if err != nil {
		return r.annotate(err)
	}
	written := filesOf(runs)
	r.env.CompactedBytes.Add(totalSize(written))
	return r.commit(change{written: written, edit: func(c *Record) {
		c.removeRuns(j.runs)
		c.Runs = append(c.Runs, runs...)
	}})
}

// Expire drops the runs that have wholly expired, and reports whether there
// were any. It needs no free space.
func (r *Region) Expire(p *Policy) (bool, error) {
	isExpired := func(info *run.Info) bool { return info.Range.Max < p.Families[info.Family].Oldest }
	if !slices.ContainsFunc(r.currentView().record.Runs, isExpired) {
		return false, nil
	}
	r.compactMu.Lock()
	defer r.compactMu.Unlock()
	if err := r.usable(r.currentView()); err != nil {
		return false, err
	}
	drop := change{edit: func(c *Record) { c.Runs = slices.DeleteFunc(c.Runs, isExpired) }}
	err := r.commit(drop)
	if errors.Is(err, syscall.ENOSPC) {
		// Make room for the record by deleting the files first. If it is never
		// written, the next start drops the same runs again, without reading them.
		r.commitMu.Lock()
		err = r.install(r.currentView().record.edited(drop.edit), nil)
		r.commitMu.Unlock()
		if err == nil {
			err = r.commit(drop)
		}
	}
	return true, err
}

// Prune removes series without samples from the index, if they are many.
func (r *Region) Prune() error {
	r.compactMu.Lock()
	defer r.compactMu.Unlock()
	return r.prune(false)
}
