package delta

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/halitedb/halite/tsdb/sample"
)

// A rate needs a sample on each side of a rise. So a delta that does not follow
// on from the total before it gets an anchor: that total again, at its start.
const (
	maxGapMillis       = 1000      // between a total and the start of the next delta
	maxUnmarkedMillis  = 60 * 1000 // between a total and a next delta that has no start
	maxAnchorAgeMillis = 30 * 60 * 1000
)

const noTime = math.MinInt64

// noTotal is what comes before a series' first sample. No delta fits it.
func noTotal() sample.Sample { return sample.Sample{Time: noTime, Value: math.NaN()} }

var errOtherDelta = errors.New("differs from one that was counted for the same millisecond: if several senders share these labels, give each its own service.instance.id")

// A history is the newest totals of a series, ascending in time. The first is
// only there to be added to, and does not change.
type history []sample.Sample

// post counts a delta, unless it has been counted.
func (h history) post(delta sample.Sample, sums *arithmetic) (history, error) {
	i, found := slices.BinarySearchFunc(h, delta.Time, func(s sample.Sample, t int64) int { return cmp.Compare(s.Time, t) })
	if i == 0 {
		return h, errTooLate
	}
	before := h[i-1]
	if !sums.fits(before, delta) {
		before = sums.zeroLike(delta)
	}
	switch {
	case !found:
		h = slices.Insert(h, i, at(delta.Time, before))
	case !sums.fits(h[i], delta):
		return h, errOtherDelta
	case sums.isStep(before, h[i], delta):
		return h, nil
	case !sums.isFlat(before, h[i]):
		return h, errOtherDelta
	}
	for j := i; j < len(h) && (j == i || sums.fits(h[j], delta)); j++ {
		h[j] = sums.add(h[j], delta)
	}
	start, gap := max(delta.Start, delta.Time-maxAnchorAgeMillis), int64(maxGapMillis)
	if delta.Start <= 0 || delta.Start >= delta.Time {
		start, gap = delta.Time-1, maxUnmarkedMillis
	}
	if h[i-1].Time < start-gap {
		h = slices.Insert(h, i, at(start, before))
	}
	return h, nil
}

func at(t int64, total sample.Sample) sample.Sample {
	if total.Kind.IsHistogram() {
		return sample.Sample{Time: t, Value: total.Value, Kind: total.Kind, Blob: total.Blob}
	}
	return sample.Sample{Time: t, Value: total.Value}
}
