package server_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/servertest"
)

// fuzzServer starts a server with a little data, all of which must still be readable after the input.
func fuzzServer(t *testing.T, try func(servertest.Client)) {
	c := servertest.Start(t, server.Options{
		Store:   regions.Options{PreSplit: 1, Manual: true},
		Queries: promapi.Options{Memory: 16 << 20, CacheSize: -1, Timeout: 2 * time.Second},
	})
	c.HTTP = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	c.Write(`m{a="b"}`, servertest.At(sampled, 1), servertest.At(sampled+15, 2))
	try(c)
	c.Call("POST /api/v1/admin/flush", nil).Is(http.StatusNoContent)
	c.Call("POST /api/v1/rows/count", nil).Is(http.StatusOK)
}

// FuzzRequests reaches the parsers that stand only behind a route.
func FuzzRequests(f *testing.F) {
	const histogram = `{"count":2,"positiveSpans":[{"offset":1,"length":1}],"positiveCounts":[2]}`
	seeds := [][3]string{
		{"PATCH /api/v1/admin/tables/default", "", `{"retention":"90y","rules":[{"selector":"{a=~\"c.\"}","retention":"1d"}],"limits":{"activeSeries":5}}`},
		{"POST /api/v1/admin/tsdb/delete_series", `match[]=m{a=~"b"}&start=1&end=2023-11-14T22:14:00Z`, ""},
		{"GET /api/v1/export", "match[]=m&format=csv&" + span, ""},
		{"GET /api/v1/status/tsdb", "match[]=m&limit=3&offset=1d&" + span, ""},
		{"GET /api/v1/format_query", "query=sum%20by(a)(rate(m[5m:1m]))", ""},
		{"POST /api/v1/import", "format=csv&metric=m&time_unit=s&label=x=y&time_zone=UTC", "time,a,value\n1700000000,b,1\n"},
		{"POST /api/v1/rows/put", "", `{"series":[{"labels":{"__name__":"h"},"cells":{"times":[1],"values":[1],"histograms":[` + histogram + `]}}]}`},
		{"POST /api/v1/rows/get", "", `{"labels":{"__name__":"m","a":"b"},"all":true,"versions":2}`},
		{"POST /api/v1/rows/scan", "", `{"filter":{"selector":"m","minTime":1},"limit":1}`},
		{"POST /api/query", "", `{"start":1700000000,"end":1700000100,"queries":[{"metric":"m","aggregator":"sum","downsample":"10s-avg-zero",` +
			`"rate":true,"filters":[{"type":"wildcard","tagk":"a","filter":"*","groupBy":true}]}]}`},
		{"POST /api/query/exp", "", `{"time":{"start":1700000000,"end":1700000100,"aggregator":"sum"},"metrics":[{"id":"a","metric":"m"}],"expressions":[{"id":"e","expr":"a*2"}]}`},
		{"GET /api/query/gexp", "start=1700000000&end=1700000100&exp=alias(movingAverage(scale(sum:m{a=*},2),'1min'),x)", ""},
		{"GET /api/query/last", "timeseries=m{a=b}&tsuids=000001000001000001&resolve=true", ""},
		{"GET /api/search/lookup", "m=m{a=*}&limit=5", ""},
		{"POST /api/suggest", "", `{"type":"tagv","q":"b","max":"5"}`},
		{"POST /api/uid/assign", "", `{"metric":["n"],"tagk":["k"]}`},
		{"POST /api/annotation/bulk", "", `[{"startTime":1700000000,"tsuid":"000001000001000001","description":"d","custom":{"k":"v"}}]`},
	}
	for i, seed := range seeds {
		f.Add(uint8(i), seed[1], []byte(seed[2]))
	}
	f.Fuzz(func(t *testing.T, route uint8, query string, body []byte) {
		if strings.ContainsFunc(query, func(r rune) bool { return r <= ' ' || r == 0x7f || r == '#' }) {
			return // no client can send it
		}
		fuzzServer(t, func(c servertest.Client) {
			reply := c.Call(seeds[int(route)%len(seeds)][0]+"?"+query, body)
			require.NotEqual(t, http.StatusInternalServerError, reply.Status, reply.Body)
		})
	})
}

func FuzzCalls(f *testing.F) {
	filter := &rowsv1.Filter{Selector: `m{a=~"b"}`}
	methods := []string{"Put", "Get", "Scan", "Count", "Delete"}
	for i, request := range []proto.Message{
		&rowsv1.PutRequest{Series: []*rowsv1.Series{{Labels: map[string]string{"__name__": "h"}, Cells: &rowsv1.Cells{
			Times: []int64{1}, Values: []float64{1}, Histograms: []*rowsv1.Histogram{{Count: 1, ZeroCount: 1}},
		}}}},
		&rowsv1.GetRequest{Labels: map[string]string{"__name__": "m", "a": "b"}, All: true},
		&rowsv1.ScanRequest{Filter: filter},
		&rowsv1.CountRequest{Filter: filter},
		&rowsv1.DeleteRequest{Selector: "m"},
	} {
		message, err := proto.Marshal(request)
		require.NoError(f, err)
		f.Add(uint8(i), message)
	}
	f.Fuzz(func(t *testing.T, method uint8, message []byte) {
		fuzzServer(t, func(c servertest.Client) {
			request := new(emptypb.Empty)
			request.ProtoReflect().SetUnknown(slices.Clone(message))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			conn := dial(t, c.URL, grpc.WithTransportCredentials(insecure.NewCredentials()))
			stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, "/halite.rows.v1.Rows/"+methods[int(method)%len(methods)])
			require.NoError(t, err)
			for err = stream.SendMsg(request); err == nil; {
				err = stream.RecvMsg(new(emptypb.Empty))
			}
			require.NotEqual(t, codes.Internal, status.Code(err), err)
		})
	})
}

func FuzzLines(f *testing.F) {
	f.Add([]byte("put m 1700000000 1 a=b\r\nstats\nput m x\nhelp\ndropcaches\nput m 1700000001.5 2e3 a=c"))
	f.Fuzz(func(t *testing.T, text []byte) {
		fuzzServer(t, func(c servertest.Client) {
			conn, err := net.Dial("tcp", strings.TrimPrefix(c.URL, "http://"))
			require.NoError(t, err)
			defer conn.Close()
			_, _ = io.Copy(conn, io.MultiReader(strings.NewReader("version\n"), bytes.NewReader(text))) // an exit may cut it short
			_ = conn.(*net.TCPConn).CloseWrite()
			reply, _ := io.ReadAll(conn)
			require.NotContains(t, string(reply), "the server's log has the cause")
		})
	})
}
