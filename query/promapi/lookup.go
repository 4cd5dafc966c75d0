package promapi

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/promapi/promjson"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	// samplesPerSeries is about how many samples a scan reads in the time that a lookup spends on one series.
	samplesPerSeries = 16
	stringBytes      = 16 // of a string's header
)

// A lookup is a call to labels, label values or series. The index answers it.
type lookup struct {
	*call
	limit     int
	selectors int
	found     []tsdb.SeriesSet // one for each region
}

// startLookup reads the parameters, waits for the lookup's turn and selects its series.
func startLookup(c *call, kind string) (lookup, error) {
	p := &c.params
	l := lookup{call: c, limit: p.limit()}
	start, end := p.optionalTime("start", earliest), p.optionalTime("end", latest)
	text := strings.Join(p.form["match[]"], " or ")
	if p.check("match[]", checkLength(len(text))); p.err != nil {
		return l, p.err
	}
	if err := c.start(control.Request{Kind: kind, Text: text, Start: start, End: end}, p.form["match[]"]...); err != nil {
		return l, err
	}
	selectors, err := parseSelectors(c.api.parser, p.form["match[]"])
	if err != nil && kind == "series" { // the only one for which Prometheus names the parameter
		return l, invalidParam("match[]", err)
	} else if err != nil {
		return l, badData.wrap(err)
	}
	l.selectors = len(selectors)
	if l.found, err = c.table.Present(c.ctx, selectors, sample.Range{Min: start.UnixMilli(), Max: end.UnixMilli()}); err != nil {
		return l, promql.ErrStorage{Err: err}
	}
	var bytes uint64
	for _, set := range l.found {
		bytes += set.IDs.GetSizeInBytes()
	}
	if err := c.query.Reserve(int64(bytes)); err != nil {
		return l, err
	}
	return l, c.query.Expect(samplesPerSeries * int64(l.count()))
}

// ParseSelectors reads the values of match[]. It refuses a selector that would match every series.
func ParseSelectors(match []string) ([][]*labels.Matcher, error) {
	return parseSelectors(parser.NewParser(parser.Options{}), match)
}

func parseSelectors(p parser.Parser, match []string) ([][]*labels.Matcher, error) {
	selectors, err := p.ParseMetricSelectors(match)
	for _, matchers := range selectors {
		if !slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return m != nil && !m.Matches("") }) {
			return nil, errors.New("match[] must contain at least one non-empty matcher")
		}
	}
	return selectors, err
}

// count returns the number of series found.
func (l *lookup) count() (n int) {
	for _, set := range l.found {
		n += int(set.IDs.GetCardinality())
	}
	return n
}

func labelNames(c *call) (reply, error) {
	l, err := startLookup(c, "labels")
	if err != nil {
		return reply{}, err
	}
	return l.union(func(set tsdb.SeriesSet) []string { return set.Index.LabelNames(set.IDs) })
}

func labelValues(c *call) (reply, error) {
	name := c.request.PathValue("name")
	if strings.HasPrefix(name, "U__") {
		name = model.UnescapeName(name, model.ValueEncodingEscaping)
	}
	if !model.UTF8Validation.IsValidLabelName(name) {
		return reply{}, badData.wrap(fmt.Errorf("invalid label name: %q", name))
	}
	l, err := startLookup(c, "label_values")
	if err != nil {
		return reply{}, err
	}
	wanted := 0
	if l.limit > 0 {
		wanted = l.limit + 1 // to notice a cut
	}
	return l.union(func(set tsdb.SeriesSet) []string { return set.Index.LabelValues(name, set.IDs, wanted) })
}

// union answers with the union of the regions' sorted lists.
func (l *lookup) union(listOf func(tsdb.SeriesSet) []string) (reply, error) {
	var all []string
	for _, set := range l.found {
		if err := l.ctx.Err(); err != nil {
			return reply{}, err
		}
		list := listOf(set)
		bytes := 2 * stringBytes * len(list) // here, and in the union
		for _, s := range list {
			bytes += len(s)
		}
		if err := l.query.Reserve(int64(bytes)); err != nil {
			return reply{}, err
		}
		all = mergeSorted(all, list)
	}
	var r reply
	all = truncate(&r, all, l.limit)
	r.data = func(e *promjson.Encoder) { e.Strings(all) }
	return r, nil
}

// mergeSorted returns the union of two ascending lists.
func mergeSorted(a, b []string) []string {
	merged := make([]string, 0, max(len(a), len(b)))
	for len(a) > 0 && len(b) > 0 {
		order := strings.Compare(a[0], b[0])
		next := b[0]
		if order <= 0 {
			next, a = a[0], a[1:]
		}
		if order >= 0 {
			b = b[1:]
		}
		merged = append(merged, next)
	}
	return append(append(merged, a...), b...)
}

func series(c *call) (reply, error) {
	if len(c.params.form["match[]"]) == 0 {
		return reply{}, badData.wrap(errors.New("no match[] parameter provided"))
	}
	l, err := startLookup(c, "series")
	if err != nil {
		return reply{}, err
	}
	r := reply{data: l.encodeSeries}
	if l.limit > 0 && l.count() > l.limit {
		r.warn(truncatedWarning)
	}
	if l.selectors > 1 { // as in Prometheus, only a union is sorted
		r.data, err = l.sortedSeries()
	}
	return r, err
}

// each yields the series up to the limit, and numbers them.
func (l *lookup) each(yield func(n int, set tsdb.SeriesSet, id uint32) bool) {
	n, more := 0, true
	for i := 0; i < len(l.found) && more; i++ {
		l.found[i].IDs.Iterate(func(id uint32) bool {
			more = yield(n, l.found[i], id) && n+1 != l.limit
			n++
			return more
		})
	}
}

// encodeSeries writes straight from the index, so any number of series takes no memory.
func (l *lookup) encodeSeries(e *promjson.Encoder) {
	var buf labelset.Set
	e.Raw("[")
	l.each(func(n int, set tsdb.SeriesSet, id uint32) bool {
		more := e.Element(n)
		buf = set.Index.AppendSet(buf[:0], id)
		e.LabelSet(buf)
		return more
	})
	e.Raw("]")
}

func (l *lookup) sortedSeries() (_ func(*promjson.Encoder), err error) {
	var list []labels.Labels
	l.each(func(_ int, set tsdb.SeriesSet, id uint32) bool {
		ls := set.Index.Labels(id)
		list = append(list, ls)
		if err = l.ctx.Err(); err == nil {
			err = l.query.Reserve(2*stringBytes + int64(ls.ByteSize()))
		}
		return err == nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(list, labels.Compare)
	return func(e *promjson.Encoder) {
		e.Raw("[")
		for i := 0; i < len(list) && e.Element(i); i++ {
			e.Labels(list[i])
		}
		e.Raw("]")
	}, nil
}
