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
	from, to     uint32 // in tileSorter.labels: job, instance, and those with no fixed name
	le, quantile pairID
}

// A tileLabel is a label, or the lack of one, with its text at hand.
type tileLabel struct {
	pair  pairID
	name  nameID
	value string
}

type tileSorter struct {
	index  *Index
	keys   []tileKey
	labels []tileLabel
	bounds [128]struct { // recently parsed
		pair  pairID
		value float64
	}
}

var tileSorters = sync.Pool{New: func() any { return new(tileSorter) }}

// SortForTiles sorts series of one metric so that similar ones are neighbours:
// by job, instance, other labels, and then numerically by le and quantile. It
// sets startsSet[i], which must exist, to whether ids[i] is the first or differs
// from ids[i-1] in more than le and quantile.
func (x *Index) SortForTiles(ids []uint32, startsSet []bool) {
	s := tileSorters.Get().(*tileSorter)
	s.index = x
	for _, id := range ids {
		s.add(id)
	}
	slices.SortFunc(s.keys, func(a, b tileKey) int {
		if order := s.compareSets(a, b); order != 0 {
			return order
		}
		if order := s.compareBounds(a.le, b.le); order != 0 {
			return order
		}
		return s.compareBounds(a.quantile, b.quantile)
	})
	for i, key := range s.keys {
		ids[i], startsSet[i] = key.id, i == 0 || s.compareSets(key, s.keys[i-1]) != 0
	}
	*s = tileSorter{keys: s.keys[:0], labels: s.labels[:0]}
	tileSorters.Put(s)
}

func (s *tileSorter) add(id uint32) {
	key := tileKey{id: id, from: uint32(len(s.labels))}
	s.labels = append(s.labels, tileLabel{name: jobName}, tileLabel{name: instanceName})
	r, _ := s.index.record(id)
	for p := range r.pairs {
		entry := s.index.pair(p)
		label := tileLabel{p, entry.name, view(s.index.text.bytes(entry.text)[entry.valueAt:])}
		switch entry.name {
		case metricName:
		case jobName:
			s.labels[key.from] = label
		case instanceName:
			s.labels[key.from+1] = label
		case leName:
			key.le = p
		case quantileName:
			key.quantile = p
		default:
			s.labels = append(s.labels, label)
		}
	}
	key.to = uint32(len(s.labels))
	s.keys = append(s.keys, key)
}

func (s *tileSorter) compareSets(first, second tileKey) int {
	a, b := s.labels[first.from:first.to], s.labels[second.from:second.to]
	for i := range min(len(a), len(b)) {
		switch {
		case a[i].pair == b[i].pair:
		case a[i].name == b[i].name:
			return strings.Compare(a[i].value, b[i].value)
		default:
			name, _ := s.index.label(s.index.pair(a[i].pair))
			other, _ := s.index.label(s.index.pair(b[i].pair))
			return strings.Compare(name, other)
		}
	}
	return cmp.Compare(len(a), len(b))
}

// compareBounds orders values as numbers, and those that are none before all others.
func (s *tileSorter) compareBounds(a, b pairID) int {
	if a == b {
		return 0
	}
	if order := cmp.Compare(s.bound(a), s.bound(b)); order != 0 {
		return order
	}
	return strings.Compare(s.index.value(a), s.index.value(b))
}

func (s *tileSorter) bound(p pairID) float64 {
	if p == 0 {
		return math.NaN()
	}
	recent := &s.bounds[p%pairID(len(s.bounds))]
	if recent.pair != p {
		recent.pair, recent.value = p, parseBound(s.index.value(p))
	}
	return recent.value
}

func parseBound(value string) float64 {
	bound, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return math.NaN()
	}
	return bound
}
