package admin

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server/reply"
	"github.com/halitedb/halite/tsdb/sample"
)

const maxDeleteBytes = 1 << 20

// deleteSeries is listed among the table's queries, for the memory of its selectors.
func (a api) deleteSeries(w http.ResponseWriter, r *http.Request, table *regions.Table) {
	_, account, err := a.Queries.Start(r.Context(), control.Request{Kind: "delete_series", Table: table.Name(), Client: r.RemoteAddr, NoTimeout: true})
	if err != nil {
		reply.Error(w, http.StatusServiceUnavailable, err)
		return
	}
	defer func() { account.Finish(err) }()
	account.Evaluated() // it takes no slot while its body arrives
	r.Body = http.MaxBytesReader(w, r.Body, maxDeleteBytes)
	selectors, span, err := parseDelete(r, account)
	if err != nil {
		reply.Error(w, http.StatusBadRequest, err)
		return
	}
	err = table.Delete(r.Context(), selectors, span)
	reply.Outcome(w, err)
}

// parseDelete is stricter than Prometheus: a misspelt bound must not widen a delete to all time.
func parseDelete(r *http.Request, account *control.Query) (selectors [][]*labels.Matcher, span sample.Range, err error) {
	if err := r.ParseForm(); errors.As(err, new(*http.MaxBytesError)) {
		return nil, span, fmt.Errorf("the body is over the limit of %d bytes", maxDeleteBytes)
	} else if err != nil {
		return nil, span, fmt.Errorf("invalid parameters: %w", err)
	}
	if n, _ := r.Body.Read(make([]byte, 1)); n > 0 {
		return nil, span, errors.New("parameters in the body must be sent as application/x-www-form-urlencoded")
	}
	span = sample.AllTime()
	for name, values := range r.Form {
		switch name {
		case "match[]":
			selectors, err = parseSelectors(account, values)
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

func parseSelectors(account *control.Query, texts []string) ([][]*labels.Matcher, error) {
	for _, text := range texts {
		if err := promapi.ReserveForText(account, text); err != nil {
			return nil, err
		}
	}
	return promapi.ParseSelectors(texts)
}

func parseBound(values []string) (int64, error) {
	if len(values) > 1 {
		return 0, errors.New("it is given more than once")
	}
	t, err := promapi.ParseTime(values[0])
	return t.UnixMilli(), err
}
