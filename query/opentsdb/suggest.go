package opentsdb

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/opentsdb/notes"
	"github.com/halitedb/halite/query/promapi/promjson"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	defaultLimit = 25
	maxLimit     = 1 << 30
)

type suggestion struct {
	Prefix notes.Name
	Limit  int
}

// suggester answers with sorted lists, among which are the first names that series have.
var suggester = regions.NewCoprocessor("opentsdb.suggest", func(ctx context.Context, s regions.Share, q *suggestion, emit func([]string) error) error {
	sets, err := s.Present(ctx, nil, sample.AllTime())
	if err != nil {
		return err
	}
	for _, set := range sets {
		if err := control.FromContext(ctx).Expect(int64(set.IDs.GetCardinality())); err != nil {
			return err
		}
		if err := q.list(set, emit); err != nil {
			return err
		}
	}
	return nil
})

func (q *suggestion) list(set tsdb.SeriesSet, emit func([]string) error) error {
	keys := []string{model.MetricNameLabel}
	if q.Prefix.Kind != notes.Metric {
		keys = slices.DeleteFunc(set.Index.LabelNames(set.IDs), func(key string) bool { return key == model.MetricNameLabel })
	}
	if q.Prefix.Kind == notes.TagKey {
		return emit(slices.DeleteFunc(keys, func(key string) bool { return !strings.HasPrefix(key, q.Prefix.Text) }))
	}
	prefixed, err := labels.NewMatcher(labels.MatchRegexp, "", regexp.QuoteMeta(q.Prefix.Text)+".*")
	for i := 0; i < len(keys) && err == nil; i++ {
		ids := set.IDs
		if q.Prefix.Text != "" {
			prefixed.Name = keys[i]
			ids = set.Index.Select([]*labels.Matcher{prefixed})
			ids.And(set.IDs)
		}
		err = emit(set.Index.LabelValues(keys[i], ids, q.Limit))
	}
	return err
}

// suggest serves /api/suggest, from the names that have a series or a UID.
func suggest(c *call) (_ reply, err error) {
	r := struct {
		Type, Q text
		Max     integer
	}{Type: text(c.params.Get("type")), Q: text(c.params.Get("q"))}
	if c.hasBody() {
		err = c.decode(&r)
	} else {
		r.Max, err = c.number("max", 0)
	}
	kind := slices.Index(kindNames[:], string(r.Type))
	switch {
	case err != nil:
		return reply{}, err
	case kind < 0:
		return reply{}, badRequest("Invalid 'type' parameter: %.40q: it must be metrics, tagk or tagv", r.Type)
	case r.Max <= 0:
		r.Max = defaultLimit
	}
	q := suggestion{notes.Name{Kind: notes.Kind(kind), Text: strings.ToValidUTF8(string(r.Q), "\ufffd")}, int(min(r.Max, maxLimit))}
	if err := c.start("suggest", string(r.Type+" "+r.Q), sample.AllTime()); err != nil {
		return reply{}, err
	}
	names, err := notes.Suggest(c.ctx, c.table, q.Prefix, q.Limit)
	if err != nil {
		return reply{}, err
	}
	settle := func() {
		slices.Sort(names)
		names = slices.Compact(names)
		names = names[:min(len(names), q.Limit)]
	}
	err = suggester.Each(c.ctx, c.table, rowkey.AllSalts(), &q, func(list []string) error {
		bytes := 0
		for _, name := range list {
			bytes += 32 + 2*len(name)
		}
		if names = append(names, list...); len(names)/4 > q.Limit {
			settle()
		}
		if err := c.ctx.Err(); err != nil {
			return err
		}
		return c.account.Reserve(int64(bytes))
	})
	settle()
	return reply{stream: func(e *promjson.Encoder) { e.Strings(names) }}, err
}
