package regions

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/halitedb/halite/regions/fair"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// MinQueryMemory is the lowest limit on the memory of a table's queries. Under it, none would run.
const MinQueryMemory = 1 << 20

// throttledDelay keeps a sender that ignores Retry-After from having its request decoded over and over.
const throttledDelay = 100 * time.Millisecond

// Limits bound what one table takes. Zero is no limit.
type Limits struct {
	// Each server enforces these for its share of the table's salts.
	ActiveSeries       int64 `json:"activeSeries,omitzero"`
	NewSeriesPerMinute int64 `json:"newSeriesPerMinute,omitzero"`
	SamplesPerSecond   int64 `json:"samplesPerSecond,omitzero"`

	// These hold on each server, for all of the table's queries together.
	QueryMemoryBytes int64 `json:"queryMemoryBytes,omitzero"`
	QueryConcurrency int64 `json:"queryConcurrency,omitzero"`
}

func (l Limits) check() error {
	switch {
	case min(l.ActiveSeries, l.NewSeriesPerMinute, l.SamplesPerSecond, l.QueryMemoryBytes, l.QueryConcurrency) < 0:
		return errorOf(ErrInvalid, "a limit cannot be negative; 0 removes it")
	case 0 < l.QueryMemoryBytes && l.QueryMemoryBytes < MinQueryMemory:
		return errorOf(ErrInvalid, "a query memory of %d bytes is under the minimum of %d MiB", l.QueryMemoryBytes, MinQueryMemory>>20)
	}
	return nil
}

// Limits returns the table's limits.
func (t *Table) Limits() Limits { return t.schema.Load().Limits }

// portion returns the part of a limit that goes with some salts. It is infinite if there is no limit.
func portion(limit int64, salts int) float64 {
	if limit == 0 {
		return math.Inf(1)
	}
	return float64(limit) * float64(salts) / float64(rowkey.AllSalts().Width())
}

// Throttled returns an ErrUnavailable while the table is over its samples per second.
// Ask once, before a request's first write: one that was refused halfway would
// spend the allowance again with each resend, and might never get through.
func (t *Table) Throttled(ctx context.Context) error {
	limit := t.Limits().SamplesPerSecond
	if limit == 0 || !t.quota.turnsAway(limit, t.Now()) {
		return nil
	}
	t.delayReply(ctx, throttledDelay)
	return errorOf(ErrUnavailable, "table %s is over its limit of %d samples a second", t.name, limit)
}

// holdBack delays the reply to a write for its new series. Those refused wait about ten times what
// they cost: no limit counts them, so a sender could else keep a core busy for nothing. All draw on
// the table's ration of CPU. Known series never wait, so that a sender does not fall behind.
func (t *Table) holdBack(ctx context.Context, created, refused int) {
	const (
		cost       = 2 * time.Microsecond
		perRefused = 10 * time.Microsecond
		mostEach   = 100 * time.Microsecond
	)
	series := created + refused
	rest := min(t.store.CPU().Spend(t.name, time.Duration(series)*cost), time.Duration(series)*mostEach)
	t.delayReply(ctx, max(rest, time.Duration(refused)*perRefused))
}

func (t *Table) delayReply(ctx context.Context, d time.Duration) {
	const longest = 250 * time.Millisecond
	if d == 0 || t.store.opts.Manual {
		return
	}
	select {
	case <-time.After(min(d, longest)):
	case <-ctx.Done():
	}
}

// A gate decides which new series of one write come in. Those that do not are
// refused for good: asking for a retry would stall the sender's known series too.
type gate struct {
	table     *Table
	limits    Limits
	salts     int
	indexFull error
	reason    error // of the first refusal
}

// newGate returns nil if every series is welcome. The caller holds layoutMu.
func (t *Table) newGate() *gate {
	limits, indexFull := t.Limits(), t.indexTrouble()
	if indexFull == nil && limits.ActiveSeries == 0 && limits.NewSeriesPerMinute == 0 {
		return nil
	}
	return &gate{table: t, limits: limits, salts: t.layout.salts, indexFull: indexFull}
}

// indexTrouble says why the memory budget has no room for new series of this table. The caller holds layoutMu.
func (t *Table) indexTrouble() error {
	s := t.store
	used := s.env.IndexBytes.Load()
	free := s.memory() - s.opts.Memory/minMemStoreShare - used
	if free < 0 {
		return fmt.Errorf("no room for new series: the index has its %d MiB of the memory budget; raise --memory, or delete series and compact",
			(used+free)>>20)
	}
	if fair.Allows(used, free) || len(*s.tables.Load()) == 1 {
		return nil
	}
	held := t.cache.size()
	for _, r := range t.layout.regions {
		held += r.Stats().IndexBytes
	}
	if fair.Allows(held, free) {
		return nil
	}
	return fmt.Errorf("no room for new series: the index of table %s has %d MiB of the memory budget, and the rest is kept for smaller tables; "+
		"raise --memory, or delete series and compact", t.name, held>>20)
}

// admit is tsdb.Write.Admit.
func (g *gate) admit(family sample.Family, set labelset.Set) bool {
	if family == sample.Notes && g.indexFull == nil && isOwn(set) {
		return true
	}
	q, now := &g.table.quota, g.table.Now()
	perMinute := math.Ceil(portion(g.limits.NewSeriesPerMinute, g.salts))
	q.mu.Lock()
	defer q.mu.Unlock()
	q.newSeries.leak(now, perMinute)
	isFull := float64(q.active) >= portion(g.limits.ActiveSeries, g.salts)
	if g.indexFull == nil && !isFull && q.newSeries.level+1 <= perMinute {
		q.active++
		q.newSeries.level++
		q.suspects.noteAdmitted(set)
		return true
	}
	q.suspects.noteRefused(set, now)
	switch {
	case g.reason != nil:
	case g.indexFull != nil:
		g.reason = g.indexFull
	case isFull:
		g.reason = fmt.Errorf("table %s is at its limit of %d active series, and takes no new ones", g.table.name, g.limits.ActiveSeries)
	default:
		g.reason = fmt.Errorf("table %s is at its limit of %d new series a minute", g.table.name, g.limits.NewSeriesPerMinute)
	}
	return false
}

// isOwn reports whether a series is named like those that hold Halite's own notes.
func isOwn(set labelset.Set) bool {
	name := string(set.Metric())
	return strings.HasPrefix(name, "__") && strings.HasSuffix(name, "__")
}

// refusal explains why a series was not admitted.
func (g *gate) refusal(series labelset.Set) error {
	q := &g.table.quota
	q.mu.Lock()
	defer q.mu.Unlock()
	return fmt.Errorf("%w; %s; series %.300s", g.reason, q.suspects.accuse(), series)
}
