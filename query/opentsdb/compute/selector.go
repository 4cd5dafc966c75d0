package compute

import (
	"bytes"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
)

// A Selector chooses series and groups them.
type Selector struct {
	Matchers tsdb.Matchers
	// TagCount, if positive, leaves out series with another number of tags.
	TagCount int
	// Only, which can take the place of TagCount, leaves out all series but these, if there are any. It ascends.
	Only    []labelset.Set
	GroupBy []string
}

// admits applies what the index cannot.
func (s *Selector) admits(series labelset.Set) bool {
	if s.TagCount > 0 {
		tags := -1 // one label is the metric
		for range series.All() {
			tags++
		}
		return tags == s.TagCount
	}
	_, found := slices.BinarySearchFunc(s.Only, series, func(a, b labelset.Set) int { return bytes.Compare(a, b) })
	return found || len(s.Only) == 0
}

// Matches reports whether s chooses a series.
func (s *Selector) Matches(series labelset.Set) bool {
	ls := series.Labels()
	return s.admits(series) && !slices.ContainsFunc(s.Matchers, func(m *labels.Matcher) bool { return !m.Matches(ls.Get(m.Name)) })
}

// KeyOf returns the key of the result to which a series belongs. Keys sort by tags.
func (q *Query) KeyOf(series labelset.Set) string { return string(q.appendKey(nil, series)) }

func (q *Query) appendKey(dst []byte, series labelset.Set) []byte {
	if q.Aggregator != None && len(q.GroupBy) == 0 {
		return dst
	}
	for key, value := range series.All() {
		if q.Aggregator == None && string(key) != model.MetricNameLabel || slices.Contains(q.GroupBy, string(key)) {
			dst = append(append(append(append(dst, key...), KeyEnd...), value...), KeyEnd...)
		}
	}
	return dst
}

// KeyEnd ends each text in a key. It sorts before any letter, and is not UTF-8.
const KeyEnd = "\x00\xff"
