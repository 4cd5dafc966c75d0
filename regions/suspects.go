package regions

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/prometheus/common/model"
	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/tsdb/labelset"
)

const (
	mostSuspects = 64  // of each kind
	mostShown    = 128 // bytes of a name
)

// suspects are a sample of a table's new series, from which to tell what is
// exploding. The table's largest metric would often be an innocent one.
type suspects struct {
	admitted []labelset.Set // the latest
	next     int

	refused  []labelset.Set // drawn evenly from the refusals since a time
	refusals int
	since    time.Time
}

func (s *suspects) noteAdmitted(set labelset.Set) {
	s.admitted, s.next = keepSketch(s.admitted, s.next, set), (s.next+1)%mostSuspects
}

func (s *suspects) noteRefused(set labelset.Set, now time.Time) {
	if now.Sub(s.since).Abs() > time.Minute {
		s.refused, s.refusals, s.since = s.refused[:0], 0, now
	}
	slot := s.refusals
	if s.refusals++; slot >= mostSuspects {
		slot = rand.N(s.refusals)
	}
	if slot < mostSuspects {
		s.refused = keepSketch(s.refused, slot, set)
	}
}

// keepSketch puts a small likeness of a series in a slot, which may be the next free one.
func keepSketch(sketches []labelset.Set, slot int, set labelset.Set) []labelset.Set {
	if slot == len(sketches) {
		sketches = append(sketches, nil)
	}
	sketch := sketches[slot][:0]
	var hash [8]byte
	for name, value := range set.All() {
		if string(name) != model.MetricNameLabel {
			value = binary.LittleEndian.AppendUint64(hash[:0], xxh3.Hash(value))
		}
		sketch = labelset.AppendLabel(sketch, name[:min(len(name), mostShown)], value[:min(len(value), mostShown)])
	}
	sketches[slot] = sketch
	return sketches
}

// accuse names the metric that most of the refused series have, and its label with the most values.
func (s *suspects) accuse() string {
	series := map[string]int{}
	var metric string
	for _, sketch := range s.refused {
		name := string(sketch.Metric())
		if series[name]++; series[name] > series[metric] {
			metric = name
		}
	}
	seen, values := map[[2]string]bool{}, map[string]int{}
	var label string
	for _, sketch := range slices.Concat(s.refused, s.admitted) {
		if string(sketch.Metric()) != metric {
			continue
		}
		for name, value := range sketch.All() {
			if pair := [2]string{string(name), string(value)}; !seen[pair] {
				seen[pair] = true
				if values[pair[0]]++; values[pair[0]] > values[label] {
					label = pair[0]
				}
			}
		}
	}
	switch {
	case len(series) > mostSuspects/2 && series[metric] <= len(s.refused)/8:
		return fmt.Sprintf("the new series are of many metrics, such as %q", metric)
	case values[label] > 1:
		return fmt.Sprintf("the metric with the most new series is %q, and its label with the most values is %q", metric, label)
	}
	return fmt.Sprintf("the metric with the most new series is %q", metric)
}
