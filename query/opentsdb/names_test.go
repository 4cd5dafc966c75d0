package opentsdb_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/servertest"
)

func TestSuggest(t *testing.T) {
	d := start(t)
	d.isJSON(d.get("/api/suggest?type=metrics&q=cpu"), `[]`)
	d.put("sys.cpu", seriesS...).put("sysXmem", "rack=xy 0:1").put("Sys", "host=a 0:1")
	d.get("/api/uid/assign?metric=sys.unused").Is(http.StatusOK)
	d.post("/api/annotation?start_time=1&notes=x", "").Is(http.StatusOK)
	for query, want := range map[string]string{
		"metrics": `["Sys","sys.cpu","sys.unused","sysXmem"]`, "metrics&q=sys.": `["sys.cpu","sys.unused"]`, "metrics&max=1": `["Sys"]`,
		"tagk": `["dc","host","rack"]`, "tagk&q=h": `["host"]`, "tagv&q=x": `["x","xy"]`, "tagv&max=3": `["a","b","c"]`, "tagv&q=sys": `[]`,
	} {
		d.isJSON(d.get("/api/suggest?type="+query), want)
	}
	d.isJSON(d.post("/api/suggest", `{"type":"tagv","q":"y","max":"-1"}`), `["y"]`)
	d.get("/api/suggest").Is(http.StatusBadRequest, "type")
}

func TestLookup(t *testing.T) {
	d := start(t).put("m", seriesS...).put("n", "host=x 0:1")
	hosts := func(r servertest.Reply) (hosts []string) {
		var found struct {
			TotalResults int
			Results      []struct{ Tags map[string]string }
		}
		require.NoError(t, json.Unmarshal([]byte(r.Is(http.StatusOK).Body), &found))
		require.Len(t, found.Results, found.TotalResults)
		for _, series := range found.Results {
			hosts = append(hosts, series.Tags["host"])
		}
		return hosts
	}
	for m, want := range map[string]string{
		"m": "a b c d", "*&limit=0": "a b c d x", "m{dc=*}": "a b c", "m{host=a,host=c,host=d,dc=*}": "a c", "{*=x}": "a b x", "m{*=y,*=d}": "c d", "n{dc=y}": "",
	} {
		require.ElementsMatch(t, strings.Fields(want), hosts(d.get("/api/search/lookup?m="+m)), m)
	}
	require.Len(t, hosts(d.post("/api/search/lookup", `{"metric":"m","tags":[{"key":"dc","value":"*"}],"limit":2}`)), 2)
	d.get("/api/search/lookup?m=n{host=*}").Is(http.StatusOK, `"type":"LOOKUP"`, `"tags":[{"key":"host","value":"*"}],"limit":25`, `"metric":"n","tags":{"host":"x"}}]}`)
	for _, m := range []string{"z", "m{z=*}", "m{host=z}", "m{*=z}"} {
		d.get("/api/search/lookup?m="+m).Is(http.StatusNotFound, "No such name", "'z'")
	}
}

func TestLast(t *testing.T) {
	d := start(t).put("m", "host=a 0:1 10:9007199254740993", "host=a,dc=x 5:2.0")
	d.isJSON(d.get("/api/query/last?timeseries=m{host=a}&back_scan=999999&resolve"),
		`[{"metric":"m","tags":{"host":"a"},"timestamp":1700006410000,"value":"9007199254740993","tsuid":"000001000001000001"}]`)
	d.isJSON(d.post("/api/query/last", `{"queries":[{"metric":"m","tags":{"dc":"x"}},{"tsuids":["000001000001000001"]}]}`), `[
		{"timestamp":1700006405000,"value":"2.0","tsuid":"000001000001000001000002000002"},
		{"timestamp":1700006410000,"value":"9007199254740993","tsuid":"000001000001000001"}]`)
	d.isJSON(d.get("/api/query/last?tsuids=000001000001000001&back_scan=24"), `[]`)
	d.get("/api/query/last").Is(http.StatusBadRequest, "Missing sub queries")
}

