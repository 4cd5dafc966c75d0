package compute

import (
	"slices"
	"time"

	"github.com/halitedb/halite/tsdb/sample"
)

// buckets number stretches of time that follow one another.
type buckets struct {
	origin int64
	width  int64   // if they are all as long
	edges  []int64 // otherwise
}

func (b *buckets) indexOf(t int64) int64 {
	if b.edges == nil {
		return floorDiv(t-b.origin, b.width)
	}
	next, _ := slices.BinarySearch(b.edges, t+1)
	return int64(next - 1)
}

func (b *buckets) start(index int64) int64 {
	if b.edges == nil {
		return b.origin + index*b.width
	}
	return b.edges[index]
}

// starting returns the first bucket that starts in a range, and how many do.
func (b *buckets) starting(within sample.Range) (first int64, count int) {
	if first = b.indexOf(within.Min); b.start(first) < within.Min {
		first++
	}
	return first, int(b.indexOf(within.Max) + 1 - first)
}

func (b *buckets) appendStarts(dst []int64, first int64, count int) []int64 {
	dst = slices.Grow(dst, count)
	for i := range int64(count) {
		dst = append(dst, b.start(first+i))
	}
	return dst
}

// A calendar makes buckets that follow the wall clock of a zone.
type calendar struct {
	Interval
	zone *time.Location
}

// isRegular reports that the buckets are the same whichever time they are counted from.
func (c calendar) isRegular() bool {
	inLargerUnit := map[string]int64{"ms": 1000, "s": 60, "m": 60, "h": 24, "n": 12}
	return c.Count == 1 || inLargerUnit[c.Unit] > 0 && inLargerUnit[c.Unit]%c.Count == 0
}

// origin returns where buckets are counted from, for a series that begins at the given time.
func (c calendar) origin(millis int64) time.Time {
	t, isRegular := time.UnixMilli(millis).In(c.zone), c.isRegular()
	y, month, d := t.Date()
	intoMinute := time.Duration(t.Second())*time.Second + time.Duration(t.Nanosecond())
	switch unit := c.Unit; {
	case unit == "ms", unit == "s" && isRegular:
		return t.Add(-intoMinute)
	case unit == "s", unit == "m" && isRegular:
		return t.Add(-intoMinute - time.Duration(t.Minute())*time.Minute)
	case unit == "m", unit == "h" && isRegular, unit == "d" && isRegular:
	case unit == "h":
		d = 1
	case unit == "w":
		d -= int(t.Weekday())
	default:
		month, d = time.January, 1
	}
	return c.wallClock(y, month, d, 0)
}

// wallClock returns the first instant at which the zone's clocks show an hour, or have skipped it.
func (c calendar) wallClock(y int, month time.Month, d, h int) time.Time {
	t := time.Date(y, month, d, h, 0, 0, 0, c.zone)
	if _, offset := t.Zone(); t.Unix()+int64(offset) < time.Date(y, month, d, h, 0, 0, 0, time.UTC).Unix() {
		_, t = t.ZoneBounds()
	}
	return t
}

// hasEdges reports that the buckets may differ in length.
func (c calendar) hasEdges() bool { return unitMillis[c.Unit] >= hour && c.Millis() > hour }

// from returns buckets that are counted from an origin, and cover a range.
func (c calendar) from(origin time.Time, cover sample.Range) buckets {
	b := buckets{origin: origin.UnixMilli(), width: c.Millis()}
	if !c.hasEdges() {
		return b
	}
	y, month, d := origin.Date()
	edge := func(k int) int64 {
		switch n := k * int(c.Count); c.Unit {
		case "h":
			return c.wallClock(y, month, d, n).UnixMilli()
		case "n":
			return c.wallClock(y, month+time.Month(n), d, 0).UnixMilli()
		case "y":
			return c.wallClock(y+n, month, d, 0).UnixMilli()
		default:
			return c.wallClock(y, month, d+n*int(unitMillis[c.Unit]/day), 0).UnixMilli()
		}
	}
	k := 0
	for edge(k) > cover.Min {
		k--
	}
	for b.edges = []int64{edge(k)}; b.edges[len(b.edges)-1] <= cover.Max; k++ {
		if next := edge(k + 1); next > b.edges[len(b.edges)-1] { // a zone may skip a whole day
			b.edges = append(b.edges, next)
		}
	}
	return b
}
