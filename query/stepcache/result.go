package stepcache

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
)

// Notes are the warnings and infos of an evaluation, as users see them, sorted.
type Notes struct {
	Warnings, Infos []string
}

func (n Notes) isEmpty() bool { return len(n.Warnings)+len(n.Infos) == 0 }

func (n Notes) includes(o Notes) bool {
	return includes(n.Warnings, o.Warnings) && includes(n.Infos, o.Infos)
}

func includes(sorted, list []string) bool {
	return !slices.ContainsFunc(list, func(s string) bool {
		_, found := slices.BinarySearch(sorted, s)
		return !found
	})
}

// A Result is the answer to a range query.
type Result struct {
	Matrix promql.Matrix // sorted by labels
	Notes

	scratch *scratch
}

// Release ends the use of r.Matrix.
func (r Result) Release() {
	if r.scratch != nil {
		scratches.Put(r.scratch)
	}
}

// scratch is the memory that one use of the cache needs.
type scratch struct {
	entry           []byte
	decoded, joined []promql.FPoint
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

const (
	pointBytes  = int64(unsafe.Sizeof(promql.FPoint{}))
	seriesBytes = int64(unsafe.Sizeof(promql.Series{}))
)

func countFloats(matrices ...promql.Matrix) (n int) {
	for _, m := range matrices {
		for i := range m {
			n += len(m[i].Floats)
		}
	}
	return n
}

// encodedSize estimates the size of m in an entry.
func encodedSize(m promql.Matrix) int64 {
	size := 8 * int64(countFloats(m))
	for i := range m {
		size += int64(m[i].Metric.ByteSize()) + 8
		for _, p := range m[i].Histograms {
			size += int64(p.H.Size())
		}
	}
	return size
}

// join merges the results of consecutive parts of a grid, using up parts. The
// floats are copied into arena, which is overwritten and returned.
func join(parts []promql.Matrix, arena []promql.FPoint) (promql.Matrix, []promql.FPoint) {
	arena = slices.Grow(arena[:0], countFloats(parts...))
	var joined promql.Matrix
	for {
		var next *promql.Series
		for _, part := range parts {
			if len(part) > 0 && (next == nil || labels.Compare(part[0].Metric, next.Metric) < 0) {
				next = &part[0]
			}
		}
		if next == nil {
			return joined, arena
		}
		s, first := promql.Series{Metric: next.Metric}, len(arena)
		for i, part := range parts {
			if len(part) > 0 && labels.Equal(part[0].Metric, s.Metric) {
				arena = append(arena, part[0].Floats...)
				s.Histograms = append(s.Histograms, part[0].Histograms...)
				parts[i] = part[1:]
			}
		}
		s.Floats = slices.Clip(arena[first:])
		joined = append(joined, s)
	}
}
