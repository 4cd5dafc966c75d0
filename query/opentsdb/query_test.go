package opentsdb_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/model/value"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/auth"
	"github.com/halitedb/halite/server/servertest"
)

func TestFilters(t *testing.T) {
	d := start(t).put("m", "host=web01 0:1", "host=Web02 0:2", "host=xweb01x 0:4", "host=db.1 0:8", "dc=x 0:16")
	for filters, want := range map[string]int{
		"host=*": 15, "host=web01|db.1": 9, "host=web*": 3, "host=wildcard(web*)": 1, "host=wildcard(w*1)": 1, "host=iwildcard(*EB0*)": 7,
		"host=wildcard(db.*)": 8, "host=iliteral_or(WEB02|DB.1)": 10, "host=not_literal_or(web01|web02)": 14, "host=not_iliteral_or(web01|web02)": 12,
		"host=regexp(web)": 5, "host=regexp(^web)": 1, `host=regexp(^[a-z]{2,3}\W?\d+$)`: 9, "host=regexp((?:1x|2)$)": 6, "host=regexp(.*)": 15,
		"host=web01|db.1,host=db.1|Web02": 8, "host=*1*, host=not_literal_or(db.1)": 5,
	} {
		d.gives("sum:m{}{"+filters+"}", fmt.Sprint("0:", want))
	}
	d.gives("sum:m{host=regexp(eb0)}", "0:2 | 0:1 | 0:4")
	d.gives("none:m{}{host=web*}", "0:2 | 0:1")
	d.gives("sum:m{host=x}", "") // a value of some other key is known
}

func TestBadQueriesAreRefused(t *testing.T) {
	d := start(t).put("m", seriesP...)
	for m, mention := range map[string]string{
		"sum:x": "No such name for 'metrics': 'x'", "sum:m{k=*}": "No such name for 'tagk': 'k'", "sum:m{host=a|zz}": "'tagv': 'zz'",
		"m": "an aggregator", "SUM:m": "no such aggregation function", "sum:m{host=a": "unbalanced", "sum:m{host}": "key=value",
		"sum:m{host=a}x": "missing '}'", "sum:m{host=not_key(a)}": "filter of the type", "sum:m{host=wildcard(a)}": "asterisk",
		"sum:m{host=regexp((?<=a)b)}": "error parsing regexp", "sum:1m:m": "downsampling specifier", "sum:1m-none:m": "none aggregator",
		"sum:1x-avg:m": "invalid duration", "sum:0m-avg:m": "invalid duration", "sum:1m-avg-scalar:m": "fill policy",
		"sum:rate{counter,x}:m": "not a number", "sum:percentiles[99]:m": "histogram_quantile", "sum:99999999999y-avg:m": "limit",
	} {
		d.query(m, 0, 300).Is(http.StatusBadRequest, `{"error":{"code":400,"message":`, mention)
	}
	for path, mention := range map[string]string{
		"m=sum:m": "Missing start time", "start=10&end=5&m=sum:m": "must be greater", "start=1": "Missing sub queries",
		"start=1h30m-ago&m=sum:m": "invalid duration", "start=1&tz=Mars/Base&m=sum:m": "Invalid timezone", "start=1&tsuid=sum:12": "invalid TSUID",
		"start=1&tsuid=sum:000009": "No such unique ID", "start=1&m=sum:m&method_override=delete": "method_override",
	} {
		d.get("/api/query?"+path).Is(http.StatusBadRequest, mention)
	}
	for body, mention := range map[string]string{
		"": "Missing request content", "{": "Unable to parse the given JSON", `{"start":1}`: "Missing sub queries",
		`{"start":1,"queries":[null]}`: "Missing the aggregation", `{"start":1,"queries":[{"aggregator":"sum"}]}`: "Missing the metric",
		`{"start":1,"queries":[{"aggregator":"sum","metric":"m","filters":[{"type":"regexp","tagk":"host","filter":"a)|(b"}]}]}`: "error parsing",
	} {
		d.post("/api/query", body).Is(http.StatusBadRequest, mention)
	}
	d.post("/api/query", strings.Repeat(" ", 2<<20)).Is(http.StatusRequestEntityTooLarge, "limit")
	d.get("/api/nothing").Is(http.StatusNotFound, "Endpoint not found")
	d.get("/api/uid/uidmeta").Is(http.StatusNotFound, "Endpoint not found")
	d.post("/api/tree/rule", "{}").Is(http.StatusNotFound, "Endpoint not found")
	d.get("/api/query/exp").Is(http.StatusMethodNotAllowed, "Method not allowed")
	d.get("/api/put").Is(http.StatusMethodNotAllowed, "Method not allowed")
	d.get("/api/search/tsmeta").Is(http.StatusBadRequest, "lookup")
}

