//go:build e2e

package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang/snappy"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/halitedb/halite/client/rowsv1"
)

const (
	mib = 1 << 20
	// limitsBudget is the server's --memory, which its peak must stay under.
	limitsBudget = 512 * mib
)

// A limitCase makes a request of any size, which is tried just under a limit and far over it.
type limitCase struct {
	name        string
	under, over int
	request     func(n int) limitRequest
	refusal     int
	mention     string
}

type limitRequest struct {
	line    string
	body    []byte
	headers []string
}

// A meteredDaemon is judged by its own CPU time, which a busy machine does not change.
type meteredDaemon struct{ *daemon }

func startMetered(t *testing.T) meteredDaemon {
	return meteredDaemon{startHalite(t, "--memory", fmt.Sprint(limitsBudget/mib, "MiB"))}
}

func (d meteredDaemon) metric(name string) float64 {
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(d.Call("GET /metrics", nil).Is(http.StatusOK).Body)
	require.NotNil(d.T, match, name)
	value, err := strconv.ParseFloat(match[1], 64)
	require.NoError(d.T, err)
	return value
}

func (d meteredDaemon) peakBytes() int {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.cmd.Process.Pid))
	require.NoError(d.T, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(text)[1]))
	require.NoError(d.T, err)
	return kib << 10
}

// refuses requires that some requests take under a second, stay within the budget, and leave the server healthy.
func (d meteredDaemon) refuses(send func()) {
	before := d.metric("process_cpu_seconds_total")
	send()
	took := d.metric("process_cpu_seconds_total") - before
	d.T.Logf("%.2f s of CPU, peak %d MiB", took, d.peakBytes()/mib)
	require.Less(d.T, took, 1.0)
	require.Less(d.T, d.peakBytes(), limitsBudget)
	d.Write("healthy", at(1, 7))
	d.Query("healthy", 1).Is(http.StatusOK, `"7"`)
}

// exchange writes the request while it reads the reply, which may come long before the request ends.
func (d meteredDaemon) exchange(r limitRequest) (status int, body string) {
	conn, err := net.Dial("tcp", d.address)
	require.NoError(d.T, err)
	var sending sync.WaitGroup
	defer sending.Wait()
	defer conn.Close()
	head := fmt.Sprintf("%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n%s\r\n", r.line, len(r.body), strings.Join(append(r.headers, ""), "\r\n"))
	sending.Go(func() { _, _ = io.Copy(conn, io.MultiReader(strings.NewReader(head), bytes.NewReader(r.body))) })
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(d.T, err)
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, 2000))
	require.NoError(d.T, err)
	return response.StatusCode, string(text)
}

func TestStatedLimits(t *testing.T) {
	for _, c := range slices.Concat(writeLimits(), readLimits(), tableLimits()) {
		t.Run(c.name, func(t *testing.T) {
			d := startMetered(t)
			d.Write(`m{a="b"}`, at(1_700_000_000, 1))
			code, body := d.exchange(c.request(c.under))
			require.Less(t, code, 300, body)
			require.NotContains(t, body, "limit of")
			over := c.request(c.over)
			d.refuses(func() { code, body = d.exchange(over) })
			require.Equal(t, c.refusal, code, body)
			require.Contains(t, body, c.mention)
		})
	}
}

