package stepcache

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"

	"github.com/halitedb/halite/tsdb/field"
	"github.com/halitedb/halite/tsdb/sample"
)

var errDamaged = errors.New("damaged step cache entry")

// An entry is a result and what is needed to tell which of its steps still hold.
type entry struct {
	version   uint64
	grid      Grid
	soundFrom int64 // the table's horizon when the evaluation ended
	reach     reach
	notes     Notes
	series    []byte // encoded
}

// appendEntry encodes e with the series of m in place of e.series.
func appendEntry(dst []byte, e entry, m promql.Matrix) []byte {
	dst = binary.AppendUvarint(dst, e.version)
	for _, v := range [...]int64{e.grid.Start, e.grid.End, e.soundFrom, e.reach.behind, e.reach.ahead} {
		dst = binary.AppendUvarint(dst, uint64(v))
	}
	for _, list := range [...][]string{e.notes.Warnings, e.notes.Infos} {
		dst = binary.AppendUvarint(dst, uint64(len(list)))
		for _, note := range list {
			dst = field.AppendSized(dst, note)
		}
	}
	for i := range m {
		dst = binary.AppendUvarint(dst, uint64(m[i].Metric.Len()))
		m[i].Metric.Range(func(l labels.Label) { dst = field.AppendSized(field.AppendSized(dst, l.Name), l.Value) })
		dst = appendFloats(dst, e.grid, m[i].Floats)
		dst = appendHistograms(dst, e.grid, m[i].Histograms)
	}
	return dst
}

func appendFloats(dst []byte, g Grid, points []promql.FPoint) []byte {
	for len(points) > 0 {
		n := 1
		for n < len(points) && points[n].T == points[n-1].T+g.Step {
			n++
		}
		dst = binary.AppendUvarint(dst, uint64(n))
		dst = binary.AppendUvarint(dst, uint64((points[0].T-g.Start)/g.Step))
		for _, p := range points[:n] {
			dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(p.F))
		}
		points = points[n:]
	}
	return append(dst, 0)
}

func appendHistograms(dst []byte, g Grid, points []promql.HPoint) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(points)))
	var buf []byte
	for _, p := range points {
		var s sample.Sample
		s, buf = sample.OfFloatHistogram(buf[:0], p.T, 0, p.H)
		dst = binary.AppendUvarint(dst, uint64((p.T-g.Start)/g.Step))
		dst = field.AppendSized(binary.AppendUvarint(dst, math.Float64bits(s.Value)), s.Blob)
	}
	return dst
}

// parseEntry reads the entry of a query with the given step. It keeps pointing into data.
func parseEntry(data []byte, step int64) (e entry, err error) {
	r := reader{field.Reader{Rest: data}}
	e.version = r.Uvarint()
	e.grid.Step = step
	for _, v := range [...]*int64{&e.grid.Start, &e.grid.End, &e.soundFrom, &e.reach.behind, &e.reach.ahead} {
		*v = int64(r.Uvarint())
	}
	for _, list := range [...]*[]string{&e.notes.Warnings, &e.notes.Infos} {
		for range r.Count(1) {
			*list = append(*list, string(r.Sized()))
		}
	}
	e.series = r.Rest
	return e, r.err()
}

// matrix decodes the part of e that lies on want, with the floats in arena,
// which it overwrites and returns.
func (e *entry) matrix(want Grid, arena []promql.FPoint) (promql.Matrix, []promql.FPoint, error) {
	// No float takes less than 8 bytes, so the arena does not move once it is in use.
	arena = slices.Grow(arena[:0], len(e.series)/8)
	from := e.grid.before(want.Start, 0)
	to := from + want.Len()
	var m promql.Matrix
	var builder labels.ScratchBuilder
	r := reader{field.Reader{Rest: e.series}}
	for r.More() {
		builder.Reset()
		for range r.Count(2) {
			builder.Add(string(r.Sized()), string(r.Sized()))
		}
		first := len(arena)
		arena = r.floats(arena, e.grid, from, to)
		s := promql.Series{Floats: slices.Clip(arena[first:]), Histograms: r.histograms(e.grid, from, to)}
		if len(s.Floats)+len(s.Histograms) > 0 {
			s.Metric = builder.Labels()
			m = append(m, s)
		}
	}
	return m, arena, r.err()
}

type reader struct{ field.Reader }

func (r *reader) err() error {
	if r.Failed {
		return errDamaged
	}
	return nil
}

func (r *reader) step() int { return int(min(r.Uvarint(), math.MaxInt32)) }

// floats appends those at steps from up to to; dst has room.
func (r *reader) floats(dst []promql.FPoint, g Grid, from, to int) []promql.FPoint {
	for n := r.Count(8); n > 0; n = r.Count(8) {
		first := r.step()
		values := r.Bytes(8 * uint64(n))
		i, j := max(from, first), min(to, first+len(values)/8)
		if i >= j {
			continue
		}
		values = values[8*(i-first):]
		points := dst[len(dst) : len(dst)+j-i]
		for k, t := 0, g.time(i); k < len(points); k, t = k+1, t+g.Step {
			points[k] = promql.FPoint{T: t, F: math.Float64frombits(binary.LittleEndian.Uint64(values[8*k:]))}
		}
		dst = dst[:len(dst)+len(points)]
	}
	return dst
}

func (r *reader) histograms(g Grid, from, to int) (points []promql.HPoint) {
	for range r.Count(3) {
		step := r.step()
		s := sample.Sample{Kind: sample.FloatHistogram, Value: math.Float64frombits(r.Uvarint()), Blob: r.Sized()}
		if step < from || step >= to {
			continue
		}
		p := promql.HPoint{T: g.time(step), H: &histogram.FloatHistogram{}}
		if s.FloatHistogram(p.H) != nil {
			r.Fail()
			return nil
		}
		points = append(points, p)
	}
	return points
}
