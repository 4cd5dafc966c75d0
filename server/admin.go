package server

import "github.com/halitedb/halite/server/admin"

func mountAdmin(m *mount) error {
	for _, r := range admin.Routes(m.store) {
		m.onTable(r.Pattern, administer, r.Handle)
	}
	m.routes = append(m.routes, backupRoutes(m.store)...)
	return nil
}