func writeLimits() []limitCase {
	const bad, tooLarge, ok = http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusOK
	const fullBody, bomb, longLabel = 32*mib - 100, 256 * mib, 200 << 10
	v1 := func(message []byte) limitRequest {
		return limitRequest{"POST /api/v1/write", snappy.Encode(nil, message), nil}
	}
	v2 := func(message []byte) limitRequest {
		return limitRequest{"POST /api/v1/write", snappy.Encode(nil, message), []string{"Content-Type: application/x-protobuf;proto=io.prometheus.write.v2.Request"}}
	}
	otlp := func(message []byte) limitRequest {
		return limitRequest{"POST /v1/metrics", message, []string{"Content-Type: application/x-protobuf"}}
	}
	post := func(path, format string, args ...any) limitRequest {
		return limitRequest{"POST " + path, fmt.Appendf(nil, format, args...), []string{"Content-Type: application/json"}}
	}
	put := func(tags, padding string) limitRequest {
		return post("/api/put", `[{"metric":"m","timestamp":1700000000,"value":1,"tags":{%s}}%s]`, tags, padding)
	}
	rowsPut := func(labels, padding string) limitRequest {
		return post("/api/v1/rows/put", `{"series":[{"labels":{"__name__":"m",%s},"cells":{"times":[1],"values":[1]}}]%s}`, labels, padding)
	}
	jsonLabels := func(n int) string { return listOf(n, ",", `"l%d":"v"`) }
	return []limitCase{
		{"remote write/body", fullBody - mib, bomb / 2, func(n int) limitRequest {
			noise := make([]byte, n)
			_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
			return v1(field(15, noise))
		}, bad, "limit of 32 MiB"},
		{"remote write/snappy", fullBody, bomb, func(n int) limitRequest { return v1(paddingOf(n)) }, bad, "limit of 32 MiB"},
		{"remote write/zstd", fullBody, bomb, func(n int) limitRequest {
			return compressed("zstd", limitRequest{"POST /api/v1/write", paddingOf(n), nil})
		}, bad, "limit of 32 MiB"},
		{"remote write/labels", 255, 100_000, func(n int) limitRequest { return v1(seriesV1(n, "v", sampleV1)) }, bad, "limit of 256"},
		{"remote write/label length", 256<<10 - 20, 20 * mib, func(n int) limitRequest { return v1(seriesV1(1, xs(n), sampleV1)) }, bad, "limit of 262144"},
		{"remote write/buckets", 1 << 16, 10_000_000, func(n int) limitRequest { return v1(seriesV1(1, "v", histogramV1(n))) }, bad, "limit of 65536"},
		{"remote write/density", 1 << 16, 10_000_000, func(n int) limitRequest {
			return v1(seriesV1(1, "v", bytes.Repeat(field(2), n)))
		}, bad, "more samples"},
		{"remote write/shared label", 600, 200_000, func(n int) limitRequest { return v2(sharedLabelV2(n, longLabel, false)) }, bad, "limit of 128 MiB"},
		{"remote write/shared faulty label", 0, 200_000, func(n int) limitRequest { return v2(sharedLabelV2(n, longLabel, true)) }, bad, "is repeated"},
		{"remote write/exemplar", 127, 20 * mib, func(n int) limitRequest {
			return v1(seriesV1(1, "v", field(3, field(1, field(1, []byte("a")), field(2, []byte(xs(n)))), number(3, 1000))))
		}, bad, "limit of 128 characters"},
		{"remote write/metadata", 16<<10 - 20, 20 * mib, func(n int) limitRequest {
			return v1(field(3, number(1, 2), field(2, []byte("m")), field(4, []byte(xs(n)))))
		}, bad, "limit of 16384"},
		{"remote write/minutes ahead", 59, 1e9, func(n int) limitRequest {
			return v1(seriesV1(1, "v", field(2, number(2, int(time.Now().UnixMilli())+n*60_000))))
		}, bad, "ahead"},

		{"OTLP/body", fullBody, bomb / 2, func(n int) limitRequest { return otlp(paddingOf(n)) }, tooLarge, "limit of 32 MiB"},
		{"OTLP/gzip", fullBody, bomb, func(n int) limitRequest { return compressed("gzip", otlp(paddingOf(n))) }, tooLarge, "limit of 32 MiB"},
		{"OTLP/labels", 255, 100_000, func(n int) limitRequest { return otlp(exportOf(nil, gaugeOf(pointOf(attributes(7, n, "v"))))) }, ok, "limit of"},
		{"OTLP/label length", 256<<10 - 20, 20 * mib, func(n int) limitRequest {
			return otlp(exportOf(nil, gaugeOf(pointOf(attributes(7, 1, xs(n))))))
		}, ok, "limit of 262144"},
		{"OTLP/buckets", 1 << 16, 10_000_000, func(n int) limitRequest { return otlp(exportOf(nil, exponentialOf(n))) }, ok, "limit of 65536"},
		{"OTLP/shared label", 600, 200_000, func(n int) limitRequest {
			return otlp(exportOf(keyValue(1, "service.name", xs(longLabel)), gaugeOf(numberedPoints(n))))
		}, ok, "limit of 128 MiB"},
		{"OTLP/shared label of deltas", 600, 200_000, func(n int) limitRequest {
			return otlp(exportOf(keyValue(1, "service.name", xs(longLabel)), field(7, numberedPoints(n), number(2, 1))))
		}, ok, "limit of 128 MiB"},
		{"OTLP/metric name", 1024, 20 * mib, func(n int) limitRequest {
			return otlp(field(1, field(2, field(2, field(1, []byte(xs(n))), gaugeOf(pointOf(nil))))))
		}, ok, "limit of 1024 bytes"},
		{"OTLP/attribute name", 1024, 20 * mib, func(n int) limitRequest {
			return otlp(exportOf(nil, gaugeOf(pointOf(keyValue(7, xs(n), "v")))))
		}, ok, "limit of 1024 bytes"},
		{"OTLP/resource attributes", 1024, 1_000_000, func(n int) limitRequest {
			return otlp(exportOf(attributes(1, n, "v"), gaugeOf(pointOf(nil))))
		}, ok, "limit of 1024"},
		{"OTLP/nesting", 15, 1_000_000, func(n int) limitRequest {
			return post("/v1/metrics", `{"resourceMetrics":[{"resource":{"attributes":[{"key":"k","value":%s{}%s}]}}]}`,
				strings.Repeat(`{"arrayValue":{"values":[`, n), strings.Repeat(`]}}`, n))
		}, bad, "deep"},

		{"put/body", fullBody, bomb / 2, func(n int) limitRequest { return put(`"a":"b"`, strings.Repeat(" ", n)) }, tooLarge, "limit of 32 MiB"},
		{"put/deflate", fullBody, bomb, func(n int) limitRequest {
			return compressed("deflate", put(`"a":"b"`, strings.Repeat(" ", n)))
		}, tooLarge, "limit of 32 MiB"},
		{"put/tags", 255, 1_000_000, func(n int) limitRequest { return put(jsonLabels(n), "") }, bad, "255"},
		{"put/tag length", 256<<10 - 20, 20 * mib, func(n int) limitRequest { return put(`"a":"`+xs(n)+`"`, "") }, bad, "limit of 262144"},
		{"put/nesting", 20, 1_000_000, func(n int) limitRequest {
			return put(`"a":"b"},"x":{"y":`+strings.Repeat("[", n)+strings.Repeat("]", n), "")
		}, bad, "less nesting"},

		{"rows/body", 4*mib - 100, 30 * mib, func(n int) limitRequest { return rowsPut(`"a":"b"`, strings.Repeat(" ", n)) }, bad, "limit of 4 MiB"},
		{"rows/labels", 255, 200_000, func(n int) limitRequest { return rowsPut(jsonLabels(n), "") }, bad, "limit of 256"},
		{"rows/note", 64 << 10, 3 * mib, func(n int) limitRequest {
			return post("/api/v1/rows/put", `{"series":[{"labels":{"__name__":"m"},"family":"NOTES","cells":{"times":[1],"kinds":["NOTE"],"texts":["%s"]}}]}`, xs(n))
		}, bad, "limit of 65536"},

		{"import/line", 10*mib - 100, bomb / 2, func(n int) limitRequest { return post("/api/v1/import", "m 1 1700000000000\n# %s\n", xs(n)) }, bad, "limit of 10 MiB"},
		{"import/labels", 255, 500_000, func(n int) limitRequest {
			return post("/api/v1/import", "m 1\nm{%s} 1\n", listOf(n, ",", `l%d="v"`))
		}, bad, "limit of 256"},
		{"import/histogram", 250_000, 1_000_000, func(n int) limitRequest {
			return post("/api/v1/import", `{"metric":{"__name__":"h"},"timestamps":[1700000000000],"floatHistograms":[`+
				`{"count":%d,"sum":1,"positiveSpans":[{"offset":0,"length":%[1]d}],"positive":[1%s]}]}`+"\n", n, strings.Repeat(",1", n-1))
		}, bad, "limit of 2 MiB"},
		{"import/gzip line", 10*mib - 100, bomb, func(n int) limitRequest { return compressed("gzip", post("/api/v1/import", "m 1\n# %s\n", xs(n))) }, bad, "limit of 10 MiB"},
	}
}