func TestAssignAndQueryByTSUID(t *testing.T) {
	d := start(t).put("m", seriesS...)
	d.isJSON(d.get("/api/uid/assign?metric=first,m&tagk=host,dc&tagv=a,b"),
		`{"metric":{"first":"000001","m":"000002"},"tagk":{"host":"000001","dc":"000002"},"tagv":{"a":"000001","b":"000002"}}`)
	r := d.post("/api/uid/assign", `{"tagv":["b","x","no good"]}`).Is(http.StatusBadRequest)
	require.JSONEq(t, `{"tagv":{"x":"000003"},"tagv_errors":{"b":"Name already exists with UID: 000002",
		"no good":"invalid tagv (\"no good\"): illegal character: ' '"}}`, r.Body)
	d.gives("sum:first", "")

	const a, b = "000002000001000001000002000003", "000002000001000002000002000003"
	d.get(queryPath("sum:m{dc=x}", 0, 300)+"&show_tsuids").Is(http.StatusOK, `"tsuids":["`+a+`","`+b+`"]`)
	require.Equal(t, "0:3 | 0:16", pointsOf(t, d.get(queryPath("sum:m", 0, 300)+"&tsuid=sum:"+a+","+b)))
	require.Empty(t, pointsOf(t, d.get("/api/query?start=1&tsuid=sum:000002000001000001"))) // host=a, but no dc
	d.get("/api/query?start=1&tsuid=sum:000001,"+a).Is(http.StatusBadRequest, "share one metric")
}

func TestUIDsOutliveDeletesRetentionAndRestarts(t *testing.T) {
	opts := server.Options{Store: regions.Options{FS: vfs.NewMem()}}
	c, stop := servertest.Launch(t, opts)
	c.AwaitReadiness(http.StatusOK)
	d := tsd{c}.put("m", seriesS...)
	names := make([]string, 20_000)
	for i := range names {
		names[i] = fmt.Sprint("v", i+1)
	}
	d.post("/api/uid/assign", `{"tagv":["`+strings.Join(names, `","`)+`"]}`).Is(http.StatusOK)
	d.post(`/api/v1/admin/tsdb/delete_series?match[]={__name__=~".%2B"}`, "").Is(http.StatusNoContent)
	stop()

	opts.Store.Retention = time.Hour
	c, stop = servertest.Launch(t, opts)
	c.AwaitReadiness(http.StatusOK)
	c.Call("POST /api/v1/admin/compact", nil).Is(http.StatusNoContent)
	stop()

	d = tsd{servertest.Start(t, opts)}
	d.get("/api/uid/assign?tagv=v1,v20000,new").Is(http.StatusBadRequest, `"new":"004E21"`, `"v1":"Name already exists with UID: 000001"`, "UID: 004E20")
	d.get("/api/v1/label/__name__/values").Is(http.StatusOK, `"data":[]`)
	d.post("/api/annotation?start_time=1&notes=x", "").Is(http.StatusBadRequest, "retention")
}

