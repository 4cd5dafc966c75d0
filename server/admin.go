package server

import (
	"github.com/halitedb/halite/cluster"
	"github.com/halitedb/halite/server/admin"
)

func mountAdmin(m *mount) error {
	for _, r := range admin.Routes(m.store, cluster.NewAdmin(m.store, m.cluster.activity, m.cluster.node)) {
		m.onTable(r.Pattern, adminAccess(r.Pattern), r.Handle)
	}
	m.routes = append(m.routes, backupRoutes(m.store)...)
	return nil
}