func readLimits() []limitCase {
	const bad, tooLarge, unprocessable = http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity
	form := func(path, name, value string) limitRequest {
		return limitRequest{"POST " + path, []byte(name + "=" + url.QueryEscape(value)), []string{"Content-Type: application/x-www-form-urlencoded"}}
	}
	query := func(expression string) limitRequest { return form("/api/v1/query", "query", expression) }
	post := func(path, format string, args ...any) limitRequest {
		return limitRequest{"POST " + path, fmt.Appendf(nil, format, args...), []string{"Content-Type: application/json"}}
	}
	tsdQuery := func(filter, padding string) limitRequest {
		return post("/api/query", `{"start":1700000000,"end":1700000100,"queries":[{"metric":"m","aggregator":"sum","filters":[{"type":"regexp","tagk":"a","filter":%q}]}]%s}`, filter, padding)
	}
	nested := func(n int, open, inner string) string {
		return strings.Repeat(open, n) + inner + strings.Repeat(")", n)
	}
	pattern := func(n int) string { return strings.Repeat("[ab]{1000}", n) }
	read := func(message []byte) limitRequest {
		return limitRequest{"POST /api/v1/read", snappy.Encode(nil, message), []string{"Content-Type: application/x-protobuf", "Content-Encoding: snappy"}}
	}
	readQuery := func(pattern string) []byte {
		return field(1, number(2, 1000), field(3, number(1, 2), field(2, []byte("a")), field(3, []byte(pattern))))
	}
	return []limitCase{
		{"PromQL/length", mib - 10, 3 * mib, func(n int) limitRequest { return query("m #" + xs(n)) }, bad, "limit of 1048576"},
		{"PromQL/body", 4*mib - 100, 128 * mib, func(n int) limitRequest { return form("/api/v1/query?query=m", "padding", xs(n)) }, bad, "limit of 4194304"},
		{"PromQL/nesting", 256, 400_000, func(n int) limitRequest { return query(nested(n, "(", "m")) }, bad, "limit of 256"},
		{"PromQL/operators", 2000, 400_000, func(n int) limitRequest { return query("1" + strings.Repeat("+1", n)) }, bad, "limit of 2000"},
		{"PromQL/regex", 200, 50_000, func(n int) limitRequest {
			return query(`m{a=~"` + strings.ReplaceAll(pattern(n), "}", `}",a=~"`) + `"}`)
		}, unprocessable, "memory limit"},
		{"PromQL/regex classes", 1000, 250_000, func(n int) limitRequest { return query("m{a=~`" + strings.Repeat(`\pL`, n) + "`}") }, unprocessable, "memory limit"},
		{"PromQL/steps", 11_000, 1e9, func(n int) limitRequest {
			return form(fmt.Sprint("/api/v1/query_range?step=1&start=0&end=", n), "query", "m")
		}, bad, "11,000"},
		{"PromQL/subquery steps", 2_000_000, 3e10, func(n int) limitRequest { return query(fmt.Sprintf("max_over_time(m[%dms:1ms])", n)) }, unprocessable, "limit of 3000000"},
		{"PromQL/match[]", mib - 10, 3 * mib, func(n int) limitRequest { return form("/api/v1/series", "match[]", "m #"+xs(n)) }, bad, "limit of 1048576"},
		{"PromQL/year", 2261, 9999, func(n int) limitRequest {
			return form(fmt.Sprintf("/api/v1/query?time=%d-12-31T00:00:00Z", n), "query", "m")
		}, bad, "1678 to 2261"},
		{"PromQL/steps a second", 1000, 1_000_000, func(n int) limitRequest {
			return form(fmt.Sprintf("/api/v1/query_range?start=0&end=0&step=%f", 1/float64(n)), "query", "m")
		}, bad, "limit of 1ms"},
		{"format_query/length", 16 << 10, mib - 10, func(n int) limitRequest { return form("/api/v1/format_query", "query", xs(n)) }, bad, "limit of 16384"},
		{"format_query/levels", 255, 2000, func(n int) limitRequest {
			return form("/api/v1/format_query", "query", "m"+strings.Repeat("*m", n))
		}, bad, "limit of 256"},
		{"delete/body", mib - 100, 128 * mib, func(n int) limitRequest {
			return form("/api/v1/admin/tsdb/delete_series", "match[]", "m #"+xs(n))
		}, bad, "limit of 1048576"},
		{"delete/regex", 200, 3000, func(n int) limitRequest {
			return form("/api/v1/admin/tsdb/delete_series", "match[]", `m{a=~"`+pattern(n)+`"}`)
		}, bad, "memory limit"},
		{"headers", 250 << 10, 64 * mib, func(n int) limitRequest {
			return limitRequest{"GET /api/v1/query?query=m", nil, []string{"X-Padding: " + xs(n)}}
		}, http.StatusRequestHeaderFieldsTooLarge, "Too Large"},

		{"remote read/body", mib - 100, 64 * mib, func(n int) limitRequest { return read(append(readQuery("b"), paddingOf(n)...)) }, bad, "limit of 1048576"},
		{"remote read/queries", 1000, 50_000, func(n int) limitRequest { return read(bytes.Repeat(readQuery("b"), n)) }, bad, "limit of 1000"},
		{"remote read/regex", 200, 3000, func(n int) limitRequest { return read(readQuery(pattern(n))) }, unprocessable, "memory limit"},

		{"OpenTSDB/body", mib - 200, 256 * mib, func(n int) limitRequest { return compressed("gzip", tsdQuery("b", strings.Repeat(" ", n))) }, tooLarge, "limit of 1048576"},
		{"OpenTSDB/regex", 200, 3000, func(n int) limitRequest { return tsdQuery(pattern(n), "") }, tooLarge, "memory limit"},
		{"OpenTSDB/nesting", 31, 15_000, func(n int) limitRequest {
			return limitRequest{line: "GET /api/query/gexp?start=1700000000&end=1700000100&exp=" + nested(n, "absolute(", "sum:m")}
		}, bad, "limit of 32"},
		{"OpenTSDB/steps", 100_000, 1_000_000_000, func(n int) limitRequest {
			return limitRequest{line: fmt.Sprintf("GET /api/query?start=%d&end=1700000001&m=sum:1s-sum-zero:m", 1_700_000_000-n)}
		}, tooLarge, "memory limit"},

		{"OpenTSDB/formula", 4<<10 - 1, mib - 1000, func(n int) limitRequest {
			return post("/api/query/exp", `{"time":{"start":1700000000,"end":1700000100,"aggregator":"sum"},`+
				`"metrics":[{"id":"a","metric":"m"}],"expressions":[{"id":"e","expr":"a%s"}]}`, strings.Repeat("+1", n/2))
		}, bad, "limit of 4096"},

		{"rows/comparisons", 16, 100_000, func(n int) limitRequest {
			return post("/api/v1/rows/count", `{"filter":{"selector":"m","values":[%s]}}`, listOf(n, ",", `{"op":"!=","value":%d}`))
		}, bad, "limit of 16"},
		{"rows/regex", 200, 3000, func(n int) limitRequest {
			return post("/api/v1/rows/count", `{"filter":{"selector":%q}}`, `m{a=~"`+pattern(n)+`"}`)
		}, unprocessable, "memory limit"},
	}
}

