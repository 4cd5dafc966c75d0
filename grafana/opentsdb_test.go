package grafana

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server/servertest"
)

func TestOpenTSDBDataSource(t *testing.T) {
	replay(t, "opentsdb", map[string]func(dataSource){
		"save and test": saveAndTestOpenTSDB, "editor": openTSDBEditor, "variables": openTSDBVariables,
		"browser": browserQueries, "browser at other versions": browserAtOtherVersions, "back end": backEndQueries,
		"downsampling": downsampling, "rates": rates, "annotations": annotations, "errors": openTSDBErrors,
	})
}

func (d dataSource) get(path string, args ...any) servertest.Reply {
	d.t.Helper()
	return d.call("GET /api/"+fmt.Sprintf(path, args...), "", "")
}

func (d dataSource) suggests(kind, prefix, filled string) {
	d.t.Helper()
	require.JSONEq(d.t, d.either("[]", filled), d.get("suggest?type=%s&q=%s&max=%d", kind, prefix, d.JSONData.LookupLimit).Is(http.StatusOK).Body)
}

// fromBrowser sends all targets at once, each with the whole of its editor's state.
func (d dataSource) fromBrowser(targets ...string) servertest.Reply {
	d.t.Helper()
	for i := range targets {
		targets[i] = fmt.Sprintf(`{%s, "refId": "%c", "alias": "$tag_host", "datasource": {"type": "opentsdb", "uid": "halite-opentsdb"},
			"downsampleInterval": "", "downsampleAggregator": "avg", "downsampleFillPolicy": "none", "isCounter": false,
			"currentTagKey": "", "hide": false}`, targets[i], 'A'+i)
	}
	showQuery := ""
	if d.JSONData.TSDBVersion == 3 {
		showQuery = `"showQuery": true,`
	}
	return d.call("POST /api/query", "application/json", fmt.Sprintf(`{"start": %d, "end": %d, "msResolution": %t, "globalAnnotations": true, %s "queries": [%s]}`,
		1000*start, 1000*end-1, d.JSONData.TSDBResolution == 2, showQuery, strings.Join(targets, ",")))
}

// fromBackEnd sends one target, as for an alert.
func (d dataSource) fromBackEnd(target string) servertest.Reply {
	d.t.Helper()
	line := "POST /api/query"
	if d.JSONData.TSDBVersion == 4 {
		line += "?arrays=true"
	}
	return d.call(line, "application/json", fmt.Sprintf(`{"start": %d, "end": %d, "queries": [{%s}]}`, start, end-1, target))
}

// refusesUnknownMetric requires what OpenTSDB itself answers, and the browser shows.
func (d dataSource) refusesUnknownMetric(r servertest.Reply) {
	d.t.Helper()
	var reply struct{ Error struct{ Message string } }
	decode(d.t, r.Is(http.StatusBadRequest).Body, &reply)
	require.Contains(d.t, reply.Error.Message, "No such name for 'metrics'")
}

// plots requires the series of a reply to have the given members, among others.
func (d dataSource) plots(r servertest.Reply, want string, args ...any) {
	d.t.Helper()
	if !d.isFilled {
		d.refusesUnknownMetric(r)
		return
	}
	var wanted, got []map[string]any
	decode(d.t, fmt.Sprintf(want, args...), &wanted)
	decode(d.t, r.Is(http.StatusOK).Body, &got)
	require.Len(d.t, got, len(wanted), r.Body)
	for i, series := range got {
		require.IsType(d.t, map[string]any{}, series["tags"])
		require.IsType(d.t, []any{}, series["aggregateTags"])
		if query, ok := series["query"].(map[string]any); ok {
			series["query.index"] = query["index"]
		}
		for member, value := range wanted[i] {
			require.Contains(d.t, series, member)
			require.Equal(d.t, value, series[member], "%s of series %d", member, i)
		}
	}
}

func saveAndTestOpenTSDB(d dataSource) {
	require.JSONEq(d.t, "[]", d.get("suggest?type=metrics&q=cpu").Is(http.StatusOK).Body)
	d.suggests("metrics", "cpu", "[]")
}

func openTSDBEditor(d dataSource) {
	var aggregators []string
	decode(d.t, d.get("aggregators").Is(http.StatusOK).Body, &aggregators)
	require.Subset(d.t, aggregators, []string{"avg", "sum", "min", "max", "dev", "zimsum", "mimmin", "mimmax"})
	var filters map[string]json.RawMessage
	decode(d.t, d.get("config/filters").Is(http.StatusOK).Body, &filters)
	for _, name := range []string{"wildcard", "iwildcard", "literal_or", "iliteral_or", "not_literal_or", "not_iliteral_or", "regexp"} {
		require.Contains(d.t, filters, name)
	}
	d.suggests("metrics", "", allMetrics)
	d.suggests("metrics", "sys", `["sys.cpu.user"]`)
	d.suggests("tagk", "ho", `["host"]`)
	d.suggests("tagv", "web0", `["web01", "web02"]`)
}

func openTSDBVariables(d dataSource) {
	check := func(m string, limit int, hosts ...string) {
		d.t.Helper()
		reply := d.get("search/lookup?m=%s&limit=%d", url.QueryEscape(m), limit)
		if !d.isFilled {
			reply.Is(http.StatusNotFound, `"message"`)
			return
		}
		var found struct {
			Results []struct{ Tags map[string]string }
		}
		decode(d.t, reply.Is(http.StatusOK).Body, &found)
		var got []string
		for _, result := range found.Results {
			require.Contains(d.t, result.Tags, "disk.io_time")
			got = append(got, result.Tags["host"])
		}
		require.ElementsMatch(d.t, hosts, got)
	}
	check("sys.cpu.user", 1000, "web01", "web02")
	check("sys.cpu.user{host=*}", d.JSONData.LookupLimit, "web01", "web02")
	check("sys.cpu.user{host=*,disk.io_time=b}", d.JSONData.LookupLimit, "web02")
	check("sys.cpu.user{host=*}", 0, "web01", "web02") // the back end's, if no limit is set
}

