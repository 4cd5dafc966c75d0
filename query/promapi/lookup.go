package promapi

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/failure"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/query/frame"
	"github.com/halitedb/halite/query/promapi/promjson"
	"github.com/halitedb/halite/tsdb/sample"
)

const stringBytes = 16 // of a string's header

// A lookup is a call to labels, label values or series. The index answers it.
type lookup struct {
	*call
	engine.Lookup
	limit int
}

// startLookup reads the parameters, and waits for the lookup's turn.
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
		return l, failure.Invalid.Wrap(err)
	}
	l.Selectors, l.Range = selectors, sample.Range{Min: start.UnixMilli(), Max: end.UnixMilli()}
	if l.limit > 0 {
		l.Limit = l.limit + 1 // to notice a cut
	}
	return l, nil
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

func labelNames(c *call) (reply, error) {
	l, err := startLookup(c, "labels")
	if err != nil {
		return reply{}, err
	}
	return l.list(l.LabelNames(c.ctx, c.table))
}

func labelValues(c *call) (reply, error) {
	name := c.request.PathValue("name")
	if strings.HasPrefix(name, "U__") {
		name = model.UnescapeName(name, model.ValueEncodingEscaping)
	}
	if !model.UTF8Validation.IsValidLabelName(name) {
		return reply{}, failure.Invalid.Errorf("invalid label name: %q", name)
	}
	l, err := startLookup(c, "label_values")
	if err != nil {
		return reply{}, err
	}
	return l.list(l.LabelValues(c.ctx, c.table, name))
}

func (l *lookup) list(all []string, err error) (r reply, _ error) {
	all = truncate(&r, all, l.limit)
	r.data = func(e *promjson.Encoder) { e.Strings(all) }
	return r, err
}

func series(c *call) (reply, error) {
	if len(c.params.form["match[]"]) == 0 {
		return reply{}, failure.Invalid.Errorf("no match[] parameter provided")
	}
	l, err := startLookup(c, "series")
	if err != nil {
		return reply{}, err
	}
	found, err := l.Series(c.ctx, c.table)
	if err != nil {
		return reply{}, err
	}
	r := reply{data: func(e *promjson.Encoder) { l.encodeSeries(e, found) }}
	if l.limit > 0 && found.Count > l.limit {
		r.warn(truncatedWarning)
	}
	if len(l.Selectors) > 1 { // as in Prometheus, only a union is sorted
		r.data, err = l.sortedSeries(found)
	}
	return r, err
}

// encodeSeries writes straight from the index, so any number of series takes no memory.
func (l *lookup) encodeSeries(e *promjson.Encoder, found *engine.Found) {
	e.Raw("[")
	n := 0
	for set := range found.All {
		more := e.Element(n)
		e.LabelSet(set)
		if n++; !more || n == l.limit {
			break
		}
	}
	e.Raw("]")
}

func (l *lookup) sortedSeries(found *engine.Found) (func(*promjson.Encoder), error) {
	var list []labels.Labels
	for set := range found.All {
		ls := set.Labels()
		if err := cmp.Or(l.ctx.Err(), l.query.Reserve(int64(frame.Bytes(ls)))); err != nil {
			return nil, err
		}
		if list = append(list, ls); len(list) == l.limit {
			break
		}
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
