package source

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/data"
	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/client"
)

// names are the choices of a dashboard variable, or of an editor's picker.
type names = envelope[[]string]

var lists = map[string]func(*source, context.Context, *query) (names, error){
	"metrics": func(s *source, ctx context.Context, q *query) (names, error) {
		return s.lookUp(ctx, valuesPath(client.MetricLabel), q)
	},
	"labels": func(s *source, ctx context.Context, q *query) (names, error) {
		return s.lookUp(ctx, "api/v1/labels", q)
	},
	"values": func(s *source, ctx context.Context, q *query) (names, error) {
		if q.Label == "" {
			return names{}, invalid("choose the label whose values to list")
		}
		return s.lookUp(ctx, valuesPath(q.Label), q)
	},
	"result": (*source).valuesInResult,
}

// valuesPath writes the name in letters, digits and _ alone, so none can lead to another path.
func valuesPath(label string) string {
	return "api/v1/label/" + model.EscapeName(label, model.ValueEncodingEscaping) + "/values"
}

func (s *source) lookUp(ctx context.Context, path string, q *query) (names, error) {
	limit, err := q.limitOr(maxTableRows)
	if err != nil {
		return names{}, err
	}
	params := scope(q.Selector, q.TimeRange)
	params.Set("limit", strconv.Itoa(limit))
	return get[names](ctx, s, path, params)
}

// valuesInResult keeps the order of the result, so that sort_desc and topk show in the list.
func (s *source) valuesInResult(ctx context.Context, q *query) (found names, _ error) {
	g, err := gridOf(q, s.scrapeInterval)
	if err != nil {
		return found, err
	}
	r, err := s.evaluateAt(ctx, g.expand(q.Expr), q.TimeRange.To)
	if err != nil {
		return found, err
	}
	seen := map[string]bool{"": true}
	for _, series := range r.series {
		value := series.labels[q.Label]
		if q.Label == "" {
			value = series.labels.String()
		}
		if !seen[value] {
			seen[value], found.Data = true, append(found.Data, value)
		}
	}
	found.Warnings = r.warnings
	return found, nil
}

func (s *source) variable(ctx context.Context, q *query) (data.Frames, error) {
	list, err := choose("list", lists, q.List, "values")
	if err != nil {
		return nil, err
	}
	found, err := list(s, ctx, q)
	if err != nil {
		return nil, err
	}
	frame := table(data.NewField("text", nil, found.Data))
	notify(frame, data.NoticeSeverityWarning, found.Warnings...)
	return data.Frames{frame}, nil
}

const maxSuggestions = 1000

// resources serves the editors' pickers: the names that contain "search", in the
// series that have samples between "from" and "to", which are in milliseconds.
func (s *source) resources() http.Handler {
	mux := http.NewServeMux()
	for _, name := range []string{"metrics", "labels"} {
		mux.HandleFunc("GET /"+name, func(w http.ResponseWriter, r *http.Request) {
			found, err := attempt(r.Context(), s, func(ctx context.Context) (names, error) {
				from, errFrom := strconv.ParseInt(r.FormValue("from"), 10, 64)
				to, errTo := strconv.ParseInt(r.FormValue("to"), 10, 64)
				if errFrom != nil || errTo != nil {
					return names{}, invalid("from and to must be milliseconds since 1970")
				}
				within := backend.TimeRange{From: time.UnixMilli(from), To: time.UnixMilli(to)}
				return lists[name](s, ctx, &query{Selector: r.FormValue("selector"), DataQuery: backend.DataQuery{TimeRange: within}})
			})
			suggest(w, found.Data, r.FormValue("search"), err)
		})
	}
	return mux
}

func suggest(w http.ResponseWriter, all []string, search string, err error) {
	search = strings.ToLower(search)
	all = slices.DeleteFunc(all, func(name string) bool { return !strings.Contains(strings.ToLower(name), search) })
	var body any = all[:min(len(all), maxSuggestions)]
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		body = map[string]string{"message": refusalOf(err).message}
		// Not its own status: Grafana's front end takes a 401 for the end of the user's session.
		w.WriteHeader(http.StatusBadGateway)
	}
	_ = json.NewEncoder(w).Encode(body) // it fails only if the caller has gone
}
