package remoteread

import (
	"errors"
	"fmt"
	"strings"

	"github.com/klauspost/compress/s2"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/prompb"

	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

// Limits on a request, which Prometheus fills with one selector.
const (
	MaxRequestBytes = 1 << 20 // once decompressed
	MaxQueries      = 1000
)

// A Request is a valid ReadRequest.
type Request struct {
	Streamed bool
	queries  []*prompb.Query
}

// Parse reads a compressed ReadRequest. It compiles no regular expression.
func Parse(body []byte) (*Request, error) {
	if size, err := s2.DecodedLen(body); err == nil && size > MaxRequestBytes {
		return nil, fmt.Errorf("the request has %d bytes, over the limit of %d", size, MaxRequestBytes)
	}
	message, err := s2.Decode(nil, body)
	if err != nil {
		return nil, fmt.Errorf("the body is truncated or not snappy: %w", err)
	}
	var wire prompb.ReadRequest
	if err := wire.Unmarshal(message); err != nil {
		return nil, fmt.Errorf("the body is not a ReadRequest: %w", err)
	}
	if len(wire.Queries) > MaxQueries {
		return nil, fmt.Errorf("the request has %d queries, over the limit of %d", len(wire.Queries), MaxQueries)
	}
	for _, q := range wire.Queries {
		for _, m := range q.Matchers {
			if _, ok := matchTypes[m.Type]; !ok {
				return nil, fmt.Errorf("the matcher of label %.100q has the unknown type %d", m.Name, m.Type)
			}
		}
	}
	r := &Request{queries: wire.Queries}
	for _, accepted := range wire.AcceptedResponseTypes {
		if r.Streamed = accepted == prompb.ReadRequest_STREAMED_XOR_CHUNKS; r.Streamed || accepted == prompb.ReadRequest_SAMPLES {
			return r, nil
		}
	}
	if len(wire.AcceptedResponseTypes) > 0 {
		return nil, errors.New("the request accepts neither SAMPLES nor STREAMED_XOR_CHUNKS")
	}
	return r, nil
}

var matchTypes = map[prompb.LabelMatcher_Type]labels.MatchType{
	prompb.LabelMatcher_EQ: labels.MatchEqual, prompb.LabelMatcher_NEQ: labels.MatchNotEqual,
	prompb.LabelMatcher_RE: labels.MatchRegexp, prompb.LabelMatcher_NRE: labels.MatchNotRegexp,
}

// Selectors returns the matchers of each query as PromQL.
func (r *Request) Selectors() (selectors []string) {
	for _, q := range r.queries {
		var texts []string
		for _, m := range q.Matchers {
			texts = append(texts, (&labels.Matcher{Type: matchTypes[m.Type], Name: m.Name, Value: m.Value}).String())
		}
		selectors = append(selectors, "{"+strings.Join(texts, ",")+"}")
	}
	return selectors
}

// Range returns the times that any query asks for.
func (r *Request) Range() sample.Range {
	all := sample.NoTime()
	for _, q := range r.queries {
		all = all.Union(rangeOf(q))
	}
	return all
}

// rangeOf narrows a query to its hints: Prometheus asks for the range of a whole expression with each selector.
func rangeOf(q *prompb.Query) sample.Range {
	within := sample.Range{Min: q.StartTimestampMs, Max: q.EndTimestampMs}
	if h := q.Hints; h != nil && h.EndMs != 0 {
		return within.Intersect(sample.Range{Min: h.StartMs, Max: h.EndMs})
	}
	return within
}

// Reads compiles the queries.
func (r *Request) Reads() ([]tsdb.Request, error) {
	reads := make([]tsdb.Request, len(r.queries))
	for i, q := range r.queries {
		reads[i] = tsdb.Request{Range: rangeOf(q), Latest: q.Hints.GetFunc() == "series"}
		for _, m := range q.Matchers {
			matcher, err := labels.NewMatcher(matchTypes[m.Type], m.Name, m.Value)
			if err != nil {
				return nil, fmt.Errorf("the matcher of label %.100q: %w", m.Name, err)
			}
			reads[i].Matchers = append(reads[i].Matchers, matcher)
		}
	}
	return reads, nil
}