func tableLimits() []limitCase {
	const bad = http.StatusBadRequest
	alter := func(format string, args ...any) limitRequest {
		return limitRequest{line: "PATCH /api/v1/admin/tables/default", body: fmt.Appendf(nil, format, args...)}
	}
	rule := func(selector string) limitRequest {
		return alter(`{"rules":[{"selector":%q,"retention":"1d"}]}`, selector)
	}
	return []limitCase{
		{"table/body", mib - 2, 128 * mib, func(n int) limitRequest { return alter("{%s}", strings.Repeat(" ", n)) }, bad, "at most 1048576"},
		{"table/regions", 1024, 1 << 30, func(n int) limitRequest {
			return limitRequest{line: fmt.Sprint("POST /api/v1/admin/tables/t", n), body: fmt.Appendf(nil, `{"preSplit":%d}`, n)}
		}, bad, "from 1 to 1024"},
		{"table/versions", 1000, 1 << 30, func(n int) limitRequest { return alter(`{"samples":{"versions":%d}}`, n) }, bad, "from 1 to 1000"},
		{"table/rules", 100, 20_000, func(n int) limitRequest {
			return alter(`{"rules":[%s]}`, listOf(n, ",", `{"selector":"m%d","retention":"1d"}`))
		}, bad, "limit of 100"},
		{"table/selector", 4 << 10, mib - 100, func(n int) limitRequest { return rule(xs(n)) }, bad, "limit of 4096"},
		{"table/regex", 9, 400, func(n int) limitRequest { return rule(`{a=~"` + strings.Repeat("[ab]{1000}", n) + `"}`) }, bad, "limit of 10000"},
	}
}

