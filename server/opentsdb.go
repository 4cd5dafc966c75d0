package server

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/halitedb/halite/ingest/opentsdb"
	opentsdbapi "github.com/halitedb/halite/query/opentsdb"
	tsd "github.com/halitedb/halite/query/opentsdb/protocol"
	"github.com/halitedb/halite/regions"
)

func mountOpenTSDB(m *mount) error {
	alphabet, first := tsd.Alphabet(m.opts.Writes.OpenTSDBChars), len(m.routes)
	writes := opentsdb.NewHandler(m.sink, opentsdb.Options{Alphabet: alphabet, Version: m.opts.Version, Logger: m.opts.Logger, Registerer: m.registry})
	m.lines = writes.ServeLines
	m.onTable("POST /api/put", write, writes.Put)
	m.onTable("POST /api/put/{$}", write, writes.Put)
	m.onTable("GET /api/stats", read, writes.Stats)
	m.onTable("GET /api/status", read, writes.Status)
	m.onTable("GET /api/version", read, writes.Version)

	queries := &opentsdbapi.API{
		Queries: m.queries, Alphabet: alphabet, Now: time.Now, Logger: m.opts.Logger,
		MayDelete: func(r *http.Request) error { return m.demand(r, administer) },
		MayRead:   callerMayRead,
	}
	needs := map[opentsdbapi.Right]access{opentsdbapi.Read: read, opentsdbapi.Write: write, opentsdbapi.Delete: administer}
	for _, r := range queries.Routes() {
		m.onTable(r.Pattern, needs[r.Need], r.Handle)
	}

	served := slices.Clone(m.routes[first:])
	unserved := func(w http.ResponseWriter, r *http.Request, _ *regions.Table) {
		path := r.URL.Path[strings.LastIndex(r.URL.Path, "/api/"):]
		if slices.ContainsFunc(served, func(rt route) bool { return strings.HasSuffix(rt.pattern, " "+path) }) {
			tsd.Fail(w, 0, tsd.Errorf(http.StatusMethodNotAllowed, "Method not allowed"))
		} else {
			tsd.Fail(w, 0, tsd.Errorf(http.StatusNotFound, "Endpoint not found"))
		}
	}
	// Nested paths are listed by OpenTSDB's folders, as those under /api/v1 are Prometheus'.
	for _, path := range []string{"{endpoint}", "annotation/", "config/", "query/", "search/", "stats/", "tree/", "uid/"} {
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
			m.onTable(method+" /api/"+path, read, unserved)
		}
	}
	return nil
}
