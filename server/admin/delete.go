package admin

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server/reply"
	"github.com/halitedb/halite/tsdb/sample"
)

func deleteSeries(w http.ResponseWriter, r *http.Request, table *regions.Table) {
	selectors, span, err := parseDelete(r)
	if err != nil {
		reply.Error(w, http.StatusBadRequest, err)
		return
	}
	reply.Outcome(w, table.Delete(r.Context(), selectors, span))
}

// parseDelete is stricter than Prometheus: a misspelt bound must not widen a delete to all time.
func parseDelete(r *http.Request) (selectors [][]*labels.Matcher, span sample.Range, err error) {
	if err := r.ParseForm(); err != nil {
		return nil, span, fmt.Errorf("invalid parameters: %w", err)
	}
	if n, _ := r.Body.Read(make([]byte, 1)); n > 0 {
		return nil, span, errors.New("parameters in the body must be sent as application/x-www-form-urlencoded")
	}
	span = sample.AllTime()
	for name, values := range r.Form {
		switch name {
		case "match[]":
			selectors, err = promapi.ParseSelectors(values)
		case "start":
			span.Min, err = parseBound(values)
		case "end":
			span.Max, err = parseBound(values)
		default:
			err = errors.New("only match[], start and end are known")
		}
		if err != nil {
			return nil, span, fmt.Errorf("invalid parameter %.64q: %w", name, err)
		}
	}
	switch {
	case len(selectors) == 0:
		err = errors.New("no match[] parameter provided")
	case span.IsEmpty():
		err = errors.New("the end is before the start")
	}
	return selectors, span, err
}

func parseBound(values []string) (int64, error) {
	if len(values) > 1 {
		return 0, errors.New("it is given more than once")
	}
	t, err := promapi.ParseTime(values[0])
	return t.UnixMilli(), err
}
