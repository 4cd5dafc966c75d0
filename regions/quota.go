package regions

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/halitedb/halite/tsdb"
)

const (
	// A series is active until the end of the hour in which activeFor has passed since its last sample.
	activeFor = 20 * time.Minute
	// recountAfter is how long a count of active series is used, with the new ones added.
	recountAfter = 10 * time.Second
)

// A quota is what a table has taken on this server. A write touches it once, and
// once more for each new series if the table limits those. Active series are
// counted from the regions now and then, so the figure outlasts restarts and moves.
type quota struct {
	counting sync.Mutex // held to count the active series; taken before mu

	mu           sync.Mutex
	active       int64
	countedAt    time.Time
	countedSalts int

	created, samples   meter
	refused, throttled int64

	newSeries, newSamples leakyBucket
	// Requests are turned away until pausedUntil, while the limit is still pausedBy.
	pausedUntil time.Time
	pausedBy    int64

	suspects suspects
}

// A leakyBucket holds what has been taken lately. It is full at a minute's allowance.
type leakyBucket struct {
	level, size float64
	at          time.Time
}

func (b *leakyBucket) leak(now time.Time, perMinute float64) {
	if perMinute < b.size { // what a higher limit has allowed is not owed under a lower one
		b.level *= perMinute / b.size
	}
	b.size = perMinute
	if math.IsInf(perMinute, 1) {
		b.level = 0
	} else if now.After(b.at) {
		b.level = max(0, b.level-perMinute*now.Sub(b.at).Minutes())
	}
	b.at = now
}

// A meter counts events, in all and in the last minute.
type meter struct {
	total   int64
	seconds [60]int64
	latest  int64 // the second that was last added to
}

func (m *meter) add(now time.Time, n int64) {
	const slots = int64(len(m.seconds))
	slot := func(second int64) *int64 { return &m.seconds[(second%slots+slots)%slots] }
	for second := max(m.latest, now.Unix()-slots) + 1; second <= now.Unix(); second++ {
		*slot(second) = 0
	}
	m.latest = now.Unix()
	*slot(m.latest) += n
	m.total += n
}

func (m *meter) lastMinute(now time.Time) (sum int64) {
	m.add(now, 0)
	for _, n := range m.seconds {
		sum += n
	}
	return sum
}

// An intake is what one write has put in this server's regions.
type intake struct {
	created, samples, refused int64
}

func (in *intake) add(w *tsdb.Write) {
	in.created += int64(w.Created)
	in.samples += w.Cells
	for _, e := range w.Rejected {
		in.refused += int64(e.To - e.From)
	}
}

// charge adds a write to the quota. It returns how long the table's senders should now pause.
// The caller holds layoutMu.
func (t *Table) charge(in intake, gated bool) (pause time.Duration) {
	q, now, limit := &t.quota, t.Now(), t.Limits().SamplesPerSecond
	q.mu.Lock()
	defer q.mu.Unlock()
	q.created.add(now, in.created)
	q.samples.add(now, in.samples)
	if q.refused += in.refused; !gated {
		q.active += in.created
	}
	if limit == 0 || in.samples == 0 {
		return 0
	}
	perMinute := 60 * portion(limit, t.layout.salts)
	q.newSamples.leak(now, perMinute)
	q.newSamples.level += float64(in.samples)
	const longest = 24 * 60
	if minutes := min(q.newSamples.level/perMinute-1, longest); minutes > 0 {
		pause = time.Duration(minutes * float64(time.Minute))
		q.pauseLocked(limit, now.Add(pause))
	}
	return pause
}

// pause passes on what another server's charge has returned.
func (t *Table) pause(d time.Duration) {
	t.quota.mu.Lock()
	defer t.quota.mu.Unlock()
	t.quota.pauseLocked(t.Limits().SamplesPerSecond, t.Now().Add(d))
}

func (q *quota) pauseLocked(limit int64, until time.Time) {
	if limit != q.pausedBy || until.After(q.pausedUntil) {
		q.pausedBy, q.pausedUntil = limit, until
	}
}

func (q *quota) turnsAway(limit int64, now time.Time) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	paused := limit == q.pausedBy && now.Before(q.pausedUntil)
	if paused {
		q.throttled++
	}
	return paused
}

// recount brings the count of active series up to date, if it is due.
func (t *Table) recount() {
	q, now := &t.quota, t.Now()
	t.layoutMu.RLock()
	l := t.layout
	t.layoutMu.RUnlock()
	state := func() (active int64, age time.Duration, sameSalts bool) {
		q.mu.Lock()
		defer q.mu.Unlock()
		return q.active, now.Sub(q.countedAt).Abs(), q.countedSalts == l.salts
	}
	switch _, age, sameSalts := state(); {
	case !sameSalts || age >= 2*recountAfter: // too stale to go on with, while another counts
		q.counting.Lock()
	case age < recountAfter || !q.counting.TryLock():
		return
	}
	defer q.counting.Unlock()
	before, age, sameSalts := state()
	if sameSalts && age < recountAfter {
		return
	}
	var counted int64
	err := t.store.do(context.Background(), func(ctx context.Context) error {
		return t.withRegions(func(regions []*tsdb.Region) (err error) {
			counted, err = countActive(ctx, regions, now.Add(-activeFor).UnixMilli(), t.policy())
			return err
		})
	})
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.countedAt, q.countedSalts = now, l.salts; err == nil {
		q.active += counted - before
	}
}

// countActive fails only with tsdb.ErrRetired. A region whose runs cannot be read is estimated.
func countActive(ctx context.Context, regions []*tsdb.Region, since int64, p *tsdb.Policy) (sum int64, _ error) {
	for _, r := range regions {
		n, err := r.CountActive(ctx, since, p)
		if errors.Is(err, tsdb.ErrRetired) {
			return 0, err
		} else if err != nil {
			n = r.Stats().ActiveSeries
		}
		sum += int64(n)
	}
	return sum, nil
}

// Consumption is what a table takes on one server.
type Consumption struct {
	ActiveSeries int64
	// In the last minute.
	RecentSeries, RecentSamples int64
	// Since the server started. Refused counts the samples of series that were not admitted.
	Series, Samples, Refused, ThrottledWrites int64
}

// Consumption returns what the table takes on this server.
func (t *Table) Consumption() Consumption {
	t.recount()
	q, now := &t.quota, t.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	return Consumption{
		ActiveSeries: q.active, RecentSeries: q.created.lastMinute(now), RecentSamples: q.samples.lastMinute(now),
		Series: q.created.total, Samples: q.samples.total, Refused: q.refused, ThrottledWrites: q.throttled,
	}
}