func TestQueriesAreBounded(t *testing.T) {
	d := tsd{servertest.Start(t, server.Options{Queries: promapi.Options{Memory: 32 << 20}})}.put("m", seriesP...)
	d.get("/api/query?start=1&m=sum:1ms-avg-zero:m").Is(http.StatusRequestEntityTooLarge, "memory limit")
	d.query("sum:m{host=regexp("+strings.Repeat(`\pL{999}`, 2000)+")}", 0, 1).Is(http.StatusRequestEntityTooLarge, "memory limit")
	require.Equal(t, "0:10.0 10:112.5 20:165.0 30:209.5 40:4.0", pointsOf(t, d.get("/api/query?start=1&m=sum:1ms-avg:m")))
}

func TestWhatGrafanaSends(t *testing.T) {
	d := start(t).put("m", seriesS...).put("r", seriesR)
	target := `{"refId":"A","datasource":{"uid":"x"},"metric":"m","aggregator":"sum","downsample":"500ms-avg-","counterMax":"",
		"filters":[{"type":"wildcard","tagk":"dc","filter":"y*","groupBy":true}],"tags":{}}`
	r := d.post("/api/query", `{"start":1700006400000,"showQuery":true,"globalAnnotations":true,"queries":[`+target+","+target+"]}")
	result := `{"metric":"m","tags":{"dc":"y","host":"c"},"aggregateTags":[],"dps":{"1700006400":4},"query":{
		"index":%d,"aggregator":"sum","metric":"m","tsuids":null,"downsample":"500ms-avg-","rate":false,"rateOptions":null,"explicitTags":false,
		"filters":[{"tagk":"dc","filter":"y*","type":"wildcard","group_by":true}],"tags":{"dc":"wildcard(y*)"}}}`
	d.isJSON(r, "["+fmt.Sprintf(result, 0)+","+fmt.Sprintf(result, 1)+"]")

	d.post("/api/query?arrays=true", `{"start":"1700006400","end":1700006430,"queries":[{"metric":"r","aggregator":"sum","rate":"true",
		"rateOptions":{"counter":true,"counterMax":1.8446744073709552e19,"resetValue":"5"}}]}`).
		Is(http.StatusOK, `"dps":[[1700006410,6.0],[1700006420,0.0],[1700006430,5.0]]`)

	filters, tags := `"filters":[{"type":"literal_or","tagk":"host","filter":"a"}]`, `"tags":{"host":"b"}`
	for fields, want := range map[string]string{filters + "," + tags: "0:2", tags + "," + filters: "0:1", tags + `,"filters":[]`: "0:2"} {
		require.Equal(t, want, pointsOf(t, d.post("/api/query", `{"start":1,"queries":[{"metric":"m","aggregator":"sum",`+fields+`}]}`)))
	}
	d.get("/api/aggregators").Is(http.StatusOK, `"ep999r7"`)
	require.Equal(t, 35, strings.Count(d.get("/api/aggregators").Body, ",")+1)
	require.Equal(t, 7, strings.Count(d.get("/api/config/filters").Body, `"examples"`))
}

func TestCompressedQueryWithStats(t *testing.T) {
	d := start(t).put("m", seriesR)
	var body bytes.Buffer
	z := gzip.NewWriter(&body)
	fmt.Fprint(z, `{"start":1,"showStats":true,"showSummary":true,"queries":[{"metric":"m","aggregator":"sum"}]}`)
	require.NoError(t, z.Close())
	d.Call("POST /api/query/", body.Bytes(), "Content-Encoding: gzip").
		Is(http.StatusOK, `"stats":{"emittedDPs":4,"queryIndex":0}},{"statsSummary":{"emittedDPs":4,`)
}

