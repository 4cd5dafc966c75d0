package compute

import (
	"math"
	"slices"

	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

// pointsOf returns the numbers of a series.
func (w *worker) pointsOf(s *tsdb.Series) sample.Column {
	if len(s.Blobs) == 0 && (s.Rising || !slices.ContainsFunc(s.Values, math.IsNaN)) && len(s.Ints) == len(s.Kinds) {
		return sample.Column{Times: s.Times, Values: s.Values, Kinds: s.Kinds, Ints: s.Ints}
	}
	w.cleaned.Reset()
	for i := range s.Len() {
		if point := s.At(i); !point.Kind.HasBlob() && !math.IsNaN(point.Value) {
			point.Start = 0
			w.cleaned.Append(point)
		}
	}
	return w.cleaned
}

// transformSeries is transformNear for the points of s. Many series never change, and
// those with the same times and value have the same buckets.
func (w *worker) transformSeries(points *sample.Column, s *tsdb.Series) (sample.Column, error) {
	isUsual := points.Len() == s.Len()
	if !s.Constant || !isUsual || w.Downsampler == nil {
		return w.transformNear(points, isUsual)
	}
	if bits := math.Float64bits(s.Values[0]); !w.level.isKnown || w.level.bits != bits {
		result, err := w.transformNear(points, isUsual)
		if err != nil {
			return result, err
		}
		w.levelPoints.Reset()
		w.levelPoints.AppendColumn(&result)
		w.level.bits, w.level.isKnown = bits, true
	}
	return w.levelPoints, nil
}

// transformNear is transform, but may leave out what lies past the first point on
// either side of the range. For a short range, that is most of the window.
func (w *worker) transformNear(c *sample.Column, isUsual bool) (sample.Column, error) {
	if !w.isCut || !isUsual {
		w.cutFrom, w.cutTo = w.near(c.Times)
	}
	from, to := w.cutFrom, w.cutTo
	result, err := w.transform(c.Slice(from, to), isUsual)
	if n := result.Len(); err == nil && (from > 0 && (n == 0 || result.Times[0] > w.Range.Min) || to < c.Len() && (n == 0 || result.Times[n-1] < w.Range.Max)) {
		return w.transform(*c, false) // a rate has dropped such a point
	}
	return result, err
}

// near returns the points of the buckets that start in the range, of the two that
// come before those, and of the one after. Without downsampling, each point is a bucket.
func (w *worker) near(times []int64) (from, to int) {
	from, to = w.Range.Search(times)
	switch d := w.Downsampler; {
	case d == nil:
		return max(0, from-2), min(len(times), to+1)
	case d.isAll() || d.Fill != FillNone || !w.isShared:
		return 0, len(times)
	}
	edge := func(t, buckets int64) int {
		i, _ := slices.BinarySearch(times, w.buckets.start(w.buckets.indexOf(t)+buckets))
		return i
	}
	for n := 0; n < 2 && from > 0; n++ {
		from = edge(times[from-1], 0)
	}
	if to = edge(w.Range.Max, 1); to < len(times) {
		to = edge(times[to], 1)
	}
	return from, to
}

// transform downsamples and takes the rate. It is told whether any series with the
// same times from the scan would come with the same ones here.
func (w *worker) transform(c sample.Column, isUsual bool) (_ sample.Column, err error) {
	if w.Downsampler != nil {
		c, err = w.downsample(c, isUsual)
	}
	if w.Rate != nil && err == nil {
		c = w.Rate.apply(&w.rates, &c)
	}
	return c, err
}

func (w *worker) downsample(c sample.Column, isUsual bool) (sample.Column, error) {
	if !w.isShared {
		if origin := w.calendar.origin(c.Times[0]); origin.UnixMilli() != w.own.origin {
			w.own = w.calendar.from(origin, w.window)
			w.sincePause += fragment.WorkPerSeries * len(w.own.edges)
		}
	}
	if w.Downsampler.isAll() {
		c = c.Between(sample.Range{Min: w.Range.Min, Max: w.Range.Max - 1})
	}
	if !w.isCut || !isUsual {
		w.cut(&w.own, c.Times)
	}
	w.isCut, c = isUsual, w.reduce(c.Values)
	if w.Downsampler.Fill == FillNone {
		return c, nil
	}
	first := w.own.indexOf(w.window.Min)
	count := int(w.own.indexOf(w.window.Max) + 1 - first)
	if err := w.fit(count); err != nil {
		return c, err
	}
	return w.fill(c, &w.own, first, count, w.Downsampler.Fill), nil
}
