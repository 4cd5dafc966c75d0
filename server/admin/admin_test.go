package admin_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/admin"
	"github.com/halitedb/halite/server/reply"
	"github.com/halitedb/halite/server/servertest"
)

var at = servertest.At

func describe(t *testing.T, c servertest.Client, name string) admin.Table {
	var answer reply.Envelope[admin.Table]
	require.NoError(t, json.Unmarshal([]byte(c.Call("GET /api/v1/admin/tables/"+name, nil).Is(200).Body), &answer))
	return answer.Data
}

func TestDeleteSeries(t *testing.T) {
	c := servertest.Start(t, server.Options{})
	c.Write("m", at(1, 1), at(2, 2), at(3, 3), at(4, 4))
	c.Write("n", at(1, 1))
	const call = "POST /api/v1/admin/tsdb/delete_series?"
	refused := func(parameters, mention string) { c.Call(call+parameters, nil).Is(400, mention) }
	refused("", "no match[]")
	refused("match[]={}", "non-empty matcher")
	refused("match[]=m%7B", "parse error")
	refused("match[]=m&from=3", "from")
	refused("match[]=m&start=", "start")
	refused("match[]=m&start=%zz", "escape")
	refused("match[]=m&end=1&end=2", "more than once")
	refused("match[]=m&start=3&end=2", "before the start")
	// A body that ParseForm would not read must not take the bounds with it.
	c.Call(call+"match[]=m", []byte(`{"start":3}`), "Content-Type: application/json").Is(400, "body")

	c.Call(call+"match[]=m&start=2&end=1970-01-01T00:00:03Z", nil).Is(204)
	c.Call("PUT /api/v1/admin/tsdb/delete_series", []byte("match[]=n&match[]=absent"), "Content-Type: application/x-www-form-urlencoded").Is(204)
	for _, then := range []string{"flush", "tsdb/clean_tombstones", "compact"} {
		c.Query("m[1m]", 5).Is(200, `"values":[[1,"1"],[4,"4"]]`)
		c.Query("n", 5).Is(200, `"result":[]`)
		c.Call("POST /api/v1/admin/"+then, nil).Is(204)
	}
	for _, region := range describe(t, c, "default").Regions {
		require.Zero(t, region.Tombstones)
	}
}

func TestTableLifecycle(t *testing.T) {
	c := servertest.Start(t, server.Options{})
	call := func(method, body string) servertest.Reply {
		return c.Call(method+" /api/v1/admin/tables/a", []byte(body))
	}
	call("GET", "").Is(404, "halite table create")
	call("POST", `{"retension":"7d"}`).Is(400, "retension")
	call("POST", `{"retention":"7"}`).Is(400, "duration")
	call("POST", `{"retention":"12m"}`).Is(400, "one hour")
	call("POST", `{} {}`).Is(400, "invalid schema")
	c.Call("POST /api/v1/admin/tables/..%2Fa", nil).Is(400, "table name")

	call("POST", `{"preSplit":2,"retention":"30d","rules":[{"selector":"{a=\"1\"}","retention":"1d"}],"samples":{"versions":5}}`).Is(204)
	call("POST", "").Is(409, "exists")
	want := describe(t, c, "a").Schema
	require.Equal(t, 5, want.Samples.Versions)

	call("PATCH", `{"rules":[{"selector":"{b=\"2\"}"}]}`).Is(400, "one hour")
	call("PATCH", `{"preSplit":8}`).Is(400, "fixed")
	call("PATCH", `{"rules":[{"selector":"m","retention":"2h"}],"samples":{"noBloom":true}}`).Is(204)
	want.Rules, want.Samples.NoBloom = []regions.RetentionRule{{Selector: "m", Retention: model.Duration(2 * time.Hour)}}, true
	require.Equal(t, want, describe(t, c, "a").Schema)

	split := fmt.Sprintf("POST /api/v1/admin/regions/%d/split", describe(t, c, "a").Regions[0].ID)
	c.Call(split, nil).Is(400, "region")
	c.Table("a").Call(split, nil).Is(204)
	require.Len(t, describe(t, c, "a").Regions, 3)

	call("DELETE", "").Is(204)
	call("DELETE", "").Is(404)
}
