package rows

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

const maxComparisons = 16

// A filter chooses cells. It travels to the regions.
type filter struct {
	Matchers    tsdb.Matchers
	Range       sample.Range
	Start, Stop []rowkey.Key // none or one
	Salts       rowkey.Span
	Families    []sample.Family
	Comparisons []comparison
}

// ownNotesPrefix starts the name of each series in which Halite keeps notes for itself.
const ownNotesPrefix = "__"

var notOwnNotes = labels.MustNewMatcher(labels.MatchNotRegexp, model.MetricNameLabel, ownNotesPrefix+".*")

// AppendSeries appends the series that a request names to dst. It sorts the labels in place.
func AppendSeries(dst []byte, list []labelset.Label, wire rowsv1.Family) (labelset.Set, sample.Family, error) {
	family, err := parseFamily(wire)
	if err != nil {
		return dst, 0, err
	}
	isOwnMetric := func(l labelset.Label) bool {
		return string(l.Name) == model.MetricNameLabel && bytes.HasPrefix(l.Value, []byte(ownNotesPrefix))
	}
	if family == sample.Notes && slices.ContainsFunc(list, isOwnMetric) {
		return dst, 0, invalidf("notes whose metric starts with %s are Halite's own", ownNotesPrefix)
	}
	set, err := labelset.Append(dst, list)
	switch {
	case err != nil:
		return dst, 0, invalid(err)
	case len(set) == len(dst):
		return dst, 0, invalidf(`the series has no labels: give them all, with its metric as "__name__"`)
	}
	return set, family, nil
}

// LabelList returns the labels of a message as a list.
func LabelList(named map[string]string) []labelset.Label {
	list := make([]labelset.Label, 0, len(named))
	for name, value := range named {
		list = append(list, labelset.Label{Name: []byte(name), Value: []byte(value)})
	}
	return list
}

func parseFamily(f rowsv1.Family) (sample.Family, error) {
	if _, known := rowsv1.Family_name[int32(f)]; !known {
		return 0, invalidf("family %d is not one of SAMPLES, EXEMPLARS and NOTES", f)
	}
	return sample.Family(f), nil
}

// ParseRange returns the times between two bounds, either of which may be open.
func ParseRange(minTime, maxTime *int64) (sample.Range, error) {
	r := sample.AllTime()
	r.Min, r.Max = *cmp.Or(minTime, &r.Min), *cmp.Or(maxTime, &r.Max)
	if r.IsEmpty() {
		return r, invalidf("the range ends at %d, before its start at %d", r.Max, r.Min)
	}
	return r, nil
}

func parseFilter(account *control.Query, wire *rowsv1.Filter) (f filter, err error) {
	wire = cmp.Or(wire, new(rowsv1.Filter))
	if f.Range, err = ParseRange(wire.MinTime, wire.MaxTime); err != nil {
		return f, err
	}
	if f.Salts, err = rowkey.ParseSpan(cmp.Or(wire.Salts, rowkey.AllSalts().String())); err != nil {
		return f, invalid(err)
	}
	if f.Start, err = parseBound(wire.StartKey); err != nil {
		return f, err
	}
	if f.Stop, err = parseBound(wire.StopKey); err != nil {
		return f, err
	}
	if f.Families, err = parseFamilies(wire.Families); err != nil {
		return f, err
	}
	if f.Comparisons, err = parseComparisons(wire.Values); err != nil {
		return f, err
	}
	f.Matchers, err = parseSelector(account, wire.Selector)
	return f, err
}

func parseBound(text string) ([]rowkey.Key, error) {
	if text == "" {
		return nil, nil
	}
	key, err := rowkey.ParseKey(text)
	return []rowkey.Key{key}, invalid(err)
}

func parseFamilies(wire []rowsv1.Family) (families []sample.Family, _ error) {
	for _, f := range wire {
		family, err := parseFamily(f)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(families, family) {
			families = append(families, family)
		}
	}
	if len(families) == 0 {
		families = append(families, sample.Samples)
	}
	return families, nil
}

func parseSelector(account *control.Query, text string) (tsdb.Matchers, error) {
	if text == "" {
		return nil, nil
	}
	if err := promapi.ReserveForText(account, text); err != nil {
		return nil, fmt.Errorf("parsing the selector and its regular expressions: %w", err)
	}
	matchers, err := parser.NewParser(parser.Options{}).ParseMetricSelector(text)
	if metric, _, _ := strings.Cut(text, "{"); err != nil && strings.ContainsAny(metric, "./-") {
		return nil, invalidf(`the selector: %w; such a metric goes inside the braces, as in {%.100q}`, err, metric)
	} else if err != nil {
		return nil, invalidf("the selector: %w", err)
	}
	return matchers, nil
}

// request returns what to select of one family.
func (f *filter) request(family sample.Family) tsdb.Request {
	req := tsdb.Request{Family: family, Matchers: f.Matchers, Range: f.Range}
	if family == sample.Notes {
		req.Matchers = append(slices.Clip(f.Matchers), notOwnNotes)
	}
	return req
}

// rangeOf returns the times to read of a metric, given the start and stop keys. In a key, days descend.
func (f *filter) rangeOf(metric rowkey.Metric) sample.Range {
	r := f.Range
	for _, start := range f.Start {
		if metric < start.Metric {
			return sample.NoTime()
		} else if metric == start.Metric {
			r.Max = min(r.Max, start.Day.End())
		}
	}
	for _, stop := range f.Stop {
		if metric > stop.Metric || metric == stop.Metric && stop.Day.End() == math.MaxInt64 {
			return sample.NoTime()
		} else if metric == stop.Metric {
			r.Min = max(r.Min, stop.Day.End()+1)
		}
	}
	return r
}
