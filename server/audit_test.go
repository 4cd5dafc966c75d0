package server_test

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/servertest"
)

func TestAuditLinesSayWhatWasAsked(t *testing.T) {
	log, err := os.Create(servertest.WriteFile(t, ""))
	require.NoError(t, err)
	defer log.Close()
	c, stop := servertest.Launch(t, server.Options{Logger: slog.New(slog.NewTextHandler(log, nil))})
	c.AwaitReadiness(200)
	c.Write(`by_query{a="b"}`, at(sampled, 1))

	c.Call("POST /api/v1/rows/delete", []byte(`{"selector":"by_json"}`)).Is(200)
	c.Call("POST /api/query", []byte(`{"start":1,"delete":true,"queries":[{"metric":"by_query","aggregator":"sum"}]}`)).Is(200)
	c.Call("PATCH /api/v1/admin/tables/default", []byte(`{"limits":{"activeSeries":12345}}`)).Is(204)
	c.Call("DELETE /api/annotation/bulk?start_time=54321&global", nil).Is(200)
	c.Call("POST /api/v1/rows/delete", []byte(strings.Repeat(" ", 1<<16)+`{"selector":"padded"}`)).Is(200)
	rows := rowsv1.NewRowsClient(dial(t, c.URL, grpc.WithTransportCredentials(insecure.NewCredentials())))
	_, err = rows.Delete(t.Context(), &rowsv1.DeleteRequest{Selector: "by_grpc"})
	require.NoError(t, err)
	stop()

	logged := readFile(t, log.Name())
	for _, mention := range []string{"by_json", "by_query", "12345", "start_time=54321 global", `\(cut short\)`, "selector.*by_grpc"} {
		require.Regexp(t, `"admin call" .*`+mention, logged)
	}
	require.Equal(t, 6, strings.Count(logged, `"admin call"`), logged)
}
