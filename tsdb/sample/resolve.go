package sample

import (
	"cmp"
	"slices"
)

// A Resolver turns a history of writes into the samples that they leave. The
// zero value is ready for use, by one goroutine.
type Resolver struct {
	order   []int
	history Column
}

// Resolve sorts c, which holds samples in the order in which they were written,
// and keeps one for each time, by the conflict rule. If overwritten is not nil,
// it appends up to keep of the last values that each survivor replaced, oldest first.
func (r *Resolver) Resolve(c, overwritten *Column, keep int) {
	settled := settledPrefix(c.Times)
	if settled == c.Len() {
		return
	}
	tail := c.Slice(settled, c.Len())
	r.history.Reset()
	r.history.AppendColumn(&tail)
	*c = c.Slice(0, settled)

	times := r.history.Times
	r.order = r.order[:0]
	for i := range times {
		r.order = append(r.order, i)
	}
	slices.SortFunc(r.order, func(a, b int) int {
		if times[a] != times[b] {
			return cmp.Compare(times[a], times[b])
		}
		return a - b
	})
	for rest := r.order; len(rest) > 0; {
		// Move the writes that took effect to the front of those with this time.
		taken, next := 1, 1
		for ; next < len(rest) && times[rest[next]] == times[rest[0]]; next++ {
			if r.history.At(rest[next]).Replaces(r.history.At(rest[taken-1])) {
				rest[taken] = rest[next]
				taken++
			}
		}
		c.Append(r.history.At(rest[taken-1]))
		if overwritten != nil {
			for _, i := range rest[max(0, taken-1-keep) : taken-1] {
				overwritten.Append(r.history.At(i))
			}
		}
		rest = rest[next:]
	}
}

// settledPrefix returns how many leading times ascend and lie below all the others.
func settledPrefix(times []int64) int {
	for i := 1; i < len(times); i++ {
		if times[i] <= times[i-1] {
			n, _ := slices.BinarySearch(times[:i], slices.Min(times[i:]))
			return n
		}
	}
	return len(times)
}

// Retain keeps the samples of c for whose position keep returns true. It calls
// keep in order, before that position is overwritten.
func (c *Column) Retain(keep func(i int) bool) {
	kept := c.Slice(0, 0)
	for i := range c.Len() {
		if keep(i) {
			kept.Append(c.At(i))
		}
	}
	*c = kept
}
