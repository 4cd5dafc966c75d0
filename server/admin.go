package server

import (
	"net/http"

	"github.com/halitedb/halite/cluster"
	"github.com/halitedb/halite/server/admin"
)

func mountAdmin(m *mount) error {
	opts := admin.Options{Queries: m.queries.Control(), MayOperate: func(r *http.Request) error { return m.demand(r, operate) }}
	for _, r := range admin.Routes(m.store, cluster.NewAdmin(m.store, m.cluster.activity, m.cluster.node), opts) {
		m.onTable(r.Pattern, adminAccess(r.Pattern), r.Handle)
	}
	m.routes = append(m.routes, backupRoutes(m.store)...)
	return nil
}