func TestEitherProtocolReadsTheOther(t *testing.T) {
	d := start(t).put("sys.cpu", "host=a 0:9007199254740993")
	d.Query(`{"sys.cpu",host="a"}`, epoch).Is(http.StatusOK, `"9007199254740992"`)

	at := func(offset int64, v float64) []byte {
		return servertest.WriteBody(t, `job:up{instance="h:9100"}`, servertest.At(epoch+offset, v))
	}
	for offset, v := range []float64{1, math.Float64frombits(value.StaleNaN), math.NaN(), 2, math.Inf(1)} {
		d.Call("POST /api/v1/write", at(int64(offset), v)).Is(http.StatusNoContent)
	}
	body := `{"start":1700006400,"end":%d,"queries":[{"metric":"job:up","aggregator":"sum","tags":{"instance":"h:9100"}}]}`
	require.Equal(t, "0:1.0 3:2.0", pointsOf(t, d.post("/api/query", fmt.Sprintf(body, epoch+3))))
	d.post("/api/query", fmt.Sprintf(body, epoch+4)).Is(http.StatusBadRequest, "infinite")
}

func TestDeleteRemovesExactlyWhatIsNamed(t *testing.T) {
	d := start(t).put("m", "host=a 0:1 10:2 20:3 30:4", "host=a,dc=x 10:5", "host=b 10:6", "host=b,dc=x 10:7")
	require.Equal(t, "10:2 20:3", pointsOf(t, d.Call("DELETE "+queryPath("sum:explicit_tags:m{host=a}", 10, 20), nil)))
	d.gives("none:m", "10:5 | 10:7 | 0:1 30:4 | 10:6")

	d.get("/api/query/last?timeseries=m{host=b}&back_scan=999999").Is(http.StatusOK, `"000001000001000001"`)
	d.post("/api/query", `{"start":1,"delete":true,"queries":[{"aggregator":"sum","tsuids":["000001000001000001"]}]}`).Is(http.StatusOK)
	d.gives("none:m", "10:5 | 10:7 | 0:1 30:4")

	// One bad sub-query, and nothing goes.
	d.Call("DELETE "+queryPath("sum:m", 0, 300)+"&m=sum:x", nil).Is(http.StatusBadRequest)
	d.Call("DELETE "+queryPath("sum:m{dc=*}", 0, 300), nil).Is(http.StatusOK)
	d.gives("none:m", "0:1 30:4")
}

func TestChangesNeedTheirRights(t *testing.T) {
	all := auth.List{"default"}
	path, tokens := servertest.AuthFile(t,
		auth.Entry{Name: "reader", Read: all}, auth.Entry{Name: "writer", Read: all, Write: all}, auth.Entry{Name: "admin", Read: all, Admin: all})
	d := servertest.Start(t, server.Options{AuthFile: path})
	call := func(who, line, body string) servertest.Reply {
		return d.Call(line, []byte(body), "Authorization: Bearer "+tokens[who])
	}
	for _, c := range []struct{ refused, allowed, line, body string }{
		{"reader", "writer", "POST /api/put", `{"metric":"m","timestamp":1,"value":1,"tags":{"a":"b"}}`},
		{"reader", "writer", "GET /api/uid/assign?metric=x", ""},
		{"reader", "writer", "POST /api/annotation?start_time=1&notes=x", ""},
		{"reader", "writer", "PUT /api/annotation/bulk", "[]"},
		{"writer", "admin", "DELETE /api/annotation?start_time=1", ""},
		{"writer", "admin", "DELETE /api/annotation/bulk?start_time=1&global", ""},
		{"writer", "admin", "DELETE /api/query?start=5&m=sum:m", ""},
		{"writer", "admin", "POST /api/query/", `{"start":5,"DELETE":"true","queries":[{"metric":"m","aggregator":"sum"}]}`},
		{"writer", "admin", "POST /api/query", `{"start":5,"delete":true,"queries":[{"metric":"m","aggregator":"sum"}]}`},
	} {
		call(c.refused, c.line, c.body).Is(http.StatusForbidden)
		require.Less(t, call(c.allowed, c.line, c.body).Status, 300, c.line)
	}
	call("reader", "GET /api/query?start=1&delete=true&m=sum:m", "").Is(http.StatusOK, `{"1":1}`)
	call("reader", "GET /api/query?start=1&m=sum:m", "").Is(http.StatusOK, `{"1":1}`)
}