func TestAnnotations(t *testing.T) {
	d := start(t).put("m", seriesS...)
	const tsuid = "000001000001000001"
	d.get("/api/search/lookup?m=m{host=d}").Is(http.StatusOK, tsuid)

	const first = `{"startTime":1700006410,"endTime":0,"description":"deploy","notes":"%s","custom":{"by":"ci"}}`
	d.isJSON(d.post("/api/annotation", `{"startTime":"1700006410","description":"deploy","custom":{"by":"ci"}}`), fmt.Sprintf(first, ""))
	d.isJSON(d.post("/api/annotation?start_time=1700006410&notes=v2", ""), fmt.Sprintf(first, "v2"))
	d.post("/api/annotation?start_time=1700006410", "").Is(http.StatusNotModified)
	d.isJSON(d.get("/api/annotation?start_time=1700006410"), fmt.Sprintf(first, "v2"))
	d.get("/api/annotation?start_time=1700006410&tsuid=" + tsuid).Is(http.StatusNotFound)
	d.post("/api/annotation", `{"notes":"x"}`).Is(http.StatusBadRequest, "Missing start time")
	d.post("/api/annotation", `{"startTime":1,"notes":"x","tsuid":"000009"}`).Is(http.StatusBadRequest, "No such unique ID")

	const local = `{"tsuid":"` + tsuid + `","startTime":1700006420,"endTime":1700006430,"description":"b","notes":"","custom":null}`
	d.post("/api/annotation/bulk", `[{"tsuid":"`+tsuid+`","startTime":1700006420,"notes":"a"},{"startTime":4000000000,"notes":"planned"}]`).Is(http.StatusOK)
	d.isJSON(d.Call("PUT /api/annotation", []byte(`{"tsuid":"`+tsuid+`","startTime":1700006420,"endTime":1700006430,"description":"b"}`)), local)
	d.isJSON(d.get("/api/annotations?start_time=1"), "["+fmt.Sprintf(first, "v2")+"]")

	global := `"globalAnnotations":[` + fmt.Sprintf(first, "v2") + "]"
	d.isJSON(d.get(queryPath("sum:m{host=c|d}", 0, 300)+"&global_annotations"), `[
		{"metric":"m","tags":{"dc":"y","host":"c"},"aggregateTags":[],`+global+`,"dps":{"1700006400":4}},
		{"metric":"m","tags":{"host":"d"},"aggregateTags":[],`+global+`,"annotations":[`+local+`],"dps":{"1700006400":9}}]`)
	for _, path := range []string{queryPath("sum:m", 0, 300) + "&global_annotations&no_annotations", queryPath("sum:m", 0, 19), queryPath("sum:m{}{dc=*}", 0, 300)} {
		require.NotContains(t, d.get(path).Is(http.StatusOK).Body, "nnotations")
	}

	d.Call("DELETE /api/annotation/bulk?start_time=1&tsuids="+tsuid, nil).Is(http.StatusOK, `"totalDeleted":1`)
	d.Call("DELETE /api/annotation?start_time=1700006410", nil).Is(http.StatusNoContent)
	require.NotContains(t, d.get(queryPath("sum:m", 0, 300)+"&global_annotations").Is(http.StatusOK).Body, "nnotations")
	d.get("/api/annotation?start_time=4000000000").Is(http.StatusOK, "planned")
}

func TestAQueryReadsOnlyTheAnnotationsOfItsMetrics(t *testing.T) {
	d := start(t)
	d.Call("POST /api/v1/admin/tables/small", []byte(`{"limits":{"queryMemoryBytes":4194304}}`)).Is(http.StatusNoContent)
	d = tsd{d.Table("small")}.put("noted", "host=a 0:1").put("m", "host=a 0:1")
	d.get("/api/query/last?timeseries=noted").Is(http.StatusOK, "000001000001000001")
	for i := range 100 {
		d.post("/api/annotation", fmt.Sprintf(`{"tsuid":%q,"startTime":%d,"notes":"%050000d"}`, []string{"", "000001000001000001"}[i%2], epoch+i, i)).Is(http.StatusOK)
	}
	d.gives("sum:m", "0:1")
	d.query("sum:noted", 0, 1).Is(http.StatusOK, `"annotations":[{`)
}

func TestBulkEditsMergeWithWhatIsStored(t *testing.T) {
	d := start(t)
	d.post("/api/annotation/bulk", `[{"startTime":1,"notes":"a"},{"startTime":2,"notes":"b"},{"startTime":3,"notes":"c"}]`).Is(http.StatusOK)
	d.post("/api/annotation/bulk", `[{"startTime":3,"description":"C"},{"startTime":1,"endTime":9},{"startTime":1,"description":"A"}]`).Is(http.StatusOK)
	d.isJSON(d.get("/api/annotations?start_time=1"), `[
		{"startTime":1,"endTime":9,"description":"A","notes":"a","custom":null},
		{"startTime":2,"endTime":0,"description":"","notes":"b","custom":null},
		{"startTime":3,"endTime":0,"description":"C","notes":"c","custom":null}]`)
}
