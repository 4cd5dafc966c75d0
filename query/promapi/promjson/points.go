package promjson

import (
	"math"
	"slices"

	"github.com/prometheus/prometheus/promql"
)

// A stamp is the text between two values of a series: `"],[1700000000.5,"`.
//
// The series of a result mostly have the same times, so the Encoder keeps the
// stamp that it last wrote at each position in a series, and formats a time only
// when it differs from that.
type stamp struct {
	time   int64
	length int // 0 until first use
	text   number
}

const (
	stampPrefix = `"],[`
	maxStamps   = 1 << 14 // above the most steps of a range query; a multiple of batchSize
	maxPoint    = 2 * len(number{})
	batchSize   = 128 // points written between two looks at the buffer
)

func (s *stamp) set(t int64) {
	var text [len(stampPrefix) + len(number{})]byte
	n := copy(text[:], stampPrefix)
	n += putTime((*number)(text[n:]), t)
	text[n], text[n+1] = ',', '"'
	s.time, s.length, s.text = t, n+2, number(text[:])
}

// floats adds an array of one or more points.
func (e *Encoder) floats(points []promql.FPoint) {
	if missing := min(len(points), maxStamps) - len(e.stamps); missing > 0 {
		e.stamps = append(e.stamps, make([]stamp, missing)...)
	}
	e.Raw("[[")
	e.Time(points[0].T)
	e.Raw(",")
	e.Float(points[0].F)
	e.buf = e.buf[:len(e.buf)-1] // each stamp closes the value before it
	for i, rest := 0, points[1:]; i < len(rest); i += batchSize {
		e.spill()
		e.buf = appendPoints(e.buf, rest[i:min(i+batchSize, len(rest))], e.stamps[i%maxStamps:])
	}
	e.Raw(`"]]`)
}

func appendPoints(dst []byte, points []promql.FPoint, stamps []stamp) []byte {
	n := len(dst)
	dst = slices.Grow(dst, len(points)*maxPoint)
	dst = dst[:cap(dst)]
	stamps = stamps[:len(points)]

	// A run of equal values is formatted twice: in place, and into text for the rest of the run.
	var text number
	previous, length := ^math.Float64bits(points[0].F), 0
	for i, p := range points {
		s := &stamps[i]
		if s.time != p.T || s.length == 0 {
			s.set(p.T)
		}
		*(*number)(dst[n:]) = s.text
		n += s.length

		if value := math.Float64bits(p.F); value != previous {
			previous, length = value, 0
			n += putFloat((*number)(dst[n:]), p.F)
			continue
		}
		if length == 0 {
			length = putFloat(&text, p.F)
		}
		*(*number)(dst[n:]) = text
		n += length
	}
	return dst[:n]
}
