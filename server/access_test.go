package server_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang/snappy"
	"github.com/prometheus/prometheus/prompb"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/auth"
	"github.com/halitedb/halite/server/servertest"
)

// The callers. Their grants are on the table "a", but for the neighbour, who is the admin of "b".
var callers = []auth.Entry{
	{Name: "reader", Read: auth.List{"a"}},
	{Name: "writer", Write: auth.List{"a"}},
	{Name: "admin", Admin: auth.List{"a"}},
	{Name: "neighbour", Admin: auth.List{"b"}},
	{Name: "monitor", Roles: auth.List{"monitor"}},
	{Name: "peer", Roles: auth.List{"peer"}},
	{Name: "operator", Roles: auth.List{"operator"}},
}

// Who may call an endpoint for the table "a".
const (
	anyone    = "nobody impostor " + signedIn
	signedIn  = "reader writer admin neighbour monitor peer operator"
	readers   = "reader admin operator"
	writers   = "writer admin operator"
	admins    = "admin operator"
	monitors  = "monitor operator"
	operators = "operator"
)

// An endpoint is a route or a gRPC method, and a harmless request for it.
type endpoint struct {
	allowed string
	methods string // of HTTP; none for gRPC
	target  string // the pattern's path, and parameters
	body    any    // a string or bytes, or a message for gRPC
	shows   bool   // the reply holds some of the table's data
}

const (
	sampled  = 1_700_000_040 // in seconds; old enough for results to be cached
	span     = "start=1699990000&end=1700010000"
	matching = "?match[]=m&" + span
)

