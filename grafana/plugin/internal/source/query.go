package source

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/data"
	"github.com/grafana/grafana-plugin-sdk-go/experimental/concurrent"
)

const (
	concurrentQueries = 10
	maxTableRows      = 100_000
)

// A query is what the editors save: see Query in src/types.ts. The PromQL
// fields are named as in Grafana's Prometheus data source, so a panel can change over.
type query struct {
	Expr         string `json:"expr"`
	LegendFormat string `json:"legendFormat"`
	MinStep      string `json:"interval"`
	Instant      bool   `json:"instant"`
	Format       string `json:"format"`

	Selector string `json:"selector"`
	Limit    int    `json:"limit"`

	Family      string `json:"family"`
	Versions    int    `json:"versions"`
	ValueFilter string `json:"valueFilter"`
	Salts       string `json:"salts"`
	OldestFirst bool   `json:"oldestFirst"`

	Report string `json:"report"`
	Events string `json:"events"`
	List   string `json:"list"`
	Label  string `json:"label"`

	backend.DataQuery `json:"-"`
}

type answerFunc func(*source, context.Context, *query) (data.Frames, error)

var answers = map[string]answerFunc{
	"promql":      (*source).promQL,
	"rows":        (*source).scan,
	"regions":     (*source).regions,
	"cardinality": (*source).cardinality,
	"annotations": (*source).annotations,
	"variable":    (*source).variable,
}

// QueryData implements backend.QueryDataHandler. Each query succeeds or fails alone.
func (s *source) QueryData(ctx context.Context, request *backend.QueryDataRequest) (*backend.QueryDataResponse, error) {
	return concurrent.QueryData(ctx, request, func(ctx context.Context, one concurrent.Query) backend.DataResponse {
		frames, err := attempt(ctx, s, func(ctx context.Context) (data.Frames, error) { return s.answer(ctx, one.DataQuery) })
		if err != nil {
			r := refusalOf(err)
			return backend.ErrDataResponseWithSource(backend.Status(r.status), backend.ErrorSourceDownstream, r.message)
		}
		return backend.DataResponse{Frames: frames}
	}, concurrentQueries)
}

func (s *source) answer(ctx context.Context, sent backend.DataQuery) (data.Frames, error) {
	q := &query{DataQuery: sent}
	if err := json.Unmarshal(sent.JSON, q); err != nil {
		return nil, invalid("malformed query: %v", err)
	}
	answer, err := choose("query type", answers, sent.QueryType, "promql")
	if err != nil {
		return nil, err
	}
	return answer(s, ctx, q)
}

// choose looks up a setting that has a fixed set of values.
func choose[T any](setting string, choices map[string]T, name, byDefault string) (T, error) {
	choice, ok := choices[cmp.Or(name, byDefault)]
	if !ok {
		return choice, invalid("unknown %s %q", setting, name)
	}
	return choice, nil
}

func (q *query) limitOr(byDefault int) (int, error) {
	if q.Limit < 0 || q.Limit > maxTableRows {
		return 0, invalid("the limit must be from 1 to %d", maxTableRows)
	}
	return cmp.Or(q.Limit, byDefault), nil
}
