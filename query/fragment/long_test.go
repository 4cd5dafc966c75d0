package fragment_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/query/querytest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A ceiling is a kernel.Budget that refuses any one request above it.
type ceiling int64

func (c ceiling) Reserve(bytes int64) error {
	if bytes > int64(c) {
		return errTooMuch
	}
	return nil
}

func (ceiling) Release(int64) {}

var errTooMuch = errors.New("too much memory")

func TestLongSeriesInSlicesAgreesWithTheWhole(t *testing.T) {
	const start, interval, n = querytest.Start, 10, 1_000_000
	store, rng := querytest.NewStore(t), rand.New(rand.NewPCG(1, 2))
	defer func() { require.NoError(t, store.Close()) }()
	var batch regions.Batch
	batch.Add(sample.Samples, labelset.FromLabels(labels.FromStrings("__name__", "m_total")))
	end, total := start, 0.0
	for i := range n {
		if end += interval; i == n/3 {
			end += 3_600_000
		}
		total = math.Mod(total+float64(rng.IntN(10)), 1e6)
		if batch.Samples.AppendFloat(end, total); rng.IntN(200_000) == 0 {
			batch.Samples.Values[i] = kernel.Absent()
		}
	}
	batch.Series[0].To = n
	_, err := store.Table().Write(t.Context(), &batch)
	require.NoError(t, err)

	run := func(call kernel.Call, longest int, budget kernel.Budget) (kernel.Row, error) {
		f := &fragment.Fragment{Matchers: []*labels.Matcher{labels.MustNewMatcher(labels.MatchEqual, "__name__", "m_total")}, Stages: []kernel.Stage{{Call: &call}}}
		req, pool := f.Request(), fragment.NewPool(3)
		req.Longest = longest
		selections, err := store.Table().Select(t.Context(), req)
		require.NoError(t, err)
		for _, s := range selections {
			defer s.Close()
		}
		partials, err := f.Run(t.Context(), selections, kernel.NewArena(budget), pool)
		require.Zero(t, pool.Lent())
		if err != nil {
			return kernel.Row{}, err
		}
		return partials[0].Series[0].Row, nil
	}
	budget := ceiling(24 << 20) // less than the whole series takes
	compare := func(function string, window, step int64) {
		grid := kernel.Grid{Start: start - rng.Int64N(10*step), Step: step, Steps: int((end-start)/step) + 20}
		call := kernel.Call{Func: function, Range: window, Offset: rng.Int64N(step), Grid: grid}
		want, err := run(call, 0, control.FromContext(t.Context()))
		require.NoError(t, err)
		got, err := run(call, n/2, budget)
		require.NoError(t, err)
		require.Equal(t, []int{want.First, want.End()}, []int{got.First, got.End()})
		require.Equal(t, want.Histograms, got.Histograms)
		for i, v := range want.Values {
			require.Equal(t, math.Float64bits(v), math.Float64bits(got.Values[i]), "%+v, step %d", call, i)
		}
	}
	compare("count_over_time", 60_000, 60_000)
	compare("max_over_time", 400_000, 70_000)
	require.NoError(t, store.Regions.Flush(t.Context()))
	compare("rate", 300_000, 100_000)
	compare("sum_over_time", 1000, 1_000_000)
	_, err = run(kernel.Call{Func: "max_over_time", Range: end - start, Grid: kernel.Grid{Start: end, Step: 1, Steps: 1}}, n/2, budget)
	require.ErrorIs(t, err, errTooMuch, "one window is read whole")

	budget = math.MaxInt64
	batch.Reset()
	end += 60_000
	h, _ := sample.OfFloatHistogram(nil, end, 0, &histogram.FloatHistogram{Count: 1, ZeroCount: 1})
	batch.Add(sample.Samples, labelset.FromLabels(labels.FromStrings("__name__", "m_total")), h)
	_, err = store.Table().Write(t.Context(), &batch)
	require.NoError(t, err)
	compare(kernel.Selector, 300_000, 30_000)
}
