package delta

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A late delta is counted by rewriting the totals after it. These bound that
// work, and outlast the five minutes for which OpenTelemetry's senders retry.
const (
	MaxLateness    = 10 * time.Minute
	MaxLaterTotals = 256
)

var errTooLate = fmt.Errorf("is too late to count: it is over %v or %d samples behind the newest of its series", MaxLateness, MaxLaterTotals)

// An account is one series' part of a question.
type account struct {
	key    xxh3.Uint128
	set    labelset.Set
	points []point       // ascending in time
	newest sample.Sample // the last total
	cached bool          // newest came from the ledger
	total  *total        // its place there; guarded by the ledger's mutex
}

type point struct {
	sample.Sample
	series  int32
	refused bool
}

// An addition is the answering of one question.
type addition struct {
	share  regions.Share
	answer answer
	sums   arithmetic

	batch      regions.Batch
	batchBytes int
	batched    []*account // of each series of the batch

	// The memory of the accounts.
	byKey    map[xxh3.Uint128]*account
	accounts []account
	points   []point
}

var (
	seed      = rand.Uint64()
	additions = sync.Pool{New: func() any { return &addition{byKey: map[xxh3.Uint128]*account{}} }}
)

var adder = regions.NewCoprocessor("delta.add", func(ctx context.Context, s regions.Share, q *question, emit func(*answer) error) error {
	a := additions.Get().(*addition)
	defer a.recycle()
	a.share = s
	if err := a.run(ctx, a.accountsOf(q)); err != nil {
		return err
	}
	return emit(new(a.answer))
})

func (a *addition) recycle() {
	if max(cap(a.points), cap(a.batch.Samples.Times)) > 2*stepSeries {
		return
	}
	a.batch.Reset()
	clear(a.byKey)
	clear(a.accounts)
	clear(a.points)
	a.share, a.answer, a.batched, a.batchBytes = regions.Share{}, answer{}, a.batched[:0], 0
	additions.Put(a)
}

// accountsOf gathers by series the deltas that belong to the share.
func (a *addition) accountsOf(q *question) []*account {
	spans, accounts := a.share.Spans(), make([]*account, 0, len(q.Entries))
	a.accounts = slices.Grow(a.accounts[:0], len(q.Entries))[:len(q.Entries)]
	a.points = slices.Grow(a.points[:0], q.Deltas.Len())[:q.Deltas.Len()]
	for i, e := range q.Entries {
		if e.From == e.To || !slices.ContainsFunc(spans, func(span rowkey.Span) bool { return span.Contains(e.Salt) }) {
			continue
		}
		key := xxh3.Hash128Seed(e.Set, seed+a.share.Table().ID())
		c := a.byKey[key]
		if c == nil {
			c = &a.accounts[i]
			*c = account{key: key, set: e.Set, points: a.points[e.From:e.From:e.To], newest: noTotal()}
			accounts, a.byKey[key] = append(accounts, c), c
		}
		for j := e.From; j < e.To; j++ {
			c.points = append(c.points, point{Sample: q.Deltas.At(int(j)), series: e.Series})
		}
	}
	for _, c := range accounts {
		slices.SortStableFunc(c.points, func(a, b point) int { return cmp.Compare(a.Time, b.Time) })
	}
	return accounts
}

func (a *addition) run(ctx context.Context, accounts []*account) (err error) {
	claim, err := regions.Resident[ledger](a.share).claim(ctx, a.share, accounts)
	if err != nil {
		return err
	}
	stored := false
	defer func() { claim.release(stored) }()

	unknown := slices.DeleteFunc(slices.Clone(accounts), func(c *account) bool { return c.cached })
	err = a.read(ctx, unknown, tsdb.Request{Range: sample.AllTime(), Latest: true}, func(i int, s *tsdb.Series) {
		unknown[i].newest = owned(s.At(0))
	})
	if err != nil {
		return err
	}
	late := map[int64][]*account{} // by the time of their first point
	var h history
	now := time.Now().UnixMilli()
	for _, c := range accounts {
		switch first := a.firstInReach(c, now); {
		case first > c.newest.Time:
			h, err = a.post(ctx, c, append(h[:0], c.newest))
		case first != noTime:
			late[first] = append(late[first], c)
		}
		if err != nil {
			return err
		}
	}
	for from, group := range late {
		for part := range slices.Chunk(group, stepBytes/sampleBytes/MaxLaterTotals) {
			if err := a.postLate(ctx, part, from); err != nil {
				return err
			}
		}
	}
	if err := a.flush(ctx); err != nil {
		return err
	}
	stored = true
	a.count(accounts)
	return nil
}

// firstInReach refuses the points that are too old, and returns the time of the next, or noTime.
// A total from a sender whose clock is ahead does not make the present too old.
func (a *addition) firstInReach(c *account, now int64) int64 {
	for i := range c.points {
		p := &c.points[i]
		if p.Time+MaxLateness.Milliseconds() >= min(c.newest.Time, now) {
			return p.Time
		}
		a.refuse(c, p, errTooLate)
	}
	return noTime
}