func TestLimitOnListedErrors(t *testing.T) {
	d := startMetered(t)
	listed := func(points int) int {
		reply := d.Call("POST /api/put?details", []byte("["+listOf(points, ",", `{"metric":"m","timestamp":%d}`)+"]"))
		return strings.Count(reply.Is(http.StatusBadRequest, fmt.Sprint(`"failed":`, points)).Body, `"datapoint"`)
	}
	require.Equal(t, 10_000, listed(10_000))
	d.refuses(func() { require.Equal(t, 10_000, listed(300_000)) })
}

func TestLimitOfAGet(t *testing.T) {
	d := startMetered(t)
	const first, each = 1_000_000_000, 100_000
	for part := range 20 {
		d.Call("POST /api/v1/rows/put", fmt.Appendf(nil, `{"series":[{"labels":{"__name__":"m"},"cells":{"times":[%s],"values":[1%s]}}]}`,
			listOf(each, ",", fmt.Sprint(first/each+part, "%05d")), strings.Repeat(",1", each-1))).Is(http.StatusOK)
	}
	get := func(cells int) (int, string) {
		return d.exchange(limitRequest{"POST /api/v1/rows/get", fmt.Appendf(nil, `{"labels":{"__name__":"m"},"all":true,"maxTime":%d}`, first+cells-1), nil})
	}
	code, body := get(1_000_000)
	require.Equal(t, http.StatusOK, code, body)
	d.refuses(func() { code, body = get(2_000_000) })
	require.Equal(t, http.StatusBadRequest, code, body)
	require.Contains(t, body, "limit of 1000000")
}