const cpu = `"metric": "sys.cpu.user", "aggregator": "sum", "downsample": "10m-avg"`

func ofHost(name string) string {
	return fmt.Sprintf(`%s, "filters": [{"type": "literal_or", "tagk": "host", "filter": %q, "groupBy": true}]`, cpu, name)
}

func browserQueries(d dataSource) {
	d.plots(d.fromBrowser(ofHost("web02"), ofHost("web01"), ofHost("web01")),
		`[{"query.index": 0, "dps": {"%d": 20}}, {"query.index": 1, "dps": {"%[1]d": 10}}, {"query.index": 2, "dps": {"%[1]d": 10}}]`, start)
	d.plots(d.fromBrowser(strings.Replace(ofHost("db*"), "literal_or", "wildcard", 1), cpu), `[{"query.index": 1, "tags": {}, "aggregateTags": ["disk.io_time", "host"], "dps": {"%d": 30}}]`, start)
	// A variable with several values, beside an empty list of filters.
	d.plots(d.fromBrowser(cpu+`, "tags": {"host": "web01|web02"}, "filters": []`),
		`[{"query.index": 0, "tags": {"host": "web01", "disk.io_time": "é"}}, {"query.index": 0, "tags": {"host": "web02", "disk.io_time": "b"}}]`)
	d.plots(d.fromBrowser(ofHost("web01")+`, "tags": {}`), `[{"dps": {"%d": 10}}]`, start)
	d.plots(d.fromBrowser(ofHost("web01")+`, "explicitTags": true`), `[]`)
	// A range that ends now has no end.
	d.plots(d.call("POST /api/query", "application/json", fmt.Sprintf(`{"start": %d, "queries": [{"metric": "sparse", "aggregator": "sum"}]}`, 1000*start)),
		`[{"metric": "sparse", "dps": {"%d": 1, "%d": 3}}]`, start, start+120)
}

func browserAtOtherVersions(d dataSource) {
	d.JSONData.TSDBVersion, d.JSONData.TSDBResolution = 1, 2
	d.plots(d.fromBrowser(cpu+`, "tags": {"host": "*"}`), `[{"metric": "sys.cpu.user", "dps": {"%d": 10}}, {"dps": {"%[1]d": 20}}]`, 1000*start)
}

func backEndQueries(d dataSource) {
	d.plots(d.fromBackEnd(ofHost("web02")+`, "tags": {}`), `[{"metric": "sys.cpu.user", "tags": {"host": "web02", "disk.io_time": "b"}, "dps": {"%d": 20}}]`, start)
	d.JSONData.TSDBVersion = 4
	d.plots(d.fromBackEnd(`"metric": "sparse", "aggregator": "sum"`), `[{"dps": [[%d, 1], [%d, 3]]}]`, start, start+120)
	// Old releases send milliseconds, and all targets at once.
	d.plots(d.call("POST /api/query", "application/json", fmt.Sprintf(`{"start": %d, "end": %d, "queries": [{%s}, {%s}]}`, 1000*start, 1000*end-1, ofHost("web01"), ofHost("web02"))),
		`[{"dps": {"%d": 10}}, {"dps": {"%[1]d": 20}}]`, start)
}

func downsampling(d dataSource) {
	by := func(downsample string) string {
		return fmt.Sprintf(`"metric": "sparse", "aggregator": "sum", "downsample": %q`, downsample)
	}
	for _, downsample := range []string{"1m-avg", "1m-avg-", "1m-avg-none", "500ms-avg"} {
		d.plots(d.fromBackEnd(by(downsample)), `[{"dps": {"%d": 1, "%d": 3}}]`, start, start+120)
	}
	for fill, gap := range map[string]string{"zero": "0", "null": "null", "nan": `"NaN"`} {
		d.plots(d.fromBrowser(by("5m-avg-"+fill)), `[{"dps": {"%d": 2, "%d": %s}}]`, start, start+300, gap)
	}
}

func rates(d dataSource) {
	for _, options := range []string{
		`{"counter": false, "dropResets": true}`,
		`{"counter": true, "dropResets": true}`,
		`{"counter": true, "counterMax": 65535, "resetValue": 100}`,
		`{"counter": true, "counterMax": 18446744073709552000}`,
		`{"counter": true, "counterMax": 1e+21}`,
	} {
		target := `"metric": "requests_total", "aggregator": "sum", "downsample": "5m-avg", "rate": true, "rateOptions": ` + options
		d.plots(d.fromBackEnd(target), `[{"dps": {"%d": 3}}]`, start+300)
	}
}

func annotations(d dataSource) {
	reply := d.fromBrowser(`"metric": "sparse", "aggregator": "sum"`)
	if !d.isFilled {
		d.refusesUnknownMetric(reply)
		return
	}
	type note struct {
		Description string
		StartTime   int64
	}
	var results []struct{ Annotations, GlobalAnnotations []note }
	decode(d.t, reply.Is(http.StatusOK).Body, &results)
	require.Equal(d.t, []note{{"reboot", start + 30}}, results[0].Annotations)
	require.Equal(d.t, []note{{"deploy", start + 60}}, results[0].GlobalAnnotations)
}

func openTSDBErrors(d dataSource) {
	d.refusesUnknownMetric(d.fromBrowser(`"metric": "missing", "aggregator": "sum"`))
	d.fromBrowser(`"metric": "sparse", "aggregator": "sum", "downsample": "1x-avg"`).Is(http.StatusBadRequest, `"message"`, "1x")
}
