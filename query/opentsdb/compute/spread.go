package compute

import (
	"slices"

	"github.com/halitedb/halite/tsdb/sample"
)

// liveSpan returns the part of a grid that lies from a series' first time to its last.
func liveSpan(grid, times []int64) (from, to int) {
	if len(times) == 0 {
		return 0, 0
	}
	return sample.Range{Min: times[0], Max: times[len(times)-1]}.Search(grid)
}

// A spreader gives series a value at each time of a grid at which they are live.
type spreader[T number] struct {
	rule rule
	row  []T
}

// spread returns the values for the times from grid[first] on, which are valid
// until the next call. In isReal, if not nil, it marks the series' own times.
func (s *spreader[T]) spread(grid, times []int64, values []T, isReal []bool) (first int, row []T) {
	first, end := liveSpan(grid, times)
	if grid = grid[first:end]; len(grid) == 0 {
		return 0, nil
	}
	if isReal != nil {
		isReal = isReal[first:end]
	}
	at, found := slices.BinarySearch(times, grid[0])
	if found && len(times)-at >= len(grid) && slices.Equal(times[at:at+len(grid)], grid) {
		for i := range isReal {
			isReal[i] = true
		}
		return first, values[at : at+len(grid)]
	}

	s.row = slices.Grow(s.row[:0], len(grid))
	row = s.row[:len(grid)]
	for i := 0; i < len(grid); at++ {
		gap := i
		for gap < len(grid) && grid[gap] < times[at] {
			gap++
		}
		if gap > i {
			s.bridge(row[i:gap], grid[i:gap], times[at-1:at+1], values[at-1:at+1])
		}
		if i = gap; i < len(grid) && grid[i] == times[at] {
			if row[i] = values[at]; isReal != nil {
				isReal[i] = true
			}
			i++
		}
	}
	return first, row
}

// bridge fills in the stand-ins between two points.
func (s *spreader[T]) bridge(row []T, grid, times []int64, values []T) {
	before, from := values[0], times[0]
	switch s.rule.standIn {
	case linear:
		if rise, run := values[1]-before, T(times[1]-from); rise != 0 {
			for i, t := range grid {
				row[i] = before + T(t-from)*rise/run
			}
			return
		}
	case neutral:
		before = neutralOf[T](s.rule.op)
	}
	for i := range row {
		row[i] = before
	}
}

// union returns the times within a range at which any of one or more series has
// a point; with seconds, only the last of each second. It may share their memory.
func union(series []member, within sample.Range, seconds bool) []int64 {
	if len(series) == 1 {
		from, to := within.Search(series[0].Times)
		return series[0].Times[from:to]
	}
	a, b := union(series[:len(series)/2], within, seconds), union(series[len(series)/2:], within, seconds)
	if len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || slices.Equal(a, b)) {
		return a
	}
	merged := make([]int64, 0, len(a)+len(b))
	for len(a) > 0 || len(b) > 0 {
		if len(a) == 0 || len(b) > 0 && b[0] < a[0] {
			a, b = b, a
		}
		if n := len(merged) - 1; n >= 0 && (merged[n] == a[0] || seconds && merged[n]/1000 == a[0]/1000) {
			merged = merged[:n]
		}
		merged, a = append(merged, a[0]), a[1:]
	}
	return merged
}
