package sample

import "slices"

// A Resolver turns a history of writes into the samples that they leave. The
// zero value is ready for use, by one goroutine.
type Resolver struct {
	sorter  sorter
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

	rest := r.sorter.sort(r.history.Times)
	if r.history.IsPlain() && c.IsPlain() {
		rest = appendUntilConflict(c, rest, r.history.Values)
	}
	for len(rest) > 0 {
		// Move the writes that took effect to the front of those with this time.
		taken, next := 1, 1
		for ; next < len(rest) && rest[next].time == rest[0].time; next++ {
			if r.history.At(rest[next].at).Replaces(r.history.At(rest[taken-1].at)) {
				rest[taken] = rest[next]
				taken++
			}
		}
		c.Append(r.history.At(rest[taken-1].at))
		if overwritten != nil {
			for _, w := range rest[max(0, taken-1-keep) : taken-1] {
				overwritten.Append(r.history.At(w.at))
			}
		}
		rest = rest[next:]
	}
}

// appendUntilConflict appends floats to c up to the first time that was written twice.
func appendUntilConflict(c *Column, writes []write, values []float64) (rest []write) {
	times, sorted := c.Times, c.Values
	for i, w := range writes {
		if i+1 < len(writes) && writes[i+1].time == w.time {
			rest = writes[i:]
			break
		}
		times, sorted = append(times, w.time), append(sorted, values[w.at])
	}
	c.Times, c.Values = times, sorted
	return rest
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
	dropped := 0
	for dropped < c.Len() && keep(dropped) {
		dropped++
	}
	kept := c.Slice(0, dropped)
	for i := dropped + 1; i < c.Len(); i++ {
		if keep(i) {
			kept.Append(c.At(i))
		}
	}
	*c = kept
}
