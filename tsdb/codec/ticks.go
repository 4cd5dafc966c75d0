package codec

import (
	"math"
	"math/bits"
	"slices"
)

// A tick is the resolution of a measurement, with tickFraction bits after the point.
//
// Durations are exported to the nanosecond, but many clocks advance in larger
// steps that are no whole number of nanoseconds: 41.67 at 24 MHz, 69.84 for an
// HPET. A common divisor cannot find those, because each reading is rounded.
type tick uint64

const (
	tickFraction = 28
	// The encoder looks for ticks in this range. Finer ones save nothing.
	minTick, maxTick = 5, 1 << 20
)

// times returns the integer nearest to count ticks, and -1 if that is rounded up
// or else 0. A reading that differs mostly does so the other way.
func (t tick) times(count int64) (rounded, roundedUp int64) {
	high, low := bits.Mul64(uint64(count), uint64(t))
	roundedUp = int64(low<<(64-tickFraction)) >> 63
	return int64(high<<(64-tickFraction)|low>>tickFraction) - roundedUp, roundedUp
}

// split fills counts and errors so that join gives back values. It returns how
// many errors are not zero, and how many are larger than rounding explains.
func (t tick) split(counts, errors, values []int64) (inexact, outliers int) {
	perUnit := (1 << tickFraction) / float64(t)
	for i, v := range values {
		counts[i] = nearest(float64(v)*perUnit, 0)
		rounded, up := t.times(counts[i])
		e := ((v - rounded) ^ up) - up
		errors[i] = e
		inexact += int(min(uint64(e), 1))
		if magnitude(e) > 1 {
			outliers++
		}
	}
	return inexact, outliers
}

// join replaces counts by their values.
func (t tick) join(counts, errors []int64) {
	errors = errors[:len(counts)]
	for i, count := range counts {
		rounded, up := t.times(count)
		counts[i] = rounded + ((errors[i] ^ up) - up)
	}
}

// findTick looks for a step of which all values are rounded multiples. The
// smallest gaps between them give a first guess, which ever longer distances refine.
func (e *Encoder) findTick(values []int64) (t tick, ok bool) {
	const probes, fewestGaps = 512, 32
	sorted := append(e.probes[:0], values[:min(len(values), probes)]...)
	slices.Sort(sorted)
	gaps, smallest := e.gapList[:0], [3]int64{math.MaxInt64, math.MaxInt64, math.MaxInt64}
	for i := 1; i < len(sorted); i++ {
		// Gaps of 1 and 2 lie between roundings of the same multiple.
		if gap := sorted[i] - sorted[i-1]; gap > 2 {
			gaps = append(gaps, gap)
			smallest = [3]int64{min(smallest[0], gap), min(smallest[1], max(smallest[0], gap)), min(smallest[2], max(smallest[1], gap))}
		}
	}
	e.probes, e.gapList = sorted, gaps
	guess := smallest[2] // the other two may be strays
	if len(gaps) < fewestGaps || sorted[0] < 0 || guess < minTick || guess > maxTick {
		return 0, false
	}
	fit := tickFit{step: float64(guess)}
	fit.refine(gaps, 0)
	fit.refine(sorted[len(sorted)/4:], sorted[len(sorted)/4])
	if fit.refine(sorted, 0) < len(sorted)*3/4 {
		return 0, false
	}
	return tick(fit.step * (1 << tickFraction)), true
}

// A tickFit is a least-squares estimate of a step, from distances that are multiples of it.
type tickFit struct {
	step              float64
	products, squares float64
}

// refine adds the points whose distance from origin agrees with the step so far, and returns their number.
func (f *tickFit) refine(points []int64, origin int64) (agreed int) {
	for _, v := range points {
		distance := float64(v - origin)
		count := math.RoundToEven(distance / f.step)
		// The step's own uncertainty grows with the count.
		doubt := count / math.Sqrt(f.squares+1)
		if count == 0 || doubt > min(f.step/4, 4) || math.Abs(distance-count*f.step) > 1.5+doubt {
			continue
		}
		f.products += distance * count
		f.squares += count * count
		f.step = f.products / f.squares
		agreed++
	}
	return agreed
}
