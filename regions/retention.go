package regions

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	// dayGrace is how long after midnight a day still expects samples.
	dayGrace    = time.Hour
	mostRunDays = 32
)

// policy returns the table's settings as they stand now, for work that will follow them.
func (t *Table) policy() *tsdb.Policy {
	p := t.currentPolicy()
	t.raiseHorizon(p.Horizon())
	return p
}

func (t *Table) currentPolicy() *tsdb.Policy {
	p := new(tsdb.Policy)
	t.fillPolicy(p, t.store.clock.read().earliest)
	return p
}

// raiseHorizon returns the horizon that results.
func (t *Table) raiseHorizon(to int64) int64 {
	for {
		if seen := t.horizon.Load(); seen >= to || t.horizon.CompareAndSwap(seen, to) {
			return max(seen, to)
		}
	}
}

func (t *Table) fillPolicy(p *tsdb.Policy, now int64) {
	schema := t.schema.Load()
	ago := func(d model.Duration) int64 { return now - time.Duration(d).Milliseconds() }
	*p = tsdb.Policy{OpenDay: openDayAt(now), SizeFloor: t.store.sizeFloors.Load().of(t.id), Rules: p.Rules[:0], ThinBefore: math.MinInt64}
	for f := range sample.Family(sample.NumFamilies) {
		settings := schema.Family(f)
		family := tsdb.FamilyPolicy{
			Format:   run.Format{Compression: settings.Compression, Bloom: !settings.NoBloom, InMemory: settings.InMemory},
			Versions: settings.Versions,
			Oldest:   p.SizeFloor,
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
// It never falls: work may still be going on under a policy that has been relaxed.
func (t *Table) Horizon() int64 { return t.raiseHorizon(t.currentPolicy().Horizon()) }

// expire drops the runs that are past their retention or the size limit.
func (s *Store) expire() error {
	s.expiryMu.Lock()
	defer s.expiryMu.Unlock()
	floorErr := s.moveSizeFloor()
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
