package opentsdb_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/servertest"
)

// epoch is 2023-11-15 00:00 UTC. Times in these tests are seconds after it.
const epoch = 1_700_006_400

type tsd struct{ servertest.Client }

func start(t testing.TB) tsd { return tsd{servertest.Start(t, server.Options{})} }

// put stores series that are written like "host=a,dc=x 0:10 20:15.5".
func (d tsd) put(metric string, series ...string) tsd {
	d.T.Helper()
	var points []map[string]any
	for _, s := range series {
		words, tags := strings.Fields(s), map[string]string{}
		for tag := range strings.SplitSeq(words[0], ",") {
			key, value, _ := strings.Cut(tag, "=")
			tags[key] = value
		}
		for _, word := range words[1:] {
			offset, value, _ := strings.Cut(word, ":")
			seconds, err := strconv.Atoi(offset)
			require.NoError(d.T, err)
			points = append(points, map[string]any{"metric": metric, "timestamp": epoch + seconds, "value": json.Number(value), "tags": tags})
		}
	}
	body, err := json.Marshal(points)
	require.NoError(d.T, err)
	d.Call("POST /api/put", body).Is(http.StatusNoContent)
	return d
}

func (d tsd) get(path string) servertest.Reply { return d.Call("GET "+path, nil) }

func (d tsd) post(path, body string) servertest.Reply { return d.Call("POST "+path, []byte(body)) }

func queryPath(m string, from, to int) string {
	return fmt.Sprintf("/api/query?start=%d&end=%d&m=%s", epoch+from, epoch+to, url.QueryEscape(m))
}

func (d tsd) query(m string, from, to int) servertest.Reply { return d.get(queryPath(m, from, to)) }

var (
	dpsField = regexp.MustCompile(`"dps":\{(.*?)\}`)
	dpsKey   = regexp.MustCompile(`"(\d+)":`)
)

// pointsOf returns the points of each result as they were printed, like "0:10 20:15.5 | 0:1".
func pointsOf(t testing.TB, r servertest.Reply) string {
	t.Helper()
	require.True(t, json.Valid([]byte(r.Is(http.StatusOK).Body)), r.Body)
	var results []string
	for _, m := range dpsField.FindAllStringSubmatch(r.Body, -1) {
		results = append(results, dpsKey.ReplaceAllStringFunc(strings.ReplaceAll(m[1], ",", " "), func(key string) string {
			seconds, _ := strconv.Atoi(strings.Trim(key, `":`))
			return strconv.Itoa(seconds-epoch) + ":"
		}))
	}
	return strings.Join(results, " | ")
}

func (d tsd) within(from, to int, m, want string) {
	d.T.Helper()
	require.Equal(d.T, want, pointsOf(d.T, d.query(m, from, to)), m)
}

func (d tsd) gives(m, want string) {
	d.T.Helper()
	d.within(0, 300, m, want)
}

func (d tsd) isJSON(r servertest.Reply, want string) {
	d.T.Helper()
	require.JSONEq(d.T, want, r.Is(http.StatusOK).Body)
}

var (
	seriesP = []string{"host=a 0:10 20:15 40:4", "host=b 10:100 30:200"}
	seriesQ = "host=a 5:1 25:2 65:4 70:6 190:9"
	seriesR = "host=a 0:100 10:160 20:40 30:90"
	seriesS = []string{"host=a,dc=x 0:1", "host=b,dc=x 0:2", "host=c,dc=y 0:4", "host=d 0:9"}
)
