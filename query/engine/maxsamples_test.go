package engine_test

import (
	"testing"

	"github.com/prometheus/prometheus/promql"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/engine"
)

func TestSamplesThatTheUpstreamEngineHolds(t *testing.T) {
	store, limited := fleet(t, 1, 1), engine.New(engine.Options{MaxSamples: 1000, DisablePushDown: true})
	require.NoError(t, rangeOver("vector(1)[990s:1s]", 0).Run(t.Context(), limited, store).Err)
	require.ErrorAs(t, rangeOver("vector(1)[1d:1s]", 0).Run(t.Context(), limited, store).Err, new(promql.ErrTooManySamples))
}
