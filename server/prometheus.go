package server

import "github.com/halitedb/halite/ingest/remotewrite"

func mountPrometheus(m *mount) error {
	writes, err := remotewrite.NewHandler(m.sink, m.opts.Logger, m.registry)
	if err != nil {
		return err
	}
	m.onTable("POST /api/v1/write", write, writes.Serve)
	for _, r := range m.queries.Routes() {
		need := read
		if r.Admin {
			need = administer
		}
		m.onTable(r.Pattern, need, r.Handle)
	}
	return nil
}
