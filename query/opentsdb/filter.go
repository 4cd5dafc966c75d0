package opentsdb

import (
	"encoding/json"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/promapi"
)

// A filter tests the value of one tag, which a series must have.
type filter struct {
	Key     text `json:"tagk"`
	Pattern text `json:"filter"`
	Type    text `json:"type"`
	GroupBy flag `json:"group_by"`
}

func (f *filter) UnmarshalJSON(data []byte) error {
	type plain filter
	spelled := struct {
		*plain
		GroupBy flag `json:"groupBy"`
	}{plain: (*plain)(f)}
	err := json.Unmarshal(data, &spelled)
	f.GroupBy = f.GroupBy || spelled.GroupBy
	return err
}

// shorthand returns the filter for key=expression in braces or in "tags".
func shorthand(key, expression string, groupBy bool) filter {
	kind, pattern, isTyped := strings.Cut(expression, "(")
	switch {
	case isTyped && strings.HasSuffix(pattern, ")"):
		pattern = strings.TrimSuffix(pattern, ")")
	case expression == "*":
		kind, pattern = "wildcard", expression
	case strings.Contains(expression, "*"):
		kind, pattern = "iwildcard", expression
	default:
		kind, pattern = "literal_or", expression
	}
	return filter{text(key), text(pattern), text(kind), flag(groupBy)}
}

type filterType struct {
	Description string `json:"description"`
	Examples    string `json:"examples"`

	toRegexp              func(pattern string) (string, error)
	ignoresCase, excludes bool
}

var filterTypes = map[text]filterType{
	"literal_or": {
		Description: "The value is one of the words, which | separates.",
		Examples:    "host=literal_or(web01|web02)", toRegexp: wordsRegexp,
	},
	"iliteral_or": {
		Description: "The value is one of the words, which | separates, in any letter case.",
		Examples:    "host=iliteral_or(WEB01|web02)", toRegexp: wordsRegexp, ignoresCase: true,
	},
	"not_literal_or": {
		Description: "The tag is there, and its value is none of the words, which | separates.",
		Examples:    "host=not_literal_or(web01|web02)", toRegexp: wordsRegexp, excludes: true,
	},
	"not_iliteral_or": {
		Description: "The tag is there, and its value is none of the words, which | separates, in any letter case.",
		Examples:    "host=not_iliteral_or(WEB01|web02)", toRegexp: wordsRegexp, ignoresCase: true, excludes: true,
	},
	"wildcard": {
		Description: "The whole value fits the pattern, in which * is any run of characters.",
		Examples:    "host=wildcard(web*), host=wildcard(*)", toRegexp: globRegexp,
	},
	"iwildcard": {
		Description: "The whole value fits the pattern, in which * is any run of characters, in any letter case.",
		Examples:    "host=iwildcard(WEB*)", toRegexp: globRegexp, ignoresCase: true,
	},
	"regexp": {
		Description: "The value contains a match of the regular expression, in RE2's syntax.",
		Examples:    `host=regexp(^web\d+$)`, toRegexp: searchRegexp,
	},
}

func wordsOf(pattern string) []string {
	return strings.FieldsFunc(pattern, func(r rune) bool { return r == '|' })
}

func anyOf(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = regexp.QuoteMeta(word)
	}
	return strings.Join(quoted, "|")
}

func wordsRegexp(pattern string) (string, error) {
	if words := wordsOf(pattern); len(words) > 0 {
		return anyOf(words), nil
	}
	return "", fmt.Errorf("the filter %.40q has no word", pattern)
}

func globRegexp(pattern string) (string, error) {
	if !strings.Contains(pattern, "*") {
		return "", fmt.Errorf("the wildcard filter %.100q must contain an asterisk", pattern)
	}
	return strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*"), nil
}

func searchRegexp(pattern string) (string, error) { return ".*(?:" + pattern + ").*", nil }

// matchers appends to dst what the index needs to apply f.
func (c *call) matchers(dst []*labels.Matcher, f filter) ([]*labels.Matcher, error) {
	kind, ok := filterTypes[f.Type]
	switch {
	case !ok:
		return nil, badRequest("Could not find a tag value filter of the type: %.40q", f.Type)
	case f.Key == "" || f.Pattern == "":
		return nil, badRequest("A filter needs both a tag key and a value, not %.100q and %.100q", f.Key, f.Pattern)
	}
	expression, err := kind.toRegexp(string(f.Pattern))
	if err != nil {
		return nil, refuse(err)
	}
	if kind.ignoresCase {
		expression = "(?i:" + expression + ")"
	}
	if err := promapi.ReserveForText(c.account, "{a=~"+strconv.Quote(expression)+"}"); err != nil {
		return nil, err
	}
	if f.Type == "regexp" { // by itself, or one like a)|(b would pass
		if _, err := syntax.Parse(string(f.Pattern), syntax.Perl); err != nil {
			return nil, badRequest("%.200s", err)
		}
	}
	operator := labels.MatchRegexp
	if kind.excludes {
		operator = labels.MatchNotRegexp
	}
	m, err := labels.NewMatcher(operator, string(f.Key), expression)
	if err != nil {
		return nil, badRequest("%.200s", err)
	}
	if m.Matches("") {
		dst = append(dst, has(m.Name))
	}
	return append(dst, m), nil
}

func has(name string) *labels.Matcher { return labels.MustNewMatcher(labels.MatchNotEqual, name, "") }

func equals(name, value string) *labels.Matcher {
	return labels.MustNewMatcher(labels.MatchEqual, name, value)
}

// keysOf returns the distinct keys of those filters that pass a test.
func keysOf(filters []filter, test func(filter) bool) (keys []string) {
	for _, f := range filters {
		if test(f) {
			keys = append(keys, string(f.Key))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
