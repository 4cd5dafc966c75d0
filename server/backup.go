package server

import (
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server/reply"
	"github.com/halitedb/halite/tsdb/run"
)

// snapshots lets a client pull a backup, so that the server never writes to a
// path that a caller names. A snapshot lasts as long as the request that made it:
// a client that dies, however it does, frees the runs.
type snapshots struct {
	store *regions.Store
	open  sync.Map // id -> *regions.Snapshot
}

func backupRoutes(store *regions.Store) []route {
	s := &snapshots{store: store}
	return []route{
		{"POST /api/v1/admin/snapshots", operate, s.hold},
		{"GET /api/v1/admin/snapshots/{snapshot}/runs/{run}", operate, s.sendRun},
	}
}

// hold answers with a manifest, and then keeps the reply open until the client leaves.
func (s *snapshots) hold(w http.ResponseWriter, r *http.Request) {
	// Package http notices a closed connection only once the body has been read.
	if _, err := io.Copy(io.Discard, http.MaxBytesReader(w, r.Body, 0)); err != nil {
		reply.Error(w, http.StatusBadRequest, fmt.Errorf("a snapshot takes no request body: %w", err))
		return
	}
	snapshot, err := s.store.Snapshot(r.Context())
	if err != nil {
		reply.Outcome(w, err)
		return
	}
	defer snapshot.Close()
	manifest := snapshot.Manifest()
	s.open.Store(manifest.ID, snapshot)
	defer s.open.Delete(manifest.ID)

	reply.Data(w, manifest)
	if http.NewResponseController(w).Flush() == nil {
		<-r.Context().Done()
	}
}

func (s *snapshots) sendRun(w http.ResponseWriter, r *http.Request) {
	snapshot, ok := s.open.Load(r.PathValue("snapshot"))
	if !ok {
		reply.Error(w, http.StatusNotFound, fmt.Errorf("there is no snapshot %.64q: one ends with the request that made it", r.PathValue("snapshot")))
		return
	}
	var id run.ID
	if id.UnmarshalText([]byte(r.PathValue("run"))) != nil {
		reply.Error(w, http.StatusBadRequest, fmt.Errorf("%.64q is not the id of a run", r.PathValue("run")))
		return
	}
	contents, err := snapshot.(*regions.Snapshot).OpenRun(r.Context(), id)
	if err != nil {
		reply.Outcome(w, err)
		return
	}
	defer contents.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	if sent, err := io.Copy(w, contents); err != nil && sent == 0 {
		reply.Outcome(w, err)
	} else if err != nil {
		panic(http.ErrAbortHandler) // a reply that ended in order would pass for a truncated file
	}
}
