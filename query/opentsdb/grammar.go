package opentsdb

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
)

// split cuts a text at each separator that is outside brackets of any kind.
func split(s string, separator byte) (parts []string, _ error) {
	depth, from := 0, 0
	for i := 0; i < len(s) && depth >= 0; i++ {
		switch c := s[i]; {
		case c == '\\' && depth > 0:
			i++
		case c == '{' || c == '(' || c == '[':
			depth++
		case c == '}' || c == ')' || c == ']':
			depth--
		case c == separator && depth == 0:
			parts, from = append(parts, s[from:i]), i+1
		}
	}
	if depth != 0 {
		return nil, fmt.Errorf("unbalanced brackets in %.100q", s)
	}
	return append(parts, s[from:]), nil
}

// parseSubQueries reads the parameters tsuid and m, in that order.
func parseSubQueries(params url.Values) (queries []subQuery, _ error) {
	for _, name := range []string{"tsuid", "m"} {
		for _, spelled := range params[name] {
			q, err := parseSubQuery(spelled, name == "tsuid")
			if err != nil {
				return nil, fmt.Errorf("invalid parameter %s: %w", name, err)
			}
			queries = append(queries, q)
		}
	}
	return queries, nil
}

// parseSubQuery reads aggregator[:option]...:metric[{grouping filters}[{other filters}]],
// or the same with TSUIDs in place of the metric and filters.
func parseSubQuery(spelled string, byTSUID bool) (q subQuery, _ error) {
	const maxOptions = 3
	parts, err := split(spelled, ':')
	if err != nil {
		return q, err
	}
	if len(parts) < 2 || len(parts) > 2+maxOptions {
		return q, fmt.Errorf("%.100q must be an aggregator, up to three options and a metric, with colons between", spelled)
	}
	q.Aggregator = text(parts[0])
	for _, option := range parts[1 : len(parts)-1] {
		if err := q.parseOption(option); err != nil {
			return q, err
		}
	}
	if !byTSUID {
		q.Metric, q.Filters, err = parseSeries(parts[len(parts)-1])
		return q, err
	}
	for tsuid := range strings.SplitSeq(parts[len(parts)-1], ",") {
		q.TSUIDs = append(q.TSUIDs, text(tsuid))
	}
	return q, nil
}

// parseOption ignores what it does not know, such as the options for rollups: raw data answers those.
func (q *subQuery) parseOption(option string) (err error) {
	switch lower := strings.ToLower(option); {
	case lower == "rate":
		q.Rate = true
	case strings.HasPrefix(lower, "rate{") && strings.HasSuffix(lower, "}"):
		q.Rate = true
		q.RateOptions, err = parseRateOptions(lower[len("rate{") : len(lower)-1])
	case lower == "explicit_tags":
		q.ExplicitTags = true
	case strings.HasPrefix(lower, "percentiles"):
		q.Percentiles = []text{text(option)}
	case option != "" && '0' <= option[0] && option[0] <= '9':
		q.Downsample = text(option)
	}
	return err
}

func parseRateOptions(spelled string) (*rateOptions, error) {
	kind, numbers, _ := strings.Cut(spelled, ",")
	counterMax, resetValue, _ := strings.Cut(numbers, ",")
	o := &rateOptions{Counter: kind != "", DropResets: kind == "dropcounter", CounterMax: math.MaxInt64}
	if kind != "" && kind != "counter" && kind != "dropcounter" {
		return nil, fmt.Errorf("the rate's options %.60q must start with counter or dropcounter", spelled)
	}
	return o, errors.Join(o.CounterMax.parse(counterMax), o.ResetValue.parse(resetValue))
}

// parseSeries reads a metric with up to two pairs of braces.
func parseSeries(spelled string) (metric text, filters []filter, _ error) {
	name, groups, err := parseBraces(spelled)
	if err == nil && len(groups) > 2 {
		err = fmt.Errorf("%.100q has more than two pairs of braces", spelled)
	}
	for i, pairs := range groups {
		for _, p := range pairs {
			filters = append(filters, shorthand(string(p.Key), string(p.Value), i == 0))
		}
	}
	return text(name), filters, err
}

type pair struct {
	Key   text `json:"key"`
	Value text `json:"value"`
}

// parseBraces reads name{key=value,...}{...}...
func parseBraces(spelled string) (name string, groups [][]pair, _ error) {
	name, rest, hasBraces := strings.Cut(spelled, "{")
	if !hasBraces {
		return name, nil, nil
	}
	rest, isClosed := strings.CutSuffix(rest, "}")
	if !isClosed {
		return "", nil, fmt.Errorf("missing '}' at the end of %.100q", spelled)
	}
	for group := range strings.SplitSeq(rest, "}{") {
		items, err := split(group, ',')
		if err != nil {
			return "", nil, err
		}
		var pairs []pair
		for _, item := range items {
			key, value, _ := strings.Cut(item, "=")
			if key, value = strings.TrimSpace(key), strings.TrimSpace(value); key != "" && value != "" {
				pairs = append(pairs, pair{text(key), text(value)})
			} else if group != "" {
				return "", nil, fmt.Errorf("invalid tag %.100q: it must be key=value", item)
			}
		}
		groups = append(groups, pairs)
	}
	return name, groups, nil
}
