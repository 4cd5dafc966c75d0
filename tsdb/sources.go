package tsdb

import (
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/halitedb/halite/tsdb/index"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

// sources is what a read of one family and time range merges.
type sources struct {
	store  *run.Store
	index  *index.Index
	within sample.Range // without what the family's retention has expired
	// Both oldest first, and only those that overlap the range.
	runs  []*run.Info
	mems  []*memstore.MemStore
	masks []mask
	// keepVersions is how many overwritten values of an instant are read.
	keepVersions int
	timesOnly    bool // see Request.TimesOnly
	longest      int  // see Request.Longest
	// visitsStretches has the scan itself go through a series that it has cut.
	visitsStretches bool
}

// A mask hides a time range of some series, in each source that is not clean
// through the mask's sequence number.
type mask struct {
	ids    *roaring.Bitmap
	within sample.Range
	seq    uint64
}

// Tombstones never apply to a MemStore; retention rules apply to everything.
const (
	memStoreClean = math.MaxUint64 - 1
	ruleSeq       = math.MaxUint64
)

// newSources returns the sources of a read, still without runs and MemStores.
func (r *Region) newSources(v *view, family sample.Family, within sample.Range, p *Policy) sources {
	within.Min = max(within.Min, p.Families[family].Oldest)
	s := sources{store: r.env.Runs, index: v.index, within: within}
	for _, t := range v.record.Tombstones {
		if t.Range.Overlaps(within) {
			s.masks = append(s.masks, mask{t.IDs.Bitmap, t.Range, t.Seq})
		}
	}
	return s
}

// maskExpired hides what retention rules have expired. It comes after the choice
// of series to read, so that it sees all of them in the index.
func (s *sources) maskExpired(p *Policy) {
	for _, rule := range p.Rules {
		if rule.Oldest > s.within.Min {
			s.masks = append(s.masks, mask{s.index.Select(rule.Matchers), sample.Range{Min: math.MinInt64, Max: rule.Oldest - 1}, ruleSeq})
		}
	}
}

// acquireSources returns all that a read needs, and the number of runs that lie
// outside its range. The caller releases the sources.
func (r *Region) acquireSources(family sample.Family, within sample.Range, p *Policy) (s sources, skipped int, err error) {
	r.viewMu.RLock()
	defer r.viewMu.RUnlock()
	v := r.view
	if err := r.usable(v); err != nil {
		return s, 0, err
	}
	s = r.newSources(v, family, within, p)
	for _, m := range v.mems {
		if mem := m.families[family]; mem.Stats().Range.Overlaps(s.within) {
			s.mems = append(s.mems, mem)
		}
	}
	for _, info := range v.record.Runs {
		switch {
		case info.Family != family:
		case info.Range.Overlaps(s.within):
			s.runs = append(s.runs, info)
		default:
			skipped++
		}
	}
	return s, skipped, s.store.Acquire(filesOf(s.runs)...)
}

func (s *sources) release() {
	s.store.Release(filesOf(s.runs)...)
	s.runs = nil
}

// isMasked reports whether any sample of a series may be hidden.
func (s *sources) isMasked(id uint32) bool {
	return slices.ContainsFunc(s.masks, func(m mask) bool { return m.ids.Contains(id) })
}

// hide removes from c what lies outside the range or under a mask.
func (s *sources) hide(c *sample.Column, id uint32, clean uint64) {
	times := c.Times
	c.Retain(func(i int) bool { return s.within.Contains(times[i]) })
	for _, m := range s.masks {
		if m.seq > clean && m.ids.Contains(id) {
			c.Retain(func(i int) bool { return !m.within.Contains(times[i]) })
		}
	}
}

// removeInRuns removes from ids the series that a run has samples of, in the
// hours that a range touches. It stops reading once none is left.
func (s *sources) removeInRuns(ids *roaring.Bitmap, within sample.Range) error {
	var reader run.Reader
	reader.Open(s.store)
	defer reader.Close()
	for _, info := range slices.Backward(s.runs) {
		if ids.IsEmpty() {
			break
		}
		if !info.Range.Overlaps(within) {
			continue
		}
		presence, err := reader.Presence(info)
		if err != nil {
			return err
		}
		if within.Covers(info.Range) {
			ids.AndNot(presence.All())
			continue
		}
		for group := range presence.In(within) {
			ids.AndNot(group)
		}
	}
	return nil
}

// narrow removes from ids most series that have no sample in the range.
func (s *sources) narrow(ids *roaring.Bitmap) error {
	absent := ids.Clone()
	for _, mem := range s.mems {
		mem.WithIDs(absent.AndNot)
	}
	err := s.removeInRuns(absent, s.within)
	ids.AndNot(absent)
	return err
}

// samplesPerSeries estimates how many samples one series has in the range, and
// returns the part of the range that has data.
func (s *sources) samplesPerSeries() (samples float64, extent sample.Range) {
	extent = sample.NoTime()
	width := func(r sample.Range) float64 { return float64(uint64(r.Max-r.Min)) + 1 }
	add := func(total int64, series int, r sample.Range) {
		part := r.Intersect(s.within)
		samples += float64(total) / float64(series) * width(part) / width(r)
		extent = extent.Union(part)
	}
	for _, info := range s.runs {
		add(info.Samples, info.Series, info.Range)
	}
	for _, mem := range s.mems {
		stats := mem.Stats()
		add(stats.Samples, stats.Series, stats.Range)
	}
	return samples, extent
}
