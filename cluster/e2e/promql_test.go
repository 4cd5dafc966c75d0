//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/query/querytest"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/parcel"
	"github.com/halitedb/halite/tsdb/sample"
)

// Random queries over awkward data, some in runs and some in memory, get the answers of Prometheus' engine.
func TestPromQLAgainstPrometheus(t *testing.T) {
	const seed, queries = 7, 1000
	c := startCluster(t, append([]string{"--experimental-functions"}, steady...)...)
	servers, batches := c.servers(), querytest.NewData(seed)
	for i, batch := range batches {
		var packed []byte
		for _, w := range batch {
			var one sample.Column
			one.Append(w.Sample)
			packed = parcel.Append(packed, sample.Samples, labelset.FromLabels(w.Labels), &one)
		}
		retry(t, func() error {
			_, err := send(t.Context(), http.MethodPost, servers[i%3].url+"/api/v1/import/parcel", packed)
			return err
		})
		if i == len(batches)/2 {
			c.run(servers[0], "flush")
		}
	}

	plain := querytest.ReferenceStorage(t, batches...)
	reference := querytest.ReferenceEngine(engine.Options{Parser: querytest.ParserOptions()})
	random, answered := querytest.NewGenerator(seed), 0
	for i := range queries {
		q := random.Query()
		want, got := q.Run(t.Context(), reference, plain), c.askPromQL(servers[i%3], q)
		if want.Err != nil || got.Error != "" {
			querytest.RequireSame(t, q, want, &promql.Result{Err: errors.New(got.Error)})
			continue
		}
		querytest.RequireSameJSON(t, q, want.Value, got.Data.Result)
		if string(got.Data.Result) != "[]" {
			answered++
		}
	}
	require.Greater(t, answered, queries/2, "most comparisons must be of something")
}

type promQLReply struct {
	Data  struct{ Result json.RawMessage }
	Error string
}

// askPromQL repeats a query that has met a region on the move.
func (c *testCluster) askPromQL(s *node, q querytest.Query) (reply promQLReply) {
	path, form := "query", url.Values{"query": {q.Text}, "time": {q.End.Format(time.RFC3339Nano)}}
	if q.Step > 0 {
		path = "query_range"
		form = url.Values{"query": {q.Text}, "start": {q.Start.Format(time.RFC3339Nano)}, "end": form["time"], "step": {fmt.Sprint(q.Step.Milliseconds(), "ms")}}
	}
	retry(c.t, func() error {
		text, err := send(c.t.Context(), http.MethodGet, s.url+"/api/v1/"+path+"?"+form.Encode(), nil)
		if refused, ok := errors.AsType[*refusal](err); err != nil && (!ok || refused.status == http.StatusServiceUnavailable) {
			return err
		}
		require.NoError(c.t, json.Unmarshal(text, &reply))
		return nil
	})
	return reply
}
