package tsdb

import (
	"context"
	"errors"
	"slices"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

// CompactMinor does one minor compaction, if one is due and no other is running,
// and reports whether it did.
func (r *Region) CompactMinor(ctx context.Context, terms Terms, threshold, blocking int) (bool, error) {
	if !r.compactMu.TryLock() {
		return false, nil
	}
	defer r.compactMu.Unlock()
	v := r.currentView()
	if err := r.usable(v); err != nil {
		return false, err
	}
	j, due := terms.Policy.planMinor(v.record, threshold, blocking, r.unreadable)
	if !due {
		return false, nil
	}
	err := r.compact(ctx, j, terms)
	if damage, ok := errors.AsType[*run.DamageError](err); ok {
		r.unreadable = append(r.unreadable, damage.Run)
	}
	return err == nil, err
}

// A MajorPass goes through a region's days once. It leaves each closed window with
// one run that has the policy's settings and nothing deleted in it.
type MajorPass struct {
	// Force covers open windows too, and leaves nothing for later.
	Force bool

	started bool
	family  sample.Family // of the last job
	day     rowkey.Day    // its last
	deletes bool          // some job met tombstones
	done    bool
}

// Done reports that the pass has ended.
func (m *MajorPass) Done() bool { return m.done }

// CompactMajor does the next job of a pass, and moves the pass on even if that
// fails. The last step removes the series that have no samples left.
func (r *Region) CompactMajor(ctx context.Context, terms Terms, pass *MajorPass) error {
	r.compactMu.Lock()
	defer r.compactMu.Unlock()
	v := r.currentView()
	if err := r.usable(v); err != nil {
		pass.done = true
		return err
	}
	jobs := terms.Policy.planMajor(v.record, pass.Force)
	next := slices.IndexFunc(jobs, func(j job) bool {
		family := j.runs[0].Family
		return !pass.started || family > pass.family || family == pass.family && j.last > pass.day
	})
	if pass.done = next < 0; !pass.done {
		j := jobs[next]
		pass.started, pass.family, pass.day = true, j.runs[0].Family, j.last
		pass.deletes = pass.deletes || len(v.record.Tombstones) > 0
		return r.compact(ctx, j, terms)
	}
	if pass.started || pass.Force {
		return r.prune(pass.Force || pass.deletes)
	}
	return nil
}

// compact replaces the runs of a job. The caller holds compactMu, which keeps them on disk.
func (r *Region) compact(ctx context.Context, j job, terms Terms) error {
	terms = r.yielding(terms)
	v, p, family := r.currentView(), terms.Policy, j.runs[0].Family
	w := rewrite{
		sources:  r.newSources(v, family, sample.AllTime(), p),
		ids:      v.index.All(),
		template: run.Info{Family: family, Span: r.span, Clean: v.record.Seq, AllThinned: j.runs[0].AllThinned},
		policy:   p, thin: j.major, pace: terms.Pace,
	}
	w.sources.runs = j.runs
	for _, info := range j.runs {
		t := &w.template
		t.Seq, t.Level = max(t.Seq, info.Seq), max(t.Level, info.Level+1)
		t.Thinned, t.AllThinned = max(t.Thinned, info.Thinned), min(t.AllThinned, info.AllThinned)
	}
	if err := w.sources.narrow(w.ids); err != nil {
		return r.annotate(err)
	}
	runs, err := w.run(ctx, p.windows(family, daysOf(j.runs)))
	if err != nil {
		return r.annotate(err)
	}
	written := filesOf(runs)
	if err := terms.Pace(ctx, 0); err != nil {
		r.env.Runs.Release(written...)
		return err
	}
	r.compactions.Add(1)
	r.env.CompactedBytes.Add(totalSize(written))
	return r.commit(ctx, change{written: written, edit: func(c *Record) {
		c.removeRuns(j.runs)
		c.Runs = append(c.Runs, runs...)
	}})
}
