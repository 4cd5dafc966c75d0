package grafana

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/halitedb/halite/client"
	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/auth"
	"github.com/halitedb/halite/server/servertest"
)

// The dashboard shows the ten minutes from start, in which a filled server has a sample every 15 s.
const (
	start int64 = 1_700_006_400
	end         = start + 600
)

// A dataSource sends requests as Grafana does for one entry of the provisioning file.
type dataSource struct {
	Type, Access, URL string
	JSONData          struct {
		HTTPMethod        string `yaml:"httpMethod"`
		PrometheusVersion string `yaml:"prometheusVersion"`
		QueryTimeout      string `yaml:"queryTimeout"`
		// As in Grafana, a quoted number does not load.
		TSDBVersion    int `yaml:"tsdbVersion"`
		TSDBResolution int `yaml:"tsdbResolution"`
		LookupLimit    int `yaml:"lookupLimit"`
	} `yaml:"jsonData"`

	t        *testing.T
	server   servertest.Client
	headers  []string
	isFilled bool
}

func provisioned(t *testing.T, kind string) (found dataSource) {
	text, err := os.ReadFile("provisioning/datasources/halite.yaml")
	require.NoError(t, err)
	var file struct{ DataSources []dataSource }
	require.NoError(t, yaml.Unmarshal(text, &file))
	for _, d := range file.DataSources {
		if d.Type == kind {
			found = d
		}
	}
	require.Equal(t, "proxy", found.Access)
	return found
}

// replay runs each sequence of requests on an empty server, on a filled one, and on
// a flushed table of a server with an auth file, as a principal that may only read it.
func replay(t *testing.T, kind string, sequences map[string]func(dataSource)) {
	d := provisioned(t, kind)
	d.headers = []string{
		"User-Agent: Grafana/12.3.0", "X-Datasource-Uid: halite", "X-Dashboard-Uid: d", "X-Panel-Id: 1",
		"X-Grafana-Org-Id: 1", "FromAlert: true", "X-Forwarded-For: 192.0.2.1",
	}
	run := func(state string) {
		for name, sequence := range sequences {
			t.Run(state+"/"+name, func(t *testing.T) {
				d := d
				d.t, d.server.T = t, t
				sequence(d)
			})
		}
	}
	d.server = servertest.Start(t, server.Options{})
	run("empty")

	fill(t, d.server, "default", "")
	d.isFilled = true
	run("filled")

	authFile, tokens := servertest.AuthFile(t,
		auth.Entry{Name: "ops", Roles: auth.List{string(auth.Operator)}}, auth.Entry{Name: "grafana", Read: auth.List{"team"}})
	guarded, operator := servertest.Start(t, server.Options{AuthFile: authFile}), "Authorization: Bearer "+tokens["ops"]
	require.Less(t, guarded.Call("POST /api/v1/admin/tables/team", []byte("{}"), operator).Status, 300)
	fill(t, guarded, "team", tokens["ops"])
	guarded.Call("POST /api/v1/admin/flush", nil, operator).Is(http.StatusNoContent)
	d.server = guarded.Table("team")
	d.server.URL = strings.Replace(d.server.URL, "//", "//grafana:"+tokens["grafana"]+"@", 1)
	run("guarded")
}

func fill(t *testing.T, c servertest.Client, table, token string) {
	options, headers := []client.Option{client.WithTable(table)}, []string{}
	if token != "" {
		options, headers = append(options, client.WithToken(token)), append(headers, "Authorization: Bearer "+token)
	}
	rows, err := client.New([]string{strings.TrimPrefix(c.URL, "http://")}, options...)
	require.NoError(t, err)
	defer rows.Close()
	w := rows.NewWriter(t.Context(), client.WriterOptions{})
	add := func(cell client.Cell, metric string, pairs ...string) {
		labels := client.Labels{client.MetricLabel: metric}
		for i := 0; i < len(pairs); i += 2 {
			labels[pairs[i]] = pairs[i+1]
		}
		require.NoError(t, w.Add(labels, cell))
	}
	for second := start - 600; second <= end; second += 15 {
		at, age := time.Unix(second, 0), second-start+600
		add(client.Float(at, float64(age)), "requests_total", "job", "api", "instance", "10.0.0.1:80")
		add(client.Float(at, float64(2*age)), "requests_total", "job", "web", "instance", "10.0.0.2:80")
		add(client.Int(at, 10), "sys.cpu.user", "host", "web01", "disk.io_time", "é")
		add(client.Int(at, 20), "sys.cpu.user", "host", "web02", "disk.io_time", "b")
		add(client.Cell{Time: at, Kind: client.KindHistogram, Value: 3, Histogram: &rowsv1.Histogram{
			Count: 2, PositiveSpans: []*rowsv1.Histogram_Span{{Offset: 1, Length: 1}}, PositiveCounts: []uint64{2},
		}}, "latency", "job", "api")
	}
	add(client.Int(time.Unix(start, 0), 1), "sparse", "host", "web01")
	add(client.Int(time.Unix(start+120, 0), 3), "sparse", "host", "web01")
	add(client.Cell{Time: time.Unix(start, 0), Kind: client.KindExemplar, Value: 1, Exemplar: client.Labels{"trace_id": "abc"}},
		"requests_total", "job", "api", "instance", "10.0.0.1:80")
	require.NoError(t, w.Close())

	c = c.Table(table)
	c.Call("POST /api/annotation", fmt.Appendf(nil, `{"startTime": %d, "description": "deploy"}`, start+60), headers...).Is(http.StatusOK)
	var found struct{ Results []struct{ TSUID string } }
	decode(t, c.Call("GET /api/search/lookup?m=sparse", nil, headers...).Is(http.StatusOK).Body, &found)
	note := fmt.Appendf(nil, `{"startTime": %d, "tsuid": %q, "description": "reboot"}`, start+30, found.Results[0].TSUID)
	c.Call("POST /api/annotation", note, headers...).Is(http.StatusOK)
	c.Call("POST /api/v1/write", metadataBody(t), headers...).Is(http.StatusNoContent)
}

func (d dataSource) call(line, contentType, body string) servertest.Reply {
	d.t.Helper()
	return d.server.Call(line, []byte(body), append([]string{"Content-Type: " + contentType}, d.headers...)...)
}

// either picks what is expected of the server at hand.
func (d dataSource) either(empty, filled string) string {
	if d.isFilled {
		return filled
	}
	return empty
}

func decode(t *testing.T, text string, into any) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), into), text)
}
