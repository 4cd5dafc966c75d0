package stepcache

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/query/control"
)

// entryShare limits an entry to this fraction of the cache, so that one result cannot empty it.
const entryShare = 8

// A Table tells the cache what has changed. A *regions.Table is one.
type Table interface {
	ID() uint64
	Version() uint64
	OldestChangeSince(version uint64) int64
	Horizon() int64
}

// A Query is everything that decides the answer to a range query.
type Query struct {
	Table Table
	Text  string
	Grid
	Lookback time.Duration // the longest that evaluation may use
	Variant  string        // equal only if all other settings of the evaluation are
}

// key is equal for queries that can share steps. The hash is cryptographic
// because a collision would show one table's data to the readers of another.
func (q Query) key() key {
	b := make([]byte, 0, 512)
	for _, v := range [...]int64{int64(q.Table.ID()), q.Step, q.phase(), q.magnitude(), int64(q.Lookback), int64(len(q.Variant))} {
		b = binary.AppendVarint(b, v)
	}
	return sha256.Sum256(append(append(b, q.Variant...), q.Text...))
}

// An Evaluator answers the query on a part of its grid. The Result must stay
// valid for as long as the one that Range returns.
type Evaluator func(Grid) (Result, error)

// A Cache holds results of range queries. It is safe for concurrent use, and
// takes memory only as it fills.
type Cache struct {
	parser parser.Parser
	blobs  blobs
	// flights maps a flight to a channel that closes when it lands.
	flights sync.Map

	reusedSteps, evaluatedSteps prometheus.Counter
}

// A flight is an evaluation from nothing, which equal queries wait for.
type flight struct {
	key  key
	grid Grid
}

// New returns a cache of about size bytes, and no less than 32 MiB, for
// expressions in the dialect of p. The Registerer may be nil.
func New(size int64, p parser.Parser, reg prometheus.Registerer) *Cache {
	c := &Cache{parser: p, blobs: blobs{size: int(max(size, minSize) / minSize * minSize)}}
	steps := promauto.With(reg).NewCounterVec(prometheus.CounterOpts{
		Name: "halite_step_cache_steps_total", Help: "Steps of range queries that the step cache held (hit) or lacked (miss).",
	}, []string{"result"})
	c.reusedSteps, c.evaluatedSteps = steps.WithLabelValues("hit"), steps.WithLabelValues("miss")
	promauto.With(reg).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "halite_step_cache_bytes", Help: "Memory that the step cache has taken.",
	}, c.blobs.bytesInUse)
	return c
}

// Close empties the cache.
func (c *Cache) Close() { c.blobs.reset() }

// Range answers q as evaluate would on the whole grid, and says how many steps
// came from the cache. The caller releases the Result, even after an error.
func (c *Cache) Range(ctx context.Context, q Query, evaluate Evaluator) (r Result, reused int, err error) {
	if q.Start < -farTime || q.End > farTime || q.Len() < minPart {
		r, err = evaluate(q.Grid)
		return r, 0, err
	}
	u := use{cache: c, query: q, key: q.key(), evaluate: evaluate, account: control.FromContext(ctx), scratch: scratches.Get().(*scratch)}
	r, reused, err = u.reuse()
	if reused == 0 && err == nil {
		r, reused, err = u.fill()
	}
	r.scratch = u.scratch
	if err != nil {
		return r, 0, err
	}
	c.reusedSteps.Add(float64(reused))
	c.evaluatedSteps.Add(float64(q.Len() - reused))
	if u.account.Explaining() {
		u.account.AddPlan(fmt.Sprintf("step cache: reused %d of %d steps", reused, q.Len()))
	}
	return r, reused, nil
}
