package stepcache

import (
	"github.com/prometheus/prometheus/promql"

	"github.com/halitedb/halite/query/control"
)

// minPart is the fewest steps evaluated as a head or a tail. The engine takes a
// single step for an instant query, and then leaves out some warnings.
const minPart = 2

// A use is one query's pass through the cache.
type use struct {
	cache    *Cache
	query    Query
	key      key
	evaluate Evaluator
	account  *control.Query
	scratch  *scratch
}

// reuse answers from the entry. If that is of no help, it returns 0 steps and no error.
func (u *use) reuse() (_ Result, steps int, _ error) {
	version := u.query.Table.Version() // before the check for changes, so that a new entry misses none
	e, ok, err := u.load()
	if !ok {
		return Result{}, 0, err
	}
	from, to := u.reusable(&e)
	if from >= to {
		return Result{}, 0, nil
	}
	g := u.query.Grid
	r := Result{Notes: e.notes}
	if r.Matrix, u.scratch.decoded, err = e.matrix(g.slice(from, to), u.scratch.decoded); err != nil {
		return Result{}, 0, err
	}
	if to-from == g.Len() {
		return r, to - from, nil
	}

	head, err := u.evaluatePart(0, from)
	if err != nil {
		return Result{}, 0, err
	}
	tail, err := u.evaluatePart(to, g.Len())
	if err != nil || !tail.includes(head.Notes) || !tail.includes(e.notes) || u.readThinned() {
		return Result{}, 0, err
	}
	parts := []promql.Matrix{head.Matrix, r.Matrix, tail.Matrix}
	series := len(head.Matrix) + len(r.Matrix) + len(tail.Matrix)
	if err := u.account.Reserve(pointBytes*int64(countFloats(parts...)) + seriesBytes*int64(series)); err != nil {
		return Result{}, 0, err
	}
	r.Notes = tail.Notes
	r.Matrix, u.scratch.joined = join(parts, u.scratch.joined)
	u.store(version, e.reach, r)
	return r, to - from, nil
}

func (u *use) evaluatePart(from, to int) (Result, error) {
	if from == to {
		return Result{}, nil
	}
	return u.evaluate(u.query.slice(from, to))
}

func (u *use) load() (e entry, ok bool, err error) {
	ref, ok := u.cache.blobs.find(u.key)
	if !ok {
		return e, false, nil
	}
	// The entry's bytes, and twice as many once decoded. Without that much room, do without the entry.
	if !u.account.TryReserve(3 * int64(ref.size)) {
		return e, false, nil
	}
	if u.scratch.entry, ok = u.cache.blobs.read(u.scratch.entry, ref); !ok {
		return e, false, nil
	}
	e, err = parseEntry(u.scratch.entry, u.query.Step)
	return e, err == nil, err
}

// reusable returns the steps of the query, from up to to, that can be taken from e.
func (u *use) reusable(e *entry) (from, to int) {
	g, table := u.query.Grid, u.query.Table
	from = max(g.before(e.grid.Start, 0), g.before(max(e.soundFrom, table.Horizon()), e.reach.behind))
	to = min(g.before(e.grid.End+1, 0), g.before(table.OldestChangeSince(e.version), e.reach.ahead))
	if from > 0 {
		from = max(from, minPart)
	}
	// Unless the entry is the very answer, a tail has to confirm its notes.
	if to < g.Len() || !e.notes.isEmpty() && (from > 0 || e.grid != g.trimmed()) {
		to = min(to, g.Len()-minPart)
	}
	return from, to
}

// fill evaluates the whole query and stores the result. If an equal query is
// doing so already, as when many viewers open one dashboard, it waits for that.
func (u *use) fill() (_ Result, reused int, _ error) {
	reach, err := reachOf(u.cache.parser, u.query)
	if err != nil {
		u.account.AddPlan("step cache: not used, because " + err.Error())
		r, err := u.evaluate(u.query.Grid)
		return r, 0, err
	}
	f, landed := flight{u.key, u.query.Grid}, make(chan struct{})
	if other, flying := u.cache.flights.LoadOrStore(f, landed); flying {
		if err := u.account.Await(other.(chan struct{})); err != nil {
			return Result{}, 0, err
		}
		if r, reused, err := u.reuse(); reused > 0 || err != nil {
			return r, reused, err
		}
	} else {
		defer close(landed)
		defer u.cache.flights.Delete(f)
	}
	version := u.query.Table.Version()
	r, err := u.evaluate(u.query.Grid)
	if err == nil {
		u.store(version, reach, r)
	}
	return r, 0, err
}

// store keeps r, which reflects every change up to version.
func (u *use) store(version uint64, reach reach, r Result) {
	g := u.query.Grid
	e := entry{version: version, grid: g.trimmed(), soundFrom: u.query.Table.Horizon(), reach: reach, notes: r.Notes}
	if g.before(e.soundFrom, reach.behind) == g.Len() || u.readThinned() {
		return
	}
	size := encodedSize(r.Matrix)
	if size > int64(u.cache.blobs.size/entryShare) || !u.account.TryReserve(size) {
		return
	}
	defer u.account.Release(size)
	u.scratch.entry = appendEntry(u.scratch.entry[:0], e, r.Matrix)
	u.cache.blobs.set(u.key, u.scratch.entry)
}

// readThinned reports that the query has met downsampled data. That widens the
// lookback of all its steps, so they cannot be shared with another range.
func (u *use) readThinned() bool { return u.account.Report().Thinned > 0 }
