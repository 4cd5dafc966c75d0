package fragment_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/query/querytest"
)

// Results are held against Prometheus in package engine.

func TestPanicBecomesAnErrorAndLeavesNothingBehind(t *testing.T) {
	store := querytest.NewStore(t)
	store.FlushCommits = true
	require.NoError(t, store.Write(t.Context(), slices.Concat(querytest.NewData(1)...)...))

	f := &fragment.Fragment{
		Matchers: []*labels.Matcher{labels.MustNewMatcher(labels.MatchNotEqual, "job", "")},
		Stages: []kernel.Stage{
			{Call: &kernel.Call{Func: "count_over_time", Range: 60_000, Grid: kernel.Grid{Start: querytest.Start, Step: 1000, Steps: 2000}}},
			{Op: &kernel.Op{Operator: parser.ADD}}, // lacks its scalar
		},
	}
	selections, err := store.Table().Select(t.Context(), f.Request())
	require.NoError(t, err)
	pool := fragment.NewPool(4)
	_, err = f.Run(t.Context(), selections, kernel.NewArena(control.FromContext(t.Context())), pool)
	require.ErrorAs(t, err, new(runtime.Error))
	require.Zero(t, pool.Lent())
	for _, s := range selections {
		s.Close()
	}
	require.NoError(t, store.Close())
}
