package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server/reply"
)

func (a api) listRegions(w http.ResponseWriter, r *http.Request, table *regions.Table) {
	reply.Data(w, a.cluster.Regions(r.Context(), table, r.FormValue("history") == "1")[table.ID()])
}

// onRegion serves an operation on the region that the path names.
func onRegion(do func(context.Context, *regions.Table, uint64) error) func(http.ResponseWriter, *http.Request, *regions.Table) {
	return func(w http.ResponseWriter, r *http.Request, table *regions.Table) {
		id, err := strconv.ParseUint(r.PathValue("id"), 10, 64)
		if err != nil {
			reply.Error(w, http.StatusBadRequest, fmt.Errorf("region id %.64q is not a number", r.PathValue("id")))
			return
		}
		reply.Outcome(w, do(r.Context(), table, id))
	}
}

func (a api) moveRegion(w http.ResponseWriter, r *http.Request, table *regions.Table) {
	onRegion(func(ctx context.Context, table *regions.Table, id uint64) error {
		server := r.FormValue("server")
		if server == "" {
			return regions.Invalid(errors.New("the parameter server must give the address to move the region to"))
		}
		return a.cluster.Move(ctx, table, id, server)
	})(w, r, table)
}

// onServer serves an operation on the server that the path names, or else on this one.
func onServer(do func(context.Context, string) error) func(http.ResponseWriter, *http.Request, *regions.Table) {
	return func(w http.ResponseWriter, r *http.Request, _ *regions.Table) {
		reply.Outcome(w, do(r.Context(), r.PathValue("server")))
	}
}
