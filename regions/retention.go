package regions

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	noFloor = math.MinInt64
	// dayGrace is how long after midnight a day still expects samples.
	dayGrace    = time.Hour
	mostRunDays = 32
)

// policy returns the table's settings as they stand now.
func (t *Table) policy() *tsdb.Policy {
	p := new(tsdb.Policy)
	t.fillPolicy(p, t.store.clock.read().earliest)
	return p
}

func (t *Table) fillPolicy(p *tsdb.Policy, now int64) {
	schema := t.schema.Load()
	ago := func(d model.Duration) int64 { return now - time.Duration(d).Milliseconds() }
	*p = tsdb.Policy{OpenDay: rowkey.DayOf(now - dayGrace.Milliseconds()), Rules: p.Rules[:0], ThinBefore: math.MinInt64}
	for f := range sample.Family(sample.NumFamilies) {
		settings := schema.Family(f)
		family := tsdb.FamilyPolicy{
			Format:   run.Format{Compression: settings.Compression, Bloom: !settings.NoBloom, InMemory: settings.InMemory},
			Versions: settings.Versions,
			Oldest:   t.store.sizeFloor.Load(),
			RunDays:  mostRunDays,
		}
		if ttl := cmp.Or(settings.TTL, schema.Retention, model.Duration(t.store.opts.Retention)); ttl > 0 {
			family.Oldest = max(family.Oldest, ago(ttl))
			// A run stays until its last sample expires, so it must be short beside the retention.
			family.RunDays = max(1, min(mostRunDays, time.Duration(ttl).Milliseconds()/10/rowkey.DayMillis))
		}
		p.Families[f] = family
	}
	for i, rule := range schema.Rules {
		p.Rules = append(p.Rules, tsdb.Rule{Matchers: schema.matchers[i], Oldest: ago(rule.Retention)})
	}
	if schema.Downsample.Interval > 0 {
		p.ThinBefore, p.ThinInterval = ago(schema.Downsample.After), time.Duration(schema.Downsample.Interval)
	}
}

// Horizon returns the time before which samples may by now have expired or been
// downsampled, which Version does not show. It is math.MinInt64 if none can be.
func (t *Table) Horizon() int64 {
	p := t.policy()
	horizon := max(p.Families[sample.Samples].Oldest, p.ThinBefore)
	for _, rule := range p.Rules {
		horizon = max(horizon, rule.Oldest)
	}
	return horizon
}

// expire drops the runs that are past their retention or the size limit.
func (s *Store) expire() error {
	floorErr := s.raiseSizeFloor()
	// Space is freed everywhere before any is spent on a smaller dictionary.
	shrunk := map[*tsdb.Region]bool{}
	err := s.eachRegion(func(t *Table, r *tsdb.Region) (err error) {
		shrunk[r], err = r.Expire(t.policy())
		return err
	})
	return errors.Join(floorErr, err, s.eachRegion(func(_ *Table, r *tsdb.Region) error {
		if !shrunk[r] {
			return nil
		}
		return r.Prune()
	}))
}

// walShare is the part of the size limit that is left to the WAL.
const walShare = 10

// raiseSizeFloor gives up the oldest days of all tables until the rest fit the
// size limit. All regions lose the same days, so no query sees only some of its
// series. Today is never given up.
func (s *Store) raiseSizeFloor() error {
	limit := s.opts.RetentionSize
	_, used := s.env.Runs.Usage()
	if limit == 0 || used <= limit-limit/walShare {
		return nil
	}
	files := map[run.ID]int64{}
	var runs []*run.Info
	err := s.eachRegion(func(_ *Table, r *tsdb.Region) error {
		c, release, err := r.Snapshot()
		if err != nil {
			return err
		}
		defer release()
		runs = append(runs, c.Runs...)
		for _, f := range c.Files() {
			files[f.ID] = f.Size
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Runs that only readers or a compaction still hold are about to go anyway.
	excess := -(limit - limit/walShare)
	for _, size := range files {
		excess += size
	}
	slices.SortFunc(runs, func(a, b *run.Info) int { return cmp.Compare(a.Range.Max, b.Range.Max) })
	floor, today := s.sizeFloor.Load(), rowkey.DayOf(s.clock.read().earliest)
	for _, info := range runs {
		_, last := info.Days()
		if excess <= 0 || last >= today {
			break
		}
		floor, excess = max(floor, (last+1).Start()), excess-files[info.ID]
		delete(files, info.ID)
	}
	if s.sizeFloor.Swap(floor) == floor {
		return nil
	}
	s.opts.Logger.Info("removing the oldest days to stay within the size limit", "before", formatTime(floor), "limit", limit)
	return s.updateCatalog(func(c *Catalog) { c.SizeFloor, c.SizeLimit = floor, limit })
}
