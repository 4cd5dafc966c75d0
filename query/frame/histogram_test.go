package frame

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/kernel"
)

// The other operators are held against Prometheus in package engine.

func TestPlainQuantileAgreesWithUpstream(t *testing.T) {
	r, plain := rand.New(rand.NewPCG(1, 0)), 0
	const rounds = 20_000
	for range rounds {
		buckets := make(promql.Buckets, 1+r.IntN(6))
		bound, count := float64(r.IntN(5)-3), 0.0
		for i := range buckets {
			bound, count = bound+float64(min(r.IntN(20), 1)), count+float64(r.IntN(3))*r.Float64()
			if r.IntN(15) == 0 {
				count = []float64{count * (1 + 1e-13), count * (1 + 2e-12), count - 1, 1e-310, math.NaN(), math.Inf(1)}[r.IntN(6)]
			}
			buckets[i] = promql.Bucket{UpperBound: bound, Count: count}
		}
		if r.IntN(10) > 0 {
			buckets[len(buckets)-1].UpperBound = math.Inf(1)
		}
		q := []float64{0, 0.5, 1, r.Float64()}[r.IntN(4)]
		if got, ok := plainQuantile(q, buckets); ok {
			want, forced, _, _, _, _ := promql.BucketQuantile(q, slices.Clone(buckets))
			require.False(t, forced)
			require.Zero(t, cmp.Compare(want, got), "%v of %v: want %v, got %v", q, buckets, want, got)
			plain++
		}
	}
	require.Greater(t, plain, rounds/3)
}

type unlimited struct{}

func (unlimited) Reserve(int64) error { return nil }
func (unlimited) Release(int64)       {}

// Buckets that each exist at one step take little memory, but quadratic time.
func TestLongWorkOnOneHistogramStops(t *testing.T) {
	const steps = 2000
	series, members := make([]Series, steps), make([]int, steps)
	for i := range series {
		series[i], members[i] = Series{labels.FromStrings("le", strconv.Itoa(i)), kernel.Row{First: i, Values: []float64{1}}}, i
	}
	c := classicQuantiles{Env: Env{Arena: kernel.NewArena(unlimited{}), Check: func() error { return context.Canceled }}}
	_, err := c.eval(series, members)
	require.ErrorIs(t, err, context.Canceled)
}
