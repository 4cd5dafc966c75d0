package kernel

import (
	"slices"

	"github.com/halitedb/halite/tsdb/spare"
)

// A Budget limits the memory of a query. It must be safe for concurrent use.
type Budget interface {
	Reserve(bytes int64) error
	Release(bytes int64)
}

const (
	chunkFloats  = 16 << 10
	reserveBytes = 32 << 10 // the least that is asked of the shared Budget at once
)

type chunk [chunkFloats]float64

var chunks spare.Pool[chunk]

// An Arena hands out memory that lives until Free, and counts it against a Budget.
type Arena struct {
	budget         Budget
	used, reserved int64
	chunks         []*chunk
	free           []float64
}

// NewArena returns an empty arena.
func NewArena(budget Budget) *Arena { return &Arena{budget: budget} }

// Sibling returns an empty arena on the same budget, for another goroutine.
func (a *Arena) Sibling() *Arena { return NewArena(a.budget) }

// Adopt makes a responsible for all that other holds, and empties other.
func (a *Arena) Adopt(other *Arena) {
	a.used, a.reserved = a.used+other.used, a.reserved+other.reserved
	a.chunks = append(a.chunks, other.chunks...)
	*other = Arena{budget: other.budget}
}

// Charge counts memory that the caller allocates itself.
func (a *Arena) Charge(bytes int) error {
	if short := a.used + int64(bytes) - a.reserved; short > 0 {
		more := max(short, reserveBytes)
		if err := a.budget.Reserve(more); err != nil {
			return err
		}
		a.reserved += more
	}
	a.used += int64(bytes)
	return nil
}

// Floats returns n floats with any content.
func (a *Arena) Floats(n int) ([]float64, error) {
	if err := a.Charge(8 * n); err != nil {
		return nil, err
	}
	if n > len(a.free) {
		if n > chunkFloats/4 {
			return make([]float64, n), nil
		}
		c := chunks.Get()
		a.chunks, a.free = append(a.chunks, c), c[:]
	}
	floats := a.free[:n:n]
	a.free = a.free[n:]
	return floats, nil
}

// Filled returns n copies of v.
func (a *Arena) Filled(n int, v float64) ([]float64, error) {
	floats, err := a.Floats(n)
	Fill(floats, v)
	return floats, err
}

// Keep returns a copy of a borrowed row.
func (a *Arena) Keep(r Row) (Row, error) {
	values, err := a.Floats(len(r.Values))
	if err != nil {
		return Row{}, err
	}
	copy(values, r.Values)
	r.Values, r.Histograms = values, slices.Clone(r.Histograms)
	return r, a.Charge(r.HistogramBytes())
}

// A Scratch counts a buffer that is reused, and so is as large as its largest use.
type Scratch struct{ bytes int }

// Fit charges the arena for any growth to this size.
func (s *Scratch) Fit(arena *Arena, bytes int) error {
	if bytes <= s.bytes {
		return nil
	}
	bytes, s.bytes = bytes-s.bytes, bytes
	return arena.Charge(bytes)
}

// Free ends the life of all that a has handed out.
func (a *Arena) Free() {
	for _, c := range a.chunks {
		chunks.Put(c)
	}
	a.budget.Release(a.reserved)
	*a = Arena{budget: a.budget}
}
