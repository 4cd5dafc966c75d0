package sample

import (
	"math"
	"slices"
)

// A Range is the times from Min to Max, both included. It is empty if Min > Max.
type Range struct {
	Min int64 `json:"min"`
	Max int64 `json:"max"`
}

// AllTime returns the range that holds every time.
func AllTime() Range { return Range{math.MinInt64, math.MaxInt64} }

// NoTime returns the empty range that leaves any other unchanged in a Union.
func NoTime() Range { return Range{math.MaxInt64, math.MinInt64} }

// IsEmpty reports whether r holds no time.
func (r Range) IsEmpty() bool { return r.Min > r.Max }

// Contains reports whether t lies in r.
func (r Range) Contains(t int64) bool { return r.Min <= t && t <= r.Max }

// Covers reports whether all of o lies in r.
func (r Range) Covers(o Range) bool { return r.Min <= o.Min && o.Max <= r.Max }

// Overlaps reports whether r and o have a time in common.
func (r Range) Overlaps(o Range) bool { return !r.Intersect(o).IsEmpty() }

// Intersect returns the times that lie in both r and o.
func (r Range) Intersect(o Range) Range { return Range{max(r.Min, o.Min), min(r.Max, o.Max)} }

// Union returns the smallest range that covers both r and o.
func (r Range) Union(o Range) Range { return Range{min(r.Min, o.Min), max(r.Max, o.Max)} }

// Search returns i and j such that times[i:j] is the part of the ascending times that lies in r.
func (r Range) Search(times []int64) (i, j int) {
	j = len(times)
	if j > 0 && times[j-1] > r.Max {
		j, _ = slices.BinarySearch(times, r.Max+1)
	}
	if j > 0 && times[0] < r.Min {
		i, _ = slices.BinarySearch(times[:j], r.Min)
	}
	return i, j
}
