package tsdb

import (
	"cmp"
	"slices"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

// A job is one compaction: runs of a family to merge, ascending by Seq.
type job struct {
	runs  []*run.Info
	major bool
	last  rowkey.Day // of a major job
}

// A cluster is runs whose days are connected, by overlapping or by belonging in
// one window. No other run of the family overlaps them, so merging a whole
// cluster cannot change the order of writes.
type cluster struct {
	window
	runs    []*run.Info // ascending by Seq
	windows int         // how many runs the cluster ought to be
}

func (p *Policy) clusters(c *Record, family sample.Family) []cluster {
	runs := runsOf(c, family)
	var parts []cluster
	for _, info := range runs {
		parts = append(parts, cluster{window: windowOf(info), runs: []*run.Info{info}})
	}
	for _, w := range p.windows(family, daysOf(runs)) {
		parts = append(parts, cluster{window: w, windows: 1})
	}
	slices.SortFunc(parts, func(a, b cluster) int { return cmp.Compare(a.first, b.first) })
	var clusters []cluster
	for _, part := range parts {
		if n := len(clusters) - 1; n >= 0 && clusters[n].overlaps(part.window) {
			last := &clusters[n]
			last.last, last.runs, last.windows = max(last.last, part.last), append(last.runs, part.runs...), last.windows+part.windows
		} else {
			clusters = append(clusters, part)
		}
	}
	for _, cl := range clusters {
		slices.SortFunc(cl.runs, func(a, b *run.Info) int { return cmp.Compare(a.Seq, b.Seq) })
	}
	return clusters
}

// planMinor returns a job that lowers the number of runs in some day, if one is due.
//
// Runs are merged in tiers, threshold of one level at a time, so that a sample is
// rewritten once for each level and not once for each flush.
func (p *Policy) planMinor(c *Record, threshold, blocking int, unreadable []run.ID) (job, bool) {
	isUnreadable := func(info *run.Info) bool { return slices.Contains(unreadable, info.ID) }
	for family := range sample.Family(sample.NumFamilies) {
		for _, cl := range p.clusters(c, family) {
			if len(cl.runs) < threshold {
				continue
			}
			if tier := fullTier(cl.runs, threshold, isUnreadable); tier != nil {
				return job{runs: tier}, true
			}
			if depth(cl.runs) >= max(threshold, blocking/2) && !slices.ContainsFunc(cl.runs, isUnreadable) {
				return job{runs: cl.runs}, true
			}
		}
	}
	return job{}, false
}

// fullTier finds at least threshold runs with the same days and level, and with
// no other run of those days between them in age.
func fullTier(runs []*run.Info, threshold int, isUnreadable func(*run.Info) bool) []*run.Info {
	for i, oldest := range runs {
		var tier []*run.Info
		w := windowOf(oldest)
		for _, info := range runs[i:] {
			if other := windowOf(info); other == w && info.Level == oldest.Level && !isUnreadable(info) {
				tier = append(tier, info)
			} else if other.overlaps(w) {
				break
			}
		}
		if len(tier) >= threshold {
			return tier
		}
	}
	return nil
}

// planMajor returns the jobs that leave each closed window with one clean run.
// With force, they cover open windows too and leave nothing for later.
func (p *Policy) planMajor(c *Record, force bool) (jobs []job) {
	for family := range sample.Family(sample.NumFamilies) {
		for _, cl := range p.clusters(c, family) {
			if !force && cl.last >= p.OpenDay {
				continue
			}
			outdated := slices.ContainsFunc(cl.runs, func(info *run.Info) bool { return p.isOutdated(c, info, force) })
			j := job{runs: cl.runs, major: true, last: cl.last}
			switch {
			case outdated || cl.windows > 1:
			case !force && hasOnlyStragglers(cl.runs):
				if j.runs = cl.runs[1:]; len(j.runs) < 2 {
					continue
				}
			case len(cl.runs) == 1:
				continue
			}
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// isOutdated reports whether a run is worth rewriting even alone.
func (p *Policy) isOutdated(c *Record, info *run.Info, force bool) bool {
	partlyExpired := info.Range.Min < p.Families[info.Family].Oldest ||
		slices.ContainsFunc(p.Rules, func(rule Rule) bool { return info.Range.Contains(rule.Oldest) })
	return info.Span != c.Span ||
		info.Policy != p.fingerprint(info) ||
		info.AllThinned < p.thinning(info.Family, windowOf(info)) ||
		info.Range.Min < p.SizeFloor ||
		force && partlyExpired ||
		c.hasTombstoneFor(info)
}

// hasOnlyStragglers reports that runs are a large one and then a few late samples,
// for which rewriting it would cost far more than it saves.
func hasOnlyStragglers(runs []*run.Info) bool {
	var late int64
	for _, info := range runs[1:] {
		late += info.Samples
	}
	return runs[0].Samples >= denseDaySamples && late*64 < runs[0].Samples
}
