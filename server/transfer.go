package server

import (
	"cmp"

	"github.com/halitedb/halite/server/imports"
)

func mountTransfer(m *mount) error {
	in := imports.NewHandler(m.sink, cmp.Or(m.opts.RequestMemory, defaultRequestMemory))
	m.onTable("POST /api/v1/import", write, m.readingWhileAllowed(in.File))
	m.onTable("POST /api/v1/import/parcel", write, in.Parcel)
	m.onTable("GET /api/v1/export", read, m.replyingWhileAllowed(m.queries.ExportHandler()))
	m.onTable("POST /api/v1/export", read, m.replyingWhileAllowed(m.queries.ExportHandler()))
	return nil
}
