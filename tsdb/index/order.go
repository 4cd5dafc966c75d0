package index

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
)

// A Metric is some series that share a metric name, which is empty if they have none.
type Metric struct {
	Name string
	IDs  []uint32 // ascending
}

// ByMetric groups series by metric, in order of name. It leaves out unknown ids.
func (x *Index) ByMetric(ids *roaring.Bitmap) []Metric {
	var (
		metrics  []Metric
		places   = map[pairID]int{}
		previous pairID
		place    = -1
	)
	for id := range each(ids) {
		r, current := x.record(id)
		if !current {
			continue
		}
		if p := x.find(r, metricName); p != previous || place < 0 {
			var ok bool
			if place, ok = places[p]; !ok {
				place = len(metrics)
				places[p], metrics = place, append(metrics, Metric{Name: x.value(p)})
			}
			previous = p
		}
		metrics[place].IDs = append(metrics[place].IDs, id)
	}
	slices.SortFunc(metrics, func(a, b Metric) int { return strings.Compare(a.Name, b.Name) })
	return metrics
}

// A tileKey is a series as SortForTiles sees it.
type tileKey struct {
	id           uint32
	from, to     uint32 // in tileSorter.pairs: job, instance, and the labels with no fixed name
	le, quantile pairID
}

type tileSorter struct {
	keys  []tileKey
	pairs []pairID
}

var tileSorters = sync.Pool{New: func() any { return new(tileSorter) }}

// SortForTiles sorts series of one metric so that similar ones are neighbours:
// by job, instance, other labels, and then numerically by le and quantile. It
// sets startsSet[i], which must exist, to whether ids[i] is the first or differs
// from ids[i-1] in more than le and quantile.
func (x *Index) SortForTiles(ids []uint32, startsSet []bool) {
	s := tileSorters.Get().(*tileSorter)
	defer tileSorters.Put(s)
	s.keys, s.pairs = s.keys[:0], s.pairs[:0]
	for _, id := range ids {
		s.add(x, id)
	}
	slices.SortFunc(s.keys, func(a, b tileKey) int {
		if order := x.compareSets(s.set(a), s.set(b)); order != 0 {
			return order
		}
		return cmp.Or(x.compareBounds(a.le, b.le), x.compareBounds(a.quantile, b.quantile), cmp.Compare(a.id, b.id))
	})
	for i, key := range s.keys {
		ids[i], startsSet[i] = key.id, i == 0 || !slices.Equal(s.set(key), s.set(s.keys[i-1]))
	}
}

func (s *tileSorter) add(x *Index, id uint32) {
	key := tileKey{id: id, from: uint32(len(s.pairs))}
	s.pairs = append(s.pairs, 0, 0)
	r, _ := x.record(id)
	for p := range r.pairs {
		switch x.pair(p).name {
		case metricName:
		case jobName:
			s.pairs[key.from] = p
		case instanceName:
			s.pairs[key.from+1] = p
		case leName:
			key.le = p
		case quantileName:
			key.quantile = p
		default:
			s.pairs = append(s.pairs, p)
		}
	}
	key.to = uint32(len(s.pairs))
	s.keys = append(s.keys, key)
}

func (s *tileSorter) set(key tileKey) []pairID { return s.pairs[key.from:key.to] }

func (x *Index) compareSets(a, b []pairID) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
			continue
		case a[i] == 0 || b[i] == 0:
			return cmp.Compare(a[i], b[i])
		}
		first, second := x.pair(a[i]), x.pair(b[i])
		name, value := x.label(first)
		otherName, otherValue := x.label(second)
		if first.name != second.name {
			return strings.Compare(name, otherName)
		}
		return strings.Compare(value, otherValue)
	}
	return cmp.Compare(len(a), len(b))
}

// compareBounds orders values as numbers, and those that are none before all others.
func (x *Index) compareBounds(a, b pairID) int {
	if a == b {
		return 0
	}
	first, second := x.value(a), x.value(b)
	return cmp.Or(cmp.Compare(parseBound(first), parseBound(second)), strings.Compare(first, second))
}

func parseBound(value string) float64 {
	bound, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return math.NaN()
	}
	return bound
}
