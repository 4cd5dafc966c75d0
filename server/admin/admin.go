// Package admin is the HTTP API for operators: flushes, compactions, deletes,
// tables and regions. It does no access control; package server guards it.
package admin

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server/reply"
)

// A Route is a pattern for http.ServeMux and its handler, which gets the table that the request is addressed to.
type Route struct {
	Pattern string
	Handle  func(http.ResponseWriter, *http.Request, *regions.Table)
}

type api struct{ store *regions.Store }

// Routes returns the whole API.
func Routes(store *regions.Store) []Route {
	a := api{store}
	confirmClock := func(context.Context) error { return store.ConfirmClock() }
	return []Route{
		{"GET /api/v1/admin/status", a.status},
		{"POST /api/v1/admin/flush", action(store.Flush)},
		{"POST /api/v1/admin/compact", action(store.Compact)},
		{"POST /api/v1/admin/clock/confirm", action(confirmClock)},

		{"POST /api/v1/admin/tsdb/delete_series", deleteSeries},
		{"PUT /api/v1/admin/tsdb/delete_series", deleteSeries},
		{"POST /api/v1/admin/tsdb/clean_tombstones", action(store.Compact)},
		{"PUT /api/v1/admin/tsdb/clean_tombstones", action(store.Compact)},

		{"GET /api/v1/admin/tables", a.listTables},
		{"POST /api/v1/admin/tables/{name}", a.createTable},
		{"GET /api/v1/admin/tables/{name}", a.describeTable},
		{"PATCH /api/v1/admin/tables/{name}", a.alterTable},
		{"DELETE /api/v1/admin/tables/{name}", a.dropTable},

		{"GET /api/v1/admin/regions", listRegions},
		{"POST /api/v1/admin/regions/{id}/split", splitRegion},
	}
}

// action serves an operation on the whole store, and answers when it is done.
func action(do func(context.Context) error) func(http.ResponseWriter, *http.Request, *regions.Table) {
	return func(w http.ResponseWriter, r *http.Request, _ *regions.Table) { reply.Outcome(w, do(r.Context())) }
}

func (a api) status(w http.ResponseWriter, _ *http.Request, _ *regions.Table) {
	reply.Data(w, a.store.Status())
}

func listRegions(w http.ResponseWriter, _ *http.Request, table *regions.Table) {
	reply.Data(w, table.Regions())
}

func splitRegion(w http.ResponseWriter, r *http.Request, table *regions.Table) {
	id, err := strconv.ParseUint(r.PathValue("id"), 10, 64)
	if err != nil {
		reply.Error(w, http.StatusBadRequest, fmt.Errorf("region id %.64q is not a number", r.PathValue("id")))
		return
	}
	reply.Outcome(w, table.Split(r.Context(), id))
}
