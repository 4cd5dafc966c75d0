package server_test

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/reply"
	"github.com/halitedb/halite/server/servertest"
)

func TestSnapshotLastsAsLongAsItsRequest(t *testing.T) {
	const path = "/api/v1/admin/snapshots"
	fs := vfs.NewMem()
	c := servertest.Start(t, server.Options{Store: regions.Options{FS: fs}})
	c.Write("m", servertest.At(1, 1))
	c.Call("POST "+path, []byte("dest=/tmp")).Is(http.StatusBadRequest, "no request body")

	held, err := http.Post(c.URL+path, "", nil)
	require.NoError(t, err)
	defer held.Body.Close()
	var envelope reply.Envelope[regions.Manifest]
	require.NoError(t, json.NewDecoder(held.Body).Decode(&envelope))
	files := envelope.Data.Files()
	require.Len(t, files, 2)
	get := func(run any) servertest.Reply {
		return c.Call(fmt.Sprintf("GET %s/%s/runs/%s", path, envelope.Data.ID, run), nil)
	}

	c.Call("POST /api/v1/admin/tsdb/delete_series?match[]=m", nil).Is(http.StatusNoContent)
	c.Call("POST /api/v1/admin/compact", nil).Is(http.StatusNoContent)
	for _, f := range files {
		require.Equal(t, f.CRC, crc32.Checksum([]byte(get(f.ID).Is(http.StatusOK).Body), crc32.MakeTable(crc32.Castagnoli)))
	}
	get("1f").Is(http.StatusBadRequest, "has no run")
	get("..%2Frecords%2Fcatalog").Is(http.StatusBadRequest, "not the id of a run")

	require.NoError(t, held.Body.Close())
	require.Eventually(t, func() bool {
		left, err := fs.List("db/runs")
		return err == nil && len(left) == 0
	}, servertest.Patience, time.Millisecond)
	get(files[0].ID).Is(http.StatusNotFound, "no snapshot")
}
