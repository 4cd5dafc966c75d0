package sample

import "slices"

// A write is the time of a sample and its position in a history.
type write struct {
	time int64
	at   int
}

// A sorter orders writes by time, and those of one time as they were written.
//
// Late samples are seldom shuffled: they are a resend, a second sender, or a
// backfill that goes from new to old. So it merges the stretches that already
// ascend or descend, and takes a single pass if there are only one or two.
type sorter struct {
	writes, spare []write
	ends          []int // of each ascending stretch of writes
}

// sort returns the writes of a history, valid until the next call.
func (s *sorter) sort(times []int64) []write {
	n := len(times)
	s.writes, s.ends = slices.Grow(s.writes[:0], n)[:n], s.ends[:0]
	for from := 0; from < n; {
		from = s.addStretch(times, from)
		s.ends = append(s.ends, from)
	}
	for len(s.ends) > 1 {
		s.spare = slices.Grow(s.spare[:0], n)[:n]
		from, merged := 0, s.ends[:0]
		for pair := range slices.Chunk(s.ends, 2) {
			seam, to := pair[0], pair[len(pair)-1]
			mergeWrites(s.spare[from:to], s.writes[from:seam], s.writes[seam:to])
			from, merged = to, append(merged, to)
		}
		s.writes, s.spare, s.ends = s.spare, s.writes, merged
	}
	return s.writes
}

// addStretch lists the stretch that starts at from, ascending, and returns its end.
func (s *sorter) addStretch(times []int64, from int) int {
	to := from + 1
	for to < len(times) && times[to] < times[to-1] { // strictly, or equal times would swap
		to++
	}
	for i := from; i < to; i++ {
		s.writes[from+to-1-i] = write{times[i], i}
	}
	for ; to < len(times) && times[to] >= s.writes[to-1].time; to++ {
		s.writes[to] = write{times[to], to}
	}
	return to
}

func mergeWrites(dst, earlier, later []write) {
	for len(earlier) > 0 && len(later) > 0 {
		if later[0].time < earlier[0].time {
			dst[0], later = later[0], later[1:]
		} else {
			dst[0], earlier = earlier[0], earlier[1:]
		}
		dst = dst[1:]
	}
	copy(dst[copy(dst, earlier):], later)
}
