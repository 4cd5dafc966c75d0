package server

import "github.com/halitedb/halite/ingest/remotewrite"

func mountPrometheus(m *mount) error {
	m.onTable("POST /api/v1/write", write, remotewrite.NewHandler(m.sink, m.opts.Logger, m.registry).Serve)
	for _, r := range m.queries.Routes() {
		need := read
		if r.Admin {
			need = administer
		}
		m.onTable(r.Pattern, need, r.Handle)
	}
	return nil
}
