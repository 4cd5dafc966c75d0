package opentsdb

import (
	"context"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/opentsdb/notes"
	"github.com/halitedb/halite/query/opentsdb/protocol"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/index"
	"github.com/halitedb/halite/tsdb/sample"
)

// A doubt is a name of a call that the table may not know.
type doubt struct {
	notes.Name
	Key string // under which a tag value is likely to be
}

// appendDoubts adds a tag key and its alternative values. If a series was found
// by them, the key is known, and so is a value that had no alternative.
func appendDoubts(doubts []doubt, key string, values []string, wasFound bool) []doubt {
	if !wasFound && key != anything {
		doubts = append(doubts, doubt{Name: notes.Name{Kind: notes.TagKey, Text: key}})
	}
	for _, value := range values {
		if !wasFound || len(values) > 1 {
			doubts = append(doubts, doubt{notes.Name{Kind: notes.TagValue, Text: value}, key})
		}
	}
	return doubts
}

// prover answers with the positions of the names that some series has.
var prover = regions.NewCoprocessor("opentsdb.known", func(ctx context.Context, s regions.Share, doubts *[]doubt, emit func([]int) error) error {
	// Only the indexes are needed, and no label has an empty name.
	selections, err := s.Select(ctx, tsdb.Request{Matchers: tsdb.Matchers{has("")}, Range: sample.NoTime()})
	if err != nil {
		return err
	}
	indexes := make([]*index.Index, len(selections))
	for i, selection := range selections {
		indexes[i] = selection.Index()
		selection.Close()
	}
	exists := func(m *labels.Matcher) bool {
		return slices.ContainsFunc(indexes, func(x *index.Index) bool { return !x.Select([]*labels.Matcher{m}).IsEmpty() })
	}
	var keys []string
	isAnyValue := func(value string) bool {
		if keys == nil {
			for _, x := range indexes {
				keys = append(keys, x.LabelNames(x.All())...)
			}
			slices.Sort(keys)
			keys = slices.Compact(keys)
		}
		return slices.ContainsFunc(keys, func(key string) bool { return key != model.MetricNameLabel && exists(equals(key, value)) })
	}
	var proven []int
	for i, d := range *doubts {
		if err := ctx.Err(); err != nil {
			return err
		}
		switch {
		case d.Kind == notes.Metric && exists(equals(model.MetricNameLabel, d.Text)),
			d.Kind == notes.TagKey && exists(has(d.Text)),
			d.Kind == notes.TagValue && (exists(equals(d.Key, d.Text)) || isAnyValue(d.Text)):
			proven = append(proven, i)
		}
	}
	return emit(proven)
})

// requireKnown fails with a status for the first name that has neither a series nor a UID.
func (c *call) requireKnown(doubts []doubt, status int) error {
	if len(doubts) == 0 {
		return nil
	}
	isProven := make([]bool, len(doubts))
	err := prover.Each(c.ctx, c.table, rowkey.AllSalts(), &doubts, func(proven []int) error {
		for _, i := range proven {
			isProven[i] = true
		}
		return nil
	})
	var names []notes.Name
	for i, d := range doubts {
		if !isProven[i] {
			names = append(names, d.Name)
		}
	}
	if err != nil || len(names) == 0 {
		return err
	}
	uids, err := notes.Find(c.ctx, c.table, names)
	if i := slices.Index(uids, 0); i >= 0 {
		return protocol.Errorf(status, "No such name for '%s': '%.200s'", kindNames[names[i].Kind], names[i].Text)
	}
	return err
}

// kindNames are the kinds as errors and /api/suggest spell them.
var kindNames = [notes.NumKinds]string{"metrics", "tagk", "tagv"}