func TestGraphiteFunctions(t *testing.T) {
	d := start(t).put("m", "host=a 0:1 10:-3 20:8 30:2", "host=b 0:4 10:0 30:5").put("n", "host=a 0:2 10:2 40:7")
	get := func(expression string) servertest.Reply {
		return d.get(fmt.Sprintf("/api/query/gexp?start=%d&end=%d&exp=%s", epoch, epoch+300, url.QueryEscape(expression)))
	}
	for expression, want := range map[string]string{
		"scale(absolute(sum:m{host=a}), 0.5)":               "0:0.5 10:1.5 20:4.0 30:1.0",
		"firstDiff(sum:m{host=a})":                          "0:0.0 10:-4.0 20:11.0 30:-6.0",
		"movingAverage(sum:m{host=a},2)":                    "0:1.0 10:-1.0 20:2.5 30:5.0",
		"movingAverage(sum:m{host=b},'21s')":                "0:4.0 10:2.0 30:2.5",
		"highestMax(sum:m{host=*},1)":                       "0:1 10:-3 20:8 30:2",
		"highestCurrent(sum:m{host=*},1)":                   "0:4 10:0 30:5",
		"timeShift(sum:n,'1m')":                             "60:2 70:2 100:7",
		"sumSeries(sum:m{host=*},sum:n{host=*})":            "0:3.0 10:-1.0 20:8.0 30:2.0 40:7.0 | 0:4.0 10:0.0 30:5.0",
		"difference(sum:n,scale(sum:n,3))":                  "0:-4.0 10:-4.0 40:-14.0",
		"multiply(sum:n,sum:n,sum:rate{counter,9,9}:n)":     "0:0.0 10:0.0 40:8.166666666666666",
		"divideSeries(sum:m{host=a},sum:n{host=regexp(a)})": `0:0.5 10:-1.5 20:"NaN" 30:"NaN" 40:0.0`,
	} {
		require.Equal(t, want, pointsOf(t, get(expression)), expression)
	}
	get("alias(sum:m{host=*},'load of @host')").Is(http.StatusOK, `"metric":"load of b"`)
	for expression, mention := range map[string]string{
		"nothing(sum:m)": "not been implemented", "scale(sum:m)": "takes a series and 1", "scale(sum:m,x)": "not a number",
		"scale(sum:m,1e308)": "infinite", "movingAverage(sum:m,0)": "invalid duration",
		strings.Repeat("absolute(", 40) + "sum:m" + strings.Repeat(")", 40): "nested",
	} {
		get(expression).Is(http.StatusBadRequest, mention)
	}
}

func TestExpressions(t *testing.T) {
	d := start(t).put("m", "host=a 0:1 60:3", "host=b 0:4").put("n", "host=a 0:2 60:2")
	request := func(rest string) string {
		return `{"time":{"start":1700006400,"end":1700006700,"aggregator":"sum","downsampler":{"interval":"1m","aggregator":"avg"}},
			"filters":[{"id":"f","tags":[{"type":"wildcard","tagk":"host","filter":"*","groupBy":true}]}],
			"metrics":[{"id":"a","metric":"m","filter":"f"},{"id":"b","metric":"n","filter":"f","fillPolicy":{"policy":"scalar","value":10}},
				{"id":"before","metric":"n","filter":"f","timeOffset":"1m-ago"}],` + rest + "}"
	}
	body := request(`"expressions":[{"id":"e","expr":"-a + b * 2"}],"outputs":[{"id":"e","alias":"mine"}]`)
	d.isJSON(d.post("/api/query/exp", body), `{"query":`+body+`,"outputs":[{"id":"e","alias":"mine",
		"dps":[[1700006400000,3,16],[1700006460000,1,"NaN"]],
		"dpsMeta":{"firstTimestamp":1700006400000,"lastTimestamp":1700006460000,"setCount":2,"series":2},
		"meta":[{"index":0,"metrics":["timestamp"]},{"index":1,"metrics":["m","n"],"commonTags":{"host":"a"},"aggregatedTags":[]},
			{"index":2,"metrics":["m","n"],"commonTags":{"host":"b"},"aggregatedTags":[]}]}]}`)
	d.post("/api/query/exp", request(`"expressions":[{"id":"f","expr":"e > 0 && !before"},{"id":"e","expr":"a % b","join":{"operator":"intersection"}}]`)).
		Is(http.StatusOK, `"dps":[[1700006400000,1.0],[1700006460000,0.0],[1700006520000,"NaN"]]`, `"dps":[[1700006400000,1.0],[1700006460000,1.0]]`)
	for expression, mention := range map[string]string{"e + a": "Circular", "z": "No metric or expression", "f(a)": "only numbers", "a +": "Invalid expression", "1": "no metric"} {
		d.post("/api/query/exp", request(`"expressions":[{"id":"e","expr":"`+expression+`"}]`)).Is(http.StatusBadRequest, mention)
	}
}
