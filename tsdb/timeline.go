package tsdb

import "slices"

// A timeline joins the timestamps of a series' pieces. Neighbouring series
// mostly come from one target and have the same ones, so it checks each piece
// against what it holds from the series before, and copies only if that differs.
type timeline struct {
	times  []int64
	shared []sharedTimes // the origin of each piece of times

	length, pieces int // of the series being read
	same           bool
}

// sharedTimes identifies an immutable slice, and where in times it was put.
type sharedTimes struct {
	first    *int64 // nil if the slice may change
	from, to int
}

// reset forgets the series before.
func (t *timeline) reset() { t.times, t.shared = t.times[:0], t.shared[:0] }

func (t *timeline) begin() { t.length, t.pieces, t.same = 0, 0, true }

// add appends a piece that is not empty. It reports false, and then needs a
// reset, if the piece does not come after the others.
func (t *timeline) add(piece []int64, immutable bool) bool {
	if t.length > 0 && piece[0] <= t.times[t.length-1] {
		return false
	}
	origin := sharedTimes{from: t.length, to: t.length + len(piece)}
	if immutable {
		origin.first = &piece[0]
	}
	if t.pieces == len(t.shared) {
		t.shared = append(t.shared, sharedTimes{})
	}
	t.same = t.same && origin.to <= len(t.times) &&
		(immutable && t.shared[t.pieces] == origin || slices.Equal(t.times[origin.from:origin.to], piece))
	if !t.same {
		t.times = append(t.times[:t.length], piece...)
	}
	t.shared[t.pieces] = origin
	t.length, t.pieces = origin.to, t.pieces+1
	return true
}

// end returns the joined times, and whether they equal those of the series before.
func (t *timeline) end() (times []int64, same bool) {
	same = t.same && t.length == len(t.times)
	t.times, t.shared = t.times[:t.length], t.shared[:t.pieces]
	return t.times, same
}