// endpoints lists everything on the port. Whoever adds to the port says here who may call it.
func endpoints(t *testing.T) []endpoint {
	read, err := (&prompb.ReadRequest{Queries: []*prompb.Query{{
		EndTimestampMs: 2000 * sampled, Matchers: []*prompb.LabelMatcher{{Name: "__name__", Value: "m"}},
	}}}).Marshal()
	require.NoError(t, err)
	const filter = `{"filter":{"selector":"m"}}`
	all := []endpoint{
		{readers, "GET POST", "/api/v1/query?query=m&time=1700000040", nil, true},
		{readers, "GET POST", "/api/v1/query_range?query=m&step=60&" + span, nil, true},
		{readers, "GET POST", "/api/v1/query_exemplars?query=m&" + span, nil, true},
		{readers, "GET POST", "/api/v1/series" + matching, nil, true},
		{readers, "GET POST", "/api/v1/labels", nil, true},
		{readers, "GET POST", "/api/v1/export" + matching, nil, true},
		{readers, "GET", "/api/v1/label/{name}/values", nil, true},
		{readers, "GET", "/api/v1/metadata", nil, true},
		{readers, "GET", "/api/v1/status/tsdb", nil, true},
		{readers, "GET", "/api/v1/status/queries", nil, true},
		{readers, "GET", "/federate?match[]=m", nil, true},
		{readers, "POST", "/api/v1/read", snappy.Encode(nil, read), true},
		{readers, "POST", "/api/v1/rows/get", `{"labels":{"__name__":"m"},"family":"NOTES","all":true}`, true},
		{readers, "POST", "/api/v1/rows/scan", filter, true},
		{readers, "POST", "/api/v1/rows/count", filter, false},
		{readers, "", "/halite.rows.v1.Rows/Get", &rowsv1.GetRequest{Labels: map[string]string{"__name__": "m"}, Family: rowsv1.Family_NOTES, All: true}, true},
		{readers, "", "/halite.rows.v1.Rows/Scan", &rowsv1.ScanRequest{Filter: &rowsv1.Filter{Selector: "m"}}, true},
		{readers, "GET", "/api/query?start=1699990000&m=none:m", nil, true},
		{readers, "GET", "/api/suggest?type=tagv", nil, true},
		{readers, "GET", "/api/search/lookup?m=m", nil, true},
		{readers, "GET", "/api/annotation?start_time=1700000040", nil, true},
		{readers, "GET", "/api/annotations?start_time=1699990000", nil, true},

		{admins, "GET", "/api/v1/admin/tables/{name}", nil, true},
		{operators, "GET", "/debug/pprof/profile?seconds=1", nil, false},
		{operators, "GET", "/debug/pprof/trace?seconds=0.001", nil, false},
		{operators, "POST", "/api/v1/admin/snapshots", "a body, so that none is held", false},
	}
	add := func(allowed, methods, prefix, paths string) {
		for path := range strings.FieldsSeq(paths) {
			all = append(all, endpoint{allowed: allowed, methods: methods, target: prefix + path})
		}
	}
	add(anyone, "GET", "/", "{$} assets/{file} -/healthy -/ready")
	add(anyone, "", "/grpc.health.v1.Health/", "Check List")
	add(signedIn, "", "/grpc.", "health.v1.Health/Watch reflection.v1.ServerReflection/ServerReflectionInfo reflection.v1alpha.ServerReflection/ServerReflectionInfo")
	add(signedIn, "GET", "/api/v1/", "whoami")
	add(monitors, "GET", "/", "metrics")

	add(readers, "GET", "/api/v1/", "alertmanagers alerts features notifications rules scrape_pools targets targets/metadata")
	add(readers, "GET", "/api/v1/status/", "buildinfo config flags runtimeinfo tsdb/blocks walreplay")
	add(readers, "GET POST", "/api/v1/", "format_query parse_query rows/regions")
	add(readers, "", "/halite.rows.v1.Rows/", "Count Regions")
	add(readers, "GET POST", "/api/", "query/{$} query/last search/{type} aggregators config config/filters")
	add(readers, "GET", "/api/", "query/gexp stats status version")
	add(readers, "GET POST PUT DELETE", "/api/", "{endpoint} annotation/ config/ query/ search/ stats/ tree/ uid/")
	add(readers, "POST", "/api/", "query query/exp suggest search/lookup")

	add(writers, "POST", "/", "api/v1/write api/v1/import api/v1/import/parcel api/v1/rows/put v1/metrics api/v1/otlp/v1/metrics api/put api/put/{$}")
	add(writers, "", "/", "halite.rows.v1.Rows/Put opentelemetry.proto.collector.metrics.v1.MetricsService/Export")
	add(writers, "GET POST", "/api/", "uid/assign")
	add(writers, "POST PUT", "/api/", "annotation annotation/bulk")

	add(admins, "POST", "/api/v1/", "rows/delete admin/queries/{id}/kill")
	add(admins, "POST PUT", "/api/v1/admin/", "tsdb/delete_series")
	add(admins, "GET", "/api/v1/admin/", "regions")
	add(admins, "PATCH", "/api/v1/admin/", "tables/{name}")
	add(admins, "", "/halite.rows.v1.Rows/", "Delete")
	add(admins, "DELETE", "/api/", "query annotation annotation/bulk")

	add(operators, "GET", "/api/v1/admin/", "status activity tables snapshots/{snapshot}/runs/{run}")
	add(operators, "POST", "/api/v1/admin/", "flush compact clock/confirm regions/{id}/split regions/{id}/move regions/{id}/release")
	add(operators, "POST PUT", "/api/v1/admin/", "tsdb/clean_tombstones")
	add(operators, "POST DELETE", "/api/v1/admin/", "tables/{name} drain drain/{server}")
	add(operators, "POST", "/", "-/reload")
	add(operators, "GET", "/debug/", "pprof/")
	add(operators, "GET POST", "/debug/", "pprof/symbol")

	var each []endpoint
	for _, e := range all {
		for method := range strings.SplitSeq(e.methods, " ") {
			e.methods = method
			each = append(each, e)
		}
	}
	return each
}

func (e endpoint) String() string {
	path, _, _ := strings.Cut(e.target, "?")
	return strings.TrimSpace(e.methods + " " + path)
}

// A walker calls endpoints of a server that has the callers, and the tables "a" and "b".
type walker struct {
	servertest.Client
	rpc    *grpc.ClientConn
	tokens map[string]string
}

func newWalker(t *testing.T) walker {
	authFile, tokens := servertest.AuthFile(t, callers...)
	tokens["impostor"] = "halite_wrong"
	w := walker{Client: servertest.Start(t, server.Options{AuthFile: authFile, Queries: promapi.Options{SlowQuery: time.Nanosecond}}), tokens: tokens}
	w.rpc = dial(t, w.URL, grpc.WithTransportCredentials(insecure.NewCredentials()))
	w.operate("POST /api/v1/admin/tables/a", nil)
	w.operate("POST /api/v1/admin/tables/b", nil)
	return w
}

