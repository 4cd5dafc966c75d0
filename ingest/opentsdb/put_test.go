package opentsdb_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/servertest"
)

const goodPoint = `{"metric":"m","timestamp":1,"value":1,"tags":{"a":"b"}}`

func stored(c servertest.Client, metric string, mentions ...string) {
	c.T.Helper()
	c.Call("GET /api/query?start=0&ms&m=none:"+metric, nil).Is(http.StatusOK, mentions...)
}

func TestPutReplies(t *testing.T) {
	c := servertest.Start(t, server.Options{})
	check := func(flags, body string, status int, want string) {
		t.Helper()
		require.Equal(t, want, strings.TrimSpace(c.Call("POST /api/put"+flags, []byte(body)).Is(status).Body))
	}
	check("", goodPoint, 204, "")
	check("/?sync", "\ufeff\r\n"+goodPoint, 204, "")
	check("?summary=false", goodPoint, 200, `{"success":1,"failed":0}`)
	check("?summary&details", goodPoint, 200, `{"success":1,"failed":0,"errors":[]}`)
	check("?summary&sync&sync_timeout=5", "[null,"+goodPoint+"]", 400, `{"success":1,"failed":1,"timeouts":0}`)
	c.Call("POST /api/put", []byte("[7,"+goodPoint+"]")).Is(400, `"message":"One or more data points had errors"`)
	c.Call("GET /api/stats", nil).Is(200, `"metric":"tsd.rpc.received"`, `"value":"8"`)
	c.Call("GET /api/version", nil).Is(200, `"version":"2.4.0"`)

	other := strings.Replace(goodPoint, `"m"`, `"other"`, 1)
	for body, mention := range map[string]string{
		"": "Missing request content", "[ ]": "No datapoints found in content", "put m 1 1 a=b": "Unable to parse the given JSON",
		"[" + other + ",": "Unable to parse", other + other: "Unable to parse", "[" + other + `,{"tags":{"a":b}}]`: "Unable to parse",
		"[" + other + "," + strings.Repeat("[", 1<<20): "nesting",
	} {
		c.Call("POST /api/put?details", []byte(body)).Is(400, `{"error":{"code":400`, mention)
	}
	c.Call("GET /api/query?start=0&m=sum:other", nil).Is(400, "No such name")
}

func TestOneBadPointFailsAlone(t *testing.T) {
	c := servertest.Start(t, server.Options{})
	cases := [][2]string{
		{`{"timestamp":0}`, "Metric name was empty"},
		{`{"metric":"m:n","timestamp":1,"value":1,"tags":{"a":"b"}}`, "illegal character: ':'"},
		{`{"metric":"m","timestamp":"soon"}`, "Invalid timestamp"},
		{`{"metric":"m","timestamp":1,"value":null}`, "Empty value"},
		{`{"metric":"m","timestamp":1,"value":"x","tags":{ }}`, "Missing tags"},
		{`{"metric":"m","timestamp":1,"value":NaN,"tags":{"a":"b"}}`, "Unable to parse value to a number"},
		{`{"metric":"m","timestamp":1,"value":+INF,"tags":{"a":"b"}}`, "Unable to parse value to a number"},
		{`{"metric":"m","timestamp":1,"value":true,"tags":{"a":"b"}}`, "Unable to parse value to a number"},
		{`{"metric":"m","timestamp":1,"value":18446744073709551615,"tags":{"a":"b"}}`, "Unable to parse value to a number"},
		{`{"metric":"m","timestamp":1700006400000000,"value":1,"tags":{"a":"b"}}`, "invalid timestamp"},
		{fmt.Sprintf(`{"metric":"m","timestamp":%d,"value":1,"tags":{"a":"b"}}`, time.Now().AddDate(1, 0, 0).Unix()), "the latest accepted time"},
		{`{"metric":"m","timestamp":1,"value":1,"tags":{"a":null}}`, "invalid tag value: it is empty"},
		{`null`, "null datapoint"},
	}
	var points []string
	for i, bad := range cases {
		points = append(points, bad[0], fmt.Sprintf(`{"metric":"good","timestamp":%d,"value":%d,"tags":{"a":"b"}}`, i+1, i))
	}
	var reply struct {
		Success, Failed int
		Errors          []struct{ Error string }
	}
	require.NoError(t, json.Unmarshal([]byte(c.Call("POST /api/put?details", []byte("["+strings.Join(points, ",")+"]")).Is(400).Body), &reply))
	require.Equal(t, [3]int{len(cases), len(cases), len(cases)}, [3]int{reply.Success, reply.Failed, len(reply.Errors)})
	for i, bad := range cases {
		require.Contains(t, reply.Errors[i].Error, bad[1])
		stored(c, "good", fmt.Sprintf(`"%d000":%d`, i+1, i))
	}
}

func TestWhatWritersPost(t *testing.T) {
	c := servertest.Start(t, server.Options{})
	var telegraf bytes.Buffer
	z := gzip.NewWriter(&telegraf)
	fmt.Fprint(z, "[{\"metric\":\"telegraf\",\"timestamp\":1,\"value\":\"42\",\"tags\":{\"a\":\"b\"}}\n,{\"metric\":\"telegraf\",\"timestamp\":2,\"value\":\"0.5\",\"tags\":{\"a\":\"b\"}}\n]")
	require.NoError(t, z.Close())
	c.Call("POST /api/put", telegraf.Bytes(), "Content-Encoding: gzip", "Content-Type: applicaton/json").Is(204) //nolint:misspell // as Telegraf did
	stored(c, "telegraf", `{"1000":42,"2000":0.5}`)
	c.Call("POST /api/put", telegraf.Bytes()[:20], "Content-Encoding: gzip").Is(400)

	c.Call("POST /api/put", []byte(`[{"tags": {"host": "h", "cpu": 0}, "metric": "tcollector", "value": 42.0, "timestamp": 1.9, "more": [{}]},
		{"metric":"t\u0063ollector","timestamp":"3","value":9007199254740993,"tags":{"cpu":"0","host":"\u0068"}}]`)).Is(204)
	stored(c, "tcollector", `"tags":{"cpu":"0","host":"h"}`, `{"1000":42.0,"3000":9007199254740993}`)

	// The last write wins, whatever the type and the unit.
	c.Call("POST /api/put", []byte(`[{"metric":"m","timestamp":1700006400,"value":1,"tags":{"a":"b"}},
		{"metric":"m","timestamp":1700006400000,"value":2.5,"tags":{"a":"b"}}]`)).Is(204)
	stored(c, "m", `{"1700006400000":2.5}`)
}
