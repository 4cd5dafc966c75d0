// Package admin is the HTTP API for operators: flushes, compactions, deletes,
// tables, regions and servers. It does no access control; package server guards it.
package admin

import (
	"context"
	"net/http"

	"github.com/halitedb/halite/cluster"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server/reply"
)

// A Route is a pattern for http.ServeMux and its handler, which gets the table that the request is addressed to.
type Route struct {
	Pattern string
	Handle  func(http.ResponseWriter, *http.Request, *regions.Table)
}

// Options are what the API needs of the server around it.
type Options struct {
	Queries *control.Controller
	// MayOperate says why the caller may not do what is for operators alone, or returns nil.
	MayOperate func(*http.Request) error
}

type api struct {
	store   *regions.Store
	cluster *cluster.Admin
	Options
}

// Routes returns the whole API.
func Routes(store *regions.Store, all *cluster.Admin, opts Options) []Route {
	a := api{store, all, opts}
	return []Route{
		{"GET /api/v1/admin/status", a.status},
		{"GET /api/v1/admin/activity", a.activity},
		{"POST /api/v1/admin/flush", action(all.Flush)},
		{"POST /api/v1/admin/compact", action(all.Compact)},
		{"POST /api/v1/admin/clock/confirm", action(all.ConfirmClock)},

		{"POST /api/v1/admin/tsdb/delete_series", a.deleteSeries},
		{"PUT /api/v1/admin/tsdb/delete_series", a.deleteSeries},
		{"POST /api/v1/admin/tsdb/clean_tombstones", action(all.Compact)},
		{"PUT /api/v1/admin/tsdb/clean_tombstones", action(all.Compact)},

		{"GET /api/v1/admin/tables", a.listTables},
		{"POST /api/v1/admin/tables/{name}", a.createTable},
		{"GET /api/v1/admin/tables/{name}", a.describeTable},
		{"PATCH /api/v1/admin/tables/{name}", a.alterTable},
		{"DELETE /api/v1/admin/tables/{name}", a.dropTable},

		{"GET /api/v1/admin/regions", a.listRegions},
		{"POST /api/v1/admin/regions/{id}/split", onRegion(all.Split)},
		{"POST /api/v1/admin/regions/{id}/move", a.moveRegion},
		{"POST /api/v1/admin/regions/{id}/release", onRegion(all.Release)},

		{"POST /api/v1/admin/drain", onServer(all.Drain)},
		{"DELETE /api/v1/admin/drain", onServer(all.Undrain)},
		{"POST /api/v1/admin/drain/{server}", onServer(all.Drain)},
		{"DELETE /api/v1/admin/drain/{server}", onServer(all.Undrain)},
	}
}

// action serves an operation on the whole store, and answers when it is done.
func action(do func(context.Context) error) func(http.ResponseWriter, *http.Request, *regions.Table) {
	return func(w http.ResponseWriter, r *http.Request, _ *regions.Table) { reply.Outcome(w, do(r.Context())) }
}

func (a api) status(w http.ResponseWriter, r *http.Request, _ *regions.Table) {
	reply.Data(w, a.cluster.Status(r.Context()))
}

func (a api) activity(w http.ResponseWriter, r *http.Request, _ *regions.Table) {
	reply.Data(w, a.cluster.Events(r.Context()))
}