// The reply is refused only once a GiB of it has been made, so this sets no bound on the time.
func TestLimitOfASampledReply(t *testing.T) {
	d := meteredDaemon{startHalite(t, "--memory", "1GiB")} // or the query's memory would be met first
	const series, labelBytes = 20, 250_000
	for i := range series {
		d.Write(fmt.Sprintf(`m{a="%d%s"}`, i, xs(labelBytes)), at(1, 1))
	}
	read := func(queries int) (int, string) {
		all := field(1, number(2, 2000), field(3, field(2, []byte("__name__")), field(3, []byte("m"))))
		return d.exchange(limitRequest{"POST /api/v1/read", snappy.Encode(nil, bytes.Repeat(all, queries)), []string{"Content-Encoding: snappy"}})
	}
	code, body := read(1<<30/(series*labelBytes) - 1)
	require.Equal(t, http.StatusOK, code, body)
	code, body = read(1000)
	require.GreaterOrEqual(t, code, http.StatusBadRequest)
	require.Contains(t, body, "limit of 1024 MiB")
	require.Less(t, d.peakBytes(), 1024*mib)
	d.Write("healthy", at(1, 7))
}

func TestLimitsOfLines(t *testing.T) {
	d := startMetered(t)
	converse := func(line string) string {
		conn, err := net.Dial("tcp", d.address)
		require.NoError(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, "put m 1700000000 1 a=b\n"+line+"\nexit\n")
		require.NoError(t, err)
		reply, err := io.ReadAll(conn)
		require.NoError(t, err)
		return string(reply)
	}
	const start = "put m 1700000000 1 "
	require.Empty(t, converse(start+"a="+xs(8<<10-30)))
	require.Empty(t, converse(start+listOf(255, " ", "l%d=v")))
	d.refuses(func() { require.Contains(t, converse(start+"a="+xs(128*mib)), "limit of 8192 bytes") })
	d.refuses(func() { require.Contains(t, converse(start+listOf(1000, " ", "l%d=v")), "255") })
}

func TestLimitsOfGRPC(t *testing.T) {
	d := startMetered(t)
	conn, err := grpc.NewClient(d.address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	messageOf := func(n int) *emptypb.Empty {
		message := new(emptypb.Empty)
		message.ProtoReflect().SetUnknown(paddingOf(n))
		return message
	}
	const export = "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export"
	call := func(method string, message *emptypb.Empty, options ...grpc.CallOption) codes.Code {
		return status.Code(conn.Invoke(t.Context(), method, message, new(emptypb.Empty), options...))
	}
	full, bomb := messageOf(32*mib-100), messageOf(256*mib)
	for _, options := range [][]grpc.CallOption{nil, {grpc.UseCompressor(gzip.Name)}} {
		require.Equal(t, codes.OK, call(export, full, options...))
		d.refuses(func() { require.Equal(t, codes.ResourceExhausted, call(export, bomb, options...)) })
	}
	require.Equal(t, codes.OK, call(rowsv1.Rows_Put_FullMethodName, messageOf(4*mib-100)))
	d.refuses(func() { require.Equal(t, codes.InvalidArgument, call(rowsv1.Rows_Put_FullMethodName, full)) })

	// Together these are twice the server's memory.
	outcomes := make([]codes.Code, 64)
	var calls sync.WaitGroup
	half := messageOf(16 * mib)
	for i := range outcomes {
		calls.Go(func() { outcomes[i] = call(export, half) })
	}
	d.refuses(calls.Wait)
	require.Subset(t, []codes.Code{codes.OK, codes.Unavailable}, outcomes)
	require.Contains(t, outcomes, codes.Unavailable)
}
