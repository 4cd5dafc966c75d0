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
	// Only, if not empty, leaves out all series but these. It ascends.
	Only    []labelset.Set
	GroupBy []string
}

// admits applies what the index cannot.
func (s *Selector) admits(series labels.Labels) bool {
	if s.TagCount > 0 && series.Len() != s.TagCount+1 {
		return false
	}
	if len(s.Only) == 0 {
		return true
	}
	_, found := slices.BinarySearchFunc(s.Only, labelset.FromLabels(series), func(a, b labelset.Set) int { return bytes.Compare(a, b) })
	return found
}

// Matches reports whether s chooses a series.
func (s *Selector) Matches(series labels.Labels) bool {
	return s.admits(series) && !slices.ContainsFunc(s.Matchers, func(m *labels.Matcher) bool { return !m.Matches(series.Get(m.Name)) })
}

// KeyOf returns the key of the result to which a series belongs.
func (q *Query) KeyOf(series labels.Labels) string { return string(q.appendKey(nil, series)) }

func (q *Query) appendKey(dst []byte, series labels.Labels) []byte {
	if q.Aggregator == None || len(q.GroupBy) > 0 {
		series.Range(func(l labels.Label) {
			if q.Aggregator == None && l.Name != model.MetricNameLabel || slices.Contains(q.GroupBy, l.Name) {
				dst = appendKeyPart(appendKeyPart(dst, l.Name), l.Value)
			}
		})
	}
	return dst
}

// appendKeyPart ends a text with bytes that sort before any letter, and are not UTF-8.
func appendKeyPart(dst []byte, text string) []byte { return append(append(dst, text...), 0, 0xff) }
