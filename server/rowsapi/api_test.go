package rowsapi_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/reply"
	"github.com/halitedb/halite/server/servertest"
)

type api struct {
	servertest.Client
	rpc rowsv1.RowsClient
}

func start(t *testing.T) api {
	c := servertest.Start(t, server.Options{})
	conn, err := grpc.NewClient(strings.TrimPrefix(c.URL, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	return api{c, rowsv1.NewRowsClient(conn)}
}

func (a api) post(method, body string) servertest.Reply {
	a.T.Helper()
	return a.Call("POST /api/v1/rows/"+method, []byte(body))
}

// scan returns what both encodings answer, which must be the same.
func (a api) scan(body string) *rowsv1.ScanResponse {
	a.T.Helper()
	var envelope reply.Envelope[json.RawMessage]
	require.NoError(a.T, json.Unmarshal([]byte(a.post("scan", body).Is(200).Body), &envelope))
	req, asJSON, all := new(rowsv1.ScanRequest), new(rowsv1.ScanResponse), new(rowsv1.ScanResponse)
	require.NoError(a.T, protojson.Unmarshal(envelope.Data, asJSON))
	require.NoError(a.T, protojson.Unmarshal([]byte(body), req))
	stream, err := a.rpc.Scan(a.T.Context(), req)
	for err == nil {
		var page *rowsv1.ScanResponse
		if page, err = stream.Recv(); err == nil {
			all.Rows, all.NextPageKey = append(all.Rows, page.Rows...), page.NextPageKey
		}
	}
	require.ErrorIs(a.T, err, io.EOF)
	require.True(a.T, proto.Equal(all, asJSON), "%.2000v\n%.2000v", all, asJSON)
	return all
}

func TestEveryKindComesBack(t *testing.T) {
	a := start(t)
	spans := `"schema":3,"positiveSpans":[{"offset":-1,"length":2}],"negativeSpans":[{"length":1}],"zeroThreshold":0.5`
	cases := map[string]string{
		`"SAMPLES","labels":{"__name__":"floats","quote":"\"<\u2028é"}`: `{"times":[1,2,3,4,5,6],"values":[-0,"NaN","Infinity","-Infinity",5e-324,0.1]}`,
		`"SAMPLES","labels":{"__name__":"ints"}`:                        `{"times":[-2,-1],"values":[9007199254740992,-1],"kinds":["INT","INT"],"ints":["9007199254740993","-1"],"starts":[0,-7]}`,
		`"SAMPLES","labels":{"__name__":"mixed"}`: `{"times":[1,2,3,4],"values":[1,2,3,"NaN"],"kinds":["FLOAT","HISTOGRAM","FLOAT_HISTOGRAM","STALE"],"histograms":[{},
			{` + spans + `,"count":10,"zeroCount":1,"positiveCounts":[5,1],"negativeCounts":[3]},
			{` + spans + `,"resetHint":3,"floatCount":2.5,"floatPositiveCounts":[1,0.5],"floatNegativeCounts":[1]},{}]}`,
		`"EXEMPLARS","labels":{"__name__":"e"}`: `{"times":[1,2],"values":[1,2],"kinds":["EXEMPLAR","EXEMPLAR"],"exemplars":[{"labels":{"trace":"x"}},{}]}`,
		`"NOTES","labels":{"__name__":"n"}`:     `{"times":[1],"values":[0],"kinds":["NOTE"],"texts":["a\nb"]}`,
	}
	want := map[string]*rowsv1.Series{}
	for head, cells := range cases {
		text, series := fmt.Sprintf(`{"family":%s,"cells":%s}`, head, cells), new(rowsv1.Series)
		require.NoError(t, protojson.Unmarshal([]byte(text), series))
		want[series.Labels["__name__"]] = series
		a.post("put", `{"series":[`+text+`]}`).Is(200, fmt.Sprintf(`"written":%d`, len(series.Cells.Times)))
	}
	for range 2 {
		rows := a.scan(`{"filter":{"families":["SAMPLES","EXEMPLARS","NOTES"]},"oldestFirst":true}`).Rows
		require.Len(t, rows, len(want))
		for _, r := range rows {
			got := &rowsv1.Series{Labels: r.Labels, Family: r.Family, Cells: r.Cells}
			require.True(t, proto.Equal(want[r.Labels["__name__"]], got), got)
		}
		a.post("scan", `{"filter":{"selector":"floats"}}`).Is(200, `"values":[0.1,5e-324,"-Infinity","Infinity","NaN",-0]`)
		a.Call("POST /api/v1/admin/compact", nil).Is(204)
	}
	a.Query("histogram_count(mixed offset -2ms)", 0).Is(200, `"10"`)
}

func TestEveryBitOfANaN(t *testing.T) {
	a, labels := start(t), map[string]string{"a": "b"}
	const bits = 0x7ff8000000000001
	_, err := a.rpc.Put(t.Context(), &rowsv1.PutRequest{Series: []*rowsv1.Series{{Labels: labels, Cells: &rowsv1.Cells{Times: []int64{1}, Values: []float64{math.Float64frombits(bits)}}}}})
	require.NoError(t, err)
	got, err := a.rpc.Get(t.Context(), &rowsv1.GetRequest{Labels: labels})
	require.NoError(t, err)
	require.EqualValues(t, bits, math.Float64bits(got.Rows[0].Cells.Values[0]))
	require.False(t, got.Forwarded)
}

func TestScanOfSeveralPagesIsOneDocument(t *testing.T) {
	a, req := start(t), new(rowsv1.PutRequest)
	for i := range 3000 {
		req.Series = append(req.Series, &rowsv1.Series{Labels: map[string]string{"n": fmt.Sprint(i)}, Cells: &rowsv1.Cells{Times: []int64{1, int64(2 + i%3)}, Ints: []int64{1, 2}}})
	}
	_, err := a.rpc.Put(t.Context(), req)
	require.NoError(t, err)
	require.Len(t, a.scan(`{}`).Rows, 3000)
	first := a.scan(`{"limit":2500}`)
	require.Len(t, first.Rows, 2500)
	require.Len(t, a.scan(`{"limit":2500,"pageKey":"`+first.NextPageKey+`"}`).Rows, 500)
	a.post("count", "").Is(200, `{"cells":6000,"rows":3000,"series":3000}`)
}

func TestPutIsAtomicPerSeries(t *testing.T) {
	a := start(t)
	check := func(bad, mention string) {
		t.Helper()
		a.post("put", `{"series":[{"labels":{"__name__":"good"},"cells":{"times":[1],"values":[1]}},`+bad+`]}`).
			Is(400, "1 of 2 series were refused", mention, `"series":1`, `"written":1`)
		a.post("count", `{"filter":{"families":[0,1,2]}}`).Is(200, `"cells":1,`)
	}
	cells := func(text string) string { return `{"labels":{"__name__":"bad"},"cells":` + text + `}` }
	check(cells(fmt.Sprintf(`{"times":[1,%d],"values":[1,2]}`, time.Now().AddDate(1, 0, 0).UnixMilli())), "over 1 hour ahead")
	check(cells(`{"times":[1,2],"values":[1]}`), "2 times but 1 values")
	check(cells(`{"times":[1]}`), "needs cells.values")
	check(cells(`{"values":[1]}`), "no cells.times")
	check(cells(`{"times":[1],"values":[1],"ints":[1]}`), "add kinds")
	check(cells(`{"times":[1,2],"values":[1,2],"kinds":["FLOAT","INT"]}`), "cell 1: a cell of kind INT needs cells.ints")
	check(cells(`{"times":[1],"values":[1],"kinds":[9]}`), "kind 9 is unknown")
	check(cells(`{"times":[1],"texts":["x"]}`), "belongs in family NOTES")
	check(cells(`{"times":[1],"values":[1],"histograms":[{"count":1,"positiveCounts":[1]}]}`), "spans")
	check(cells(`{"times":[1],"values":[1],"histograms":[{"count":1,"floatCount":1}]}`), "only integer counts")
	check(`{"cells":{"times":[1],"values":[1]}}`, "no labels")
	check(`{"labels":{"":"x"},"cells":{"times":[1],"values":[1]}}`, "empty name")
	check(`{"labels":{"__name__":"__metadata__"},"family":"NOTES","cells":{"times":[1],"texts":["x"]}}`, "Halite's own")
	check(cells(`{"times":[1],"values":[0],"kinds":["FLOAT"],"ints":[5]}`), "kind FLOAT cannot hold what it has in cells.ints")
	check(`{"labels":{"a":"b"},"family":"NOTES","cells":{"times":[1772366400000000],"texts":["x"]}}`, "in milliseconds")
}

func TestPutNamesTheSeriesThatALimitRefuses(t *testing.T) {
	a := start(t)
	a.Call("POST /api/v1/admin/tables/small", []byte(`{"limits":{"activeSeries":1}}`)).Is(204)
	series := func(metric, times string) string {
		return `{"labels":{"__name__":"` + metric + `"},"cells":{"times":` + times + `,"values":[1]}}`
	}
	put := func(all ...string) servertest.Reply {
		return a.Table("small").Call("POST /api/v1/rows/put", []byte(`{"series":[`+strings.Join(all, ",")+`]}`))
	}
	put(series("known", "[1]")).Is(200)
	put(series("bad", "[]"), series("known", "[2]"), series("new", "[1]")).
		Is(400, "2 of 3 series were refused", `"series":0`, `"series":2`, "limit of 1 active series", `"written":1`)
}

// Most gRPC libraries take 8 KiB of trailers, and give their own error for more.
func TestRefusalsFitInTrailers(t *testing.T) {
	conn, err := grpc.NewClient(strings.TrimPrefix(start(t).URL, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithMaxHeaderListSize(8<<10))
	require.NoError(t, err)
	defer conn.Close()
	req, ahead := new(rowsv1.PutRequest), time.Now().Add(2*time.Hour).UnixMilli()
	for i := range 500 {
		req.Series = append(req.Series, &rowsv1.Series{Labels: map[string]string{"n": fmt.Sprintf("%0300d", i)}, Cells: &rowsv1.Cells{Times: []int64{ahead}, Ints: []int64{1}}})
	}
	_, err = rowsv1.NewRowsClient(conn).Put(t.Context(), req)
	require.ErrorContains(t, err, "500 of 500 series were refused")
	refusals := status.Convert(err).Details()[0].(*rowsv1.PutResponse).Refusals
	require.Len(t, refusals, 100)
	require.Contains(t, refusals[1].Reason, "over 1 hour ahead")
}

func TestBadRequests(t *testing.T) {
	a := start(t)
	a.Write(`m{a="1"}`, servertest.At(1, 1), servertest.At(2, 2))
	check := func(method, body, mention string) {
		t.Helper()
		a.post(method, body).Is(400, mention)
	}
	check("scan", `{"pageKey":"AAAA"}`, "page key is not one")
	check("scan", `{"filter":{"selector":"m{"}}`, "the selector")
	check("scan", `{"filter":{"selector":"sys.cpu{host=\"a\"}"}}`, `as in {\"sys.cpu\"}`)
	check("scan", `{"filter":{"startKey":"12"}}`, "not a row key")
	check("scan", `{"filter":{"salts":"3"}}`, "not the salts of a region")
	check("scan", `{"filter":{"families":[7]}}`, "family 7")
	check("scan", `{"limit":-1}`, "not a ScanRequest")
	check("scan?limit=1", ``, "JSON body")
	check("count", `{"filter":{"values":[{"op":"~"}]}}`, "operator")
	check("count", `{"filter":{"minTime":2,"maxTime":1}}`, "before its start")
	check("get", `{}`, "no labels")
	check("delete", `{}`, "needs a selector")
	check("delete", `{"selector":"{a=~\".*\"}"}`, "needs a selector")
	check("delete", `{"selector":"m","end":1000}`, "unknown field")
	check("put", `{"series":[`+strings.Repeat("{},", 2<<20)+`{}]}`, "over the limit of 4 MiB")
	a.Table("absent").Call("POST /api/v1/rows/count", nil).Is(404, "halite table create")

	_, err := a.rpc.Count(t.Context(), &rowsv1.CountRequest{Filter: &rowsv1.Filter{Selector: strings.Repeat("m", 5<<20)}})
	require.Equal(t, codes.InvalidArgument, status.Code(err))
	require.ErrorContains(t, err, "over the limit of 4 MiB")

	a.post("delete", "\uFEFF"+`{"selector":"m","maxTime":1000}`+"\r\n").Is(200)
	a.post("get", `{"labels":{"__name__":"m","a":"1"},"all":true}`).Is(200, `"cells":{"times":[2000],"values":[2]}`)
	a.post("get", `{"labels":{"__name__":"m"}}`).Is(200, `"rows":[]`)
	a.Call("GET /api/v1/rows/regions", nil).Is(200, `"salts":"4000-7fff"`)
}
