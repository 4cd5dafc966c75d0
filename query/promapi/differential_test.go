package promapi

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/query/querytest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

var seeds = flag.Uint64("seeds", 2, "data sets for TestDashboardsAgainstPrometheus")

// Random panels refresh while data arrives, late writes and deletes included.
// Every answer, with the cache and without, must be that of Prometheus' engine.
func TestDashboardsAgainstPrometheus(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			h := newHarness(t, Options{Parser: querytest.ParserOptions()})
			reference := querytest.ReferenceEngine(engine.Options{Parser: querytest.ParserOptions()})
			random := querytest.NewGenerator(seed)
			var panels []querytest.Query
			for len(panels) < 50 {
				if q := random.Query(); q.Step > 0 {
					panels = append(panels, q)
				}
			}
			var written []querytest.Write
			var now int64
			var steps, cachedSteps int
			for _, batch := range querytest.NewData(seed) {
				written, now = h.disturb(random, written, batch), batch[len(batch)-1].Time
				plain := querytest.ReferenceStorage(t, written)
				for _, q := range panels {
					for range 3 {
						q = slide(q, time.UnixMilli(now).Add(q.Step*time.Duration(random.IntN(8)-5)))
						want := q.Run(t.Context(), reference, plain)
						e := h.requireAnswer(q, "&stats=all", want)
						steps, cachedSteps = steps+e.Steps, cachedSteps+e.CachedSteps
						h.requireAnswer(q, "&nocache=1", want)
					}
				}
			}
			require.Greater(t, cachedSteps, steps/4, "the cache must take part")
		})
	}
}

// slide moves q by whole steps, so that it ends at about the given time.
func slide(q querytest.Query, end time.Time) querytest.Query {
	by := end.Sub(q.End).Truncate(q.Step)
	q.Start, q.End = q.Start.Add(by), q.End.Add(by)
	return q
}

// disturb writes a batch, and may delete and flush. It returns the writes that then stand.
func (h *harness) disturb(random querytest.Generator, written, batch []querytest.Write) []querytest.Write {
	var b regions.Batch
	for _, w := range batch {
		b.Add(sample.Samples, labelset.FromLabels(w.Labels), w.Sample)
	}
	h.commit("default", &b)
	written = append(written, batch...)
	if random.IntN(2) == 0 {
		hit := written[random.IntN(len(written))]
		m := labels.MustNewMatcher(labels.MatchEqual, "instance", hit.Labels.Get("instance"))
		within := sample.Range{Min: hit.Time, Max: hit.Time + random.Int64N(300_000)}
		require.NoError(h, h.table("default").Delete(h.Context(), [][]*labels.Matcher{{m}}, within))
		written = slices.DeleteFunc(written, func(w querytest.Write) bool { return within.Contains(w.Time) && m.Matches(w.Labels.Get(m.Name)) })
	}
	if random.IntN(2) == 0 {
		require.NoError(h, h.store.Flush(h.Context()))
	}
	return written
}

func (h *harness) requireAnswer(q querytest.Query, more string, want *promql.Result) Explanation {
	a := h.get(fmt.Sprintf("query_range?query=%s&start=%s&end=%s&step=%dms%s",
		q.Text, q.Start.Format(time.RFC3339Nano), q.End.Format(time.RFC3339Nano), q.Step.Milliseconds(), more))
	if a.status != http.StatusOK || want.Err != nil {
		require.Equal(h, http.StatusUnprocessableEntity, a.status, "%s%s: %v", q, more, want.Err)
		querytest.RequireSame(h, q, want, &promql.Result{Err: errors.New(a.Error)})
		return Explanation{}
	}
	warnings, infos := want.Warnings.AsStrings(q.Text, 0, 0)
	for got, notes := range map[*[]string][]string{&a.Warnings: warnings, &a.Infos: infos} {
		slices.Sort(notes)
		require.Equal(h, strings.Join(notes[:min(len(notes), maxNotes)], "\n"), strings.Join((*got)[:min(len(*got), maxNotes)], "\n"), "%s%s", q, more)
	}
	var data struct {
		Result json.RawMessage
		Stats  struct{ Halite Explanation }
	}
	require.NoError(h, json.Unmarshal(a.Data, &data))
	querytest.RequireSameJSON(h, q, want.Value, data.Result)
	return data.Stats.Halite
}