// postLate reads the totals from a time on, and the one before, and posts to those.
func (a *addition) postLate(ctx context.Context, accounts []*account, from int64) error {
	histories := make([]history, len(accounts))
	for i := range histories {
		histories[i] = history{noTotal()}
	}
	err := a.read(ctx, accounts, tsdb.Request{Range: sample.Range{Min: math.MinInt64, Max: from - 1}, Latest: true}, func(i int, s *tsdb.Series) {
		histories[i][0] = owned(s.At(0))
	})
	if err != nil {
		return err
	}
	err = a.read(ctx, accounts, tsdb.Request{Range: sample.Range{Min: from, Max: math.MaxInt64}}, func(i int, s *tsdb.Series) {
		first := 0
		if s.Len() > MaxLaterTotals {
			first, histories[i] = s.Len()-MaxLaterTotals-1, nil
		}
		for j := first; j < s.Len(); j++ {
			histories[i] = append(histories[i], owned(s.At(j)))
		}
	})
	for i := 0; i < len(accounts) && err == nil; i++ {
		_, err = a.post(ctx, accounts[i], histories[i])
	}
	return err
}

func (a *addition) read(ctx context.Context, accounts []*account, req tsdb.Request, visit func(i int, s *tsdb.Series)) error {
	for _, c := range accounts {
		req.Sets = append(req.Sets, c.set)
	}
	return a.share.ReadSets(ctx, req, visit)
}

// post adds an account's points to its history, and queues the totals for writing.
func (a *addition) post(ctx context.Context, c *account, h history) (history, error) {
	for rest := c.points; len(rest) > 0; {
		// What one request holds for one millisecond is one delta.
		delta, n := rest[0].Sample, 1
		for ; n < len(rest) && rest[n].Time == delta.Time && a.sums.fits(delta, rest[n].Sample); n++ {
			delta = a.sums.add(delta, rest[n].Sample)
		}
		var err error
		if !rest[0].refused {
			h, err = h.post(delta, &a.sums)
		}
		for i := 0; i < n && err != nil; i++ {
			a.refuse(c, &rest[i], err)
		}
		rest = rest[n:]
	}
	c.newest = h[len(h)-1]
	a.batch.Add(sample.Samples, c.set, h[1:]...)
	a.batched = append(a.batched, c)
	if a.batchBytes += len(h) * (sampleBytes + len(c.newest.Blob)); a.batchBytes < stepBytes {
		return h, nil
	}
	return h, a.flush(ctx)
}

func (a *addition) flush(ctx context.Context) error {
	if len(a.batched) == 0 {
		return nil
	}
	refused := map[int]*account{}
	a.batch.OnRefused = func(series int) { refused[series] = a.batched[series] }
	written, err := a.share.Write(ctx, &a.batch)
	if err != nil {
		return err
	}
	a.batch.Reset()
	a.batched, a.batchBytes = a.batched[:0], 0
	return a.findRefused(ctx, slices.Collect(maps.Values(refused)), written.Cause)
}

// findRefused learns which points storage has refused: those whose time has no total.
func (a *addition) findRefused(ctx context.Context, accounts []*account, cause error) error {
	within, stored := sample.NoTime(), map[*point]bool{}
	for _, c := range accounts {
		c.newest = noTotal()
		within = within.Union(sample.Range{Min: c.points[0].Time, Max: c.points[len(c.points)-1].Time})
	}
	err := a.read(ctx, accounts, tsdb.Request{Range: within}, func(i int, s *tsdb.Series) {
		for j := range accounts[i].points {
			p := &accounts[i].points[j]
			_, stored[p] = slices.BinarySearch(s.Times, p.Time)
		}
	})
	for _, c := range accounts {
		for j := range c.points {
			if p := &c.points[j]; !stored[p] {
				p.refused, a.answer.Cause = true, cmp.Or(a.answer.Cause, cause.Error())
			}
		}
	}
	return err
}

func (a *addition) refuse(c *account, p *point, why error) {
	if p.refused = true; a.answer.Cause == "" {
		a.answer.Cause = fmt.Sprintf("a delta at %s %v; series %.300s", time.UnixMilli(p.Time).UTC().Format(time.RFC3339Nano), why, c.set)
	}
}

func (a *addition) count(accounts []*account) {
	for _, c := range accounts {
		for _, p := range c.points {
			switch {
			case p.refused:
				a.answer.Refused++
				a.answer.Series = append(a.answer.Series, p.series)
			case p.Kind.IsHistogram():
				a.answer.Histograms++
			default:
				a.answer.Samples++
			}
		}
	}
}

func owned(s sample.Sample) sample.Sample {
	s.Blob = slices.Clone(s.Blob)
	return s
}
