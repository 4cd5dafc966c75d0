package engine_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/query/querytest"
	"github.com/halitedb/halite/regions"
)

var seeds = flag.Uint64("seeds", 4, "data sets for TestAgainstPrometheus")

// loadStore writes the batches so that, by seed, they lie in memory, in several runs or in one.
func loadStore(t testing.TB, seed uint64, batches [][]querytest.Write) *querytest.Store {
	return load(t, querytest.NewStore(t), seed, batches)
}

func load(t testing.TB, store *querytest.Store, seed uint64, batches [][]querytest.Write) *querytest.Store {
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	for i, batch := range batches {
		store.FlushCommits = seed%3 > 0 && i < len(batches)-1
		require.NoError(t, store.Write(t.Context(), batch...))
	}
	if seed%3 == 2 {
		require.NoError(t, store.Everywhere(t.Context(), (*regions.Store).Compact))
	}
	return store
}

func TestTiesAreSettledAsInPrometheus(t *testing.T) {
	batches := querytest.NewData(5)
	store, plain := loadStore(t, 5, batches), querytest.ReferenceStorage(t, batches...)
	cluster := load(t, querytest.NewCluster(t), 5, batches)
	ours, reference := engine.New(engine.Options{}), querytest.ReferenceEngine(engine.Options{})
	for _, operand := range []string{
		"queue", "memory", "resets(requests_total[5m])", "sum by (instance) (queue)", "max by (le, job) (resets(duration_bucket[9m]))",
		"count by (instance) (sum by (instance, code) (requests_total))",
	} {
		for k := range 12 {
			q := rangeOver(fmt.Sprintf("%s(%d, %s)", []string{"topk", "bottomk"}[k%2], 1+k/2, operand), 20*time.Second)
			want := q.Run(t.Context(), reference, plain)
			querytest.RequireSame(t, q, want, q.Run(t.Context(), ours, store))
			querytest.RequireSame(t, q, want, q.Run(t.Context(), ours, cluster))
		}
	}
}

func TestAgainstPrometheus(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			batches := querytest.NewData(seed)
			store, plain := loadStore(t, seed, batches), querytest.ReferenceStorage(t, batches...)
			cluster := load(t, querytest.NewCluster(t), seed, batches)
			opts := engine.Options{Parser: querytest.ParserOptions(), DelayedNameRemoval: seed&1 != 0, UseStartTimestamps: seed&2 != 0}
			ours, reference := newCensus(opts), querytest.ReferenceEngine(opts)
			opts.DisablePushDown = true
			unplanned := engine.New(opts)

			queries := querytest.NewGenerator(seed)
			for i := range 1000 {
				q := queries.Query()
				want := q.Run(t.Context(), reference, plain)
				querytest.RequireSame(t, q, want, q.Run(t.Context(), ours, store))
				querytest.RequireSame(t, q, want, q.Run(t.Context(), ours, cluster))
				if i%10 == 0 {
					querytest.RequireSame(t, q, want, q.Run(t.Context(), unplanned, cluster))
					querytest.RequireSame(t, q, want, q.Run(t.Context(), unplanned, store))
				}
			}
			ours.requireShares(t, 0.8, 0.6)
		})
	}
}