func dial(t *testing.T, url string, options ...grpc.DialOption) *grpc.ClientConn {
	conn, err := grpc.NewClient(url[strings.LastIndex(url, "/")+1:], options...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (w walker) operate(line string, body []byte) {
	w.T.Helper()
	reply := w.Call(line, body, "Authorization: Bearer "+w.tokens["operator"])
	require.Less(w.T, reply.Status, 300, reply.Body)
}

// call returns 401 or 403 for a refusal in either protocol, and all that the reply shows.
func (w walker) call(e endpoint, caller, table string, byPrefix bool) (code int, shown string) {
	var headers []string
	if token := w.tokens[caller]; token != "" {
		headers = append(headers, "Authorization: Bearer "+token)
	}
	if e.methods == "" {
		return w.callRPC(e, append(headers, "X-Scope-OrgID: "+table))
	}
	target := strings.NewReplacer("{$}", "", "label/{name}", "label/__name__", "{name}", table, "{id}", "999999", "{", "", "}", "").Replace(e.target)
	if strings.Contains(e.target, "tables/{name}") {
		table = "b" // the neighbour's rights there must not count
	}
	if byPrefix {
		target = "/t/" + table + target
	} else {
		headers = append(headers, "X-Scope-OrgID: "+table)
	}
	var body []byte
	if e.body != nil {
		body = fmt.Appendf(nil, "%s", e.body)
	}
	reply := w.Call(e.methods+" "+target, body, headers...)
	if plain, err := snappy.Decode(nil, []byte(reply.Body)); err == nil {
		reply.Body = string(plain)
	}
	reply.Header.Del("Date")
	reply.Header.Del("Content-Length")
	return reply.Status, fmt.Sprint(reply.Header, reply.Body)
}

func (w walker) callRPC(e endpoint, headers []string) (code int, shown string) {
	ctx, cancel := context.WithCancel(w.T.Context())
	defer cancel()
	for _, header := range headers {
		ctx = metadata.AppendToOutgoingContext(ctx, strings.Split(header, ": ")...)
	}
	stream, err := w.rpc.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, e.target)
	require.NoError(w.T, err)
	request, ok := e.body.(proto.Message)
	if !ok {
		request = new(emptypb.Empty)
	}
	_ = stream.SendMsg(request) // RecvMsg has the status
	var answer emptypb.Empty
	err = stream.RecvMsg(&answer)
	require.NotEqual(w.T, codes.Unimplemented, status.Code(err), e)
	code = map[codes.Code]int{codes.OK: 200, codes.Unauthenticated: 401, codes.PermissionDenied: 403, codes.Internal: 500}[status.Code(err)]
	return code, fmt.Sprintf("%v %s", err, answer.ProtoReflect().GetUnknown())
}

func TestEveryEndpointIsKnown(t *testing.T) {
	var known []string
	for _, e := range endpoints(t) {
		known = append(known, e.String())
	}
	mounted := server.Endpoints(t)
	for _, name := range mounted {
		require.True(t, slices.Contains(known, name), "say in access_test.go who may call %q", name)
	}
	require.ElementsMatch(t, known, mounted)
}

func TestEveryEndpointIsGuarded(t *testing.T) {
	w := newWalker(t)
	for i, e := range endpoints(t) {
		for caller := range strings.FieldsSeq(anyone) {
			if slices.Contains(strings.Fields(e.allowed), caller) {
				table := "a"
				if e.allowed == operators && strings.Contains(e.target, "{name}") {
					table = "spare" // it is created and dropped
				}
				code, shown := w.call(e, caller, table, i%2 == 0)
				require.NotContains(t, []int{401, 403, 405, 500}, code, "%s as %s: %s", e, caller, shown)
				continue
			}
			want := http.StatusForbidden
			if caller == "nobody" || caller == "impostor" {
				want = http.StatusUnauthorized
			}
			for _, byPrefix := range []bool{false, true} {
				code, shown := w.call(e, caller, "a", byPrefix)
				require.Equal(t, want, code, "%s as %s: %s", e, caller, shown)
				_, ifAbsent := w.call(e, caller, "z", byPrefix)
				require.Equal(t, shown, strings.NewReplacer(`"z"`, `"a"`, `"z\"`, `"a\"`).Replace(ifAbsent), "%s as %s tells whether a table exists", e, caller)
			}
		}
	}
}

func TestNothingLeaksAcrossTables(t *testing.T) {
	const canary, secret = "canary", "canary-table"
	w := newWalker(t)
	w.operate("POST /api/v1/admin/tables/"+secret, nil)
	// Both tables have the metric m, so that the same requests, and cache keys, fit both.
	for table, word := range map[string]string{secret: canary, "a": "own"} {
		samples := []prompb.Sample{at(sampled, 1), at(time.Now().Unix()-1, 1)}
		m, label := prompb.Label{Name: "__name__", Value: "m"}, prompb.Label{Name: word, Value: word}
		body, err := (&prompb.WriteRequest{
			Metadata: []prompb.MetricMetadata{{MetricFamilyName: "m", Type: prompb.MetricMetadata_GAUGE, Help: word}},
			Timeseries: []prompb.TimeSeries{
				{Labels: []prompb.Label{m, label}, Samples: samples},
				{Labels: []prompb.Label{m}, Samples: samples, Exemplars: []prompb.Exemplar{{Labels: []prompb.Label{label}, Timestamp: 1000 * sampled}}},
				{Labels: []prompb.Label{{Name: "__name__", Value: word}}, Samples: samples},
			},
		}).Marshal()
		require.NoError(t, err)
		w.operate("POST /t/"+table+"/api/v1/write", snappy.Encode(nil, body))
		w.operate("POST /t/"+table+"/api/v1/rows/put", fmt.Appendf(nil, `{"series":[{"labels":{"__name__":"m"},"family":"NOTES","cells":{"times":[1],"kinds":["NOTE"],"values":[0],"texts":[%q]}}]}`, word))
		w.operate("POST /t/"+table+"/api/annotation", fmt.Appendf(nil, `{"startTime":%d,"description":%q}`, sampled, word))
	}

	for range 2 { // from memory, and from runs
		for _, e := range endpoints(t) {
			if e.allowed == operators || e.allowed == monitors {
				continue
			}
			// The operator's call fills the caches, and shows that the request could find the canary.
			if code, shown := w.call(e, "operator", secret, true); e.shows {
				require.Equal(t, http.StatusOK, code, "%s: %s", e, shown)
				require.Contains(t, shown, canary, e)
			}
			_, shown := w.call(e, "admin", "a", true)
			require.NotContains(t, shown, canary, e)
		}
		w.operate("POST /api/v1/admin/flush", nil)
	}

	admin := "Authorization: Bearer " + w.tokens["admin"]
	for _, path := range []string{"/api/v1/whoami", "/api/v1/admin/tables/a"} {
		require.Equal(t, w.Call("GET /t/absent"+path, nil, admin).Is(200).Body, w.Call("GET /t/"+secret+path, nil, admin).Body)
	}
	w.Call("GET /api/v1/whoami", nil, admin).Is(200, `"name":"admin"`, `"tables":[{"name":"a","read":true,"write":true,"admin":true}]`)
	w.Call("GET /t/a/api/v1/labels", nil, admin, "X-Scope-OrgID: "+secret).Is(400, "two tables")
	code, _ := w.callRPC(endpoint{target: "/halite.rows.v1.Rows/Regions"}, []string{admin, "X-Scope-OrgID: a", "X-Scope-OrgID: " + secret})
	require.NotEqual(t, http.StatusOK, code)
}

func TestDeleteOnAQueryRouteNeedsAnAdmin(t *testing.T) {
	w := newWalker(t)
	w.operate("POST /t/a/api/v1/write", servertest.WriteBody(t, "m", at(sampled, 7)))
	remove := endpoint{methods: "POST", target: "/api/query", body: `{"start":1699990000,"delete":true,"queries":[{"metric":"m","aggregator":"sum"}]}`}
	look := endpoint{methods: "GET", target: "/api/v1/query?query=m&time=1700000040"}
	for _, caller := range []string{"reader", "admin"} {
		code, shown := w.call(remove, caller, "a", true)
		require.Equal(t, caller == "reader", code == http.StatusForbidden, shown)
		_, shown = w.call(look, caller, "a", true)
		require.Equal(t, caller == "reader", strings.Contains(shown, `"7"`), shown)
	}
}

func TestAWriterCannotReadAnAnnotationByEditingIt(t *testing.T) {
	w := newWalker(t)
	w.operate("POST /t/a/api/annotation", fmt.Appendf(nil, `{"startTime":%d,"description":"canary"}`, sampled))
	edit := fmt.Sprintf(`{"startTime":%d,"notes":"own"}`, sampled)
	for target, body := range map[string]string{"/api/annotation": edit, "/api/annotation/bulk": "[" + edit + "]"} {
		for _, caller := range []string{"writer", "admin"} {
			code, shown := w.call(endpoint{methods: "POST", target: target, body: body}, caller, "a", true)
			require.Equal(t, http.StatusOK, code, shown)
			require.Contains(t, shown, `"notes":"own"`)
			require.Equal(t, caller == "admin", strings.Contains(shown, "canary"), "%s as %s: %s", target, caller, shown)
		}
	}
}
