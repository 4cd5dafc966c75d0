package fragment_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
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

func TestSlicesAreChargedForTheirHistogramsAsTheyGo(t *testing.T) {
	const bursts, burst, gap, buckets = 8, 132_000, 1_000_000, 2000
	const step = 4 // so that there are more results than samples, as in a subquery
	store := querytest.NewStore(t)
	defer func() { require.NoError(t, store.Close()) }()
	large := &histogram.FloatHistogram{
		Count: buckets, PositiveSpans: []histogram.Span{{Length: buckets}}, PositiveBuckets: slices.Repeat([]float64{1}, buckets), Schema: 8,
	}
	var batch regions.Batch
	batch.Add(sample.Samples, labelset.FromLabels(labels.FromStrings("__name__", "m")))
	end := querytest.Start
	for range bursts { // each is a stretch, and its histogram the result of each step in the gap, which counts as 4 GB
		for i := range int64(burst) {
			batch.Samples.AppendFloat(end+i, 0)
		}
		h, _ := sample.OfFloatHistogram(nil, end+burst, 0, large)
		batch.Samples.Append(h)
		end += burst + gap
	}
	batch.Series[0].To = bursts * (burst + 1)
	_, err := store.Table().Write(t.Context(), &batch)
	require.NoError(t, err)

	call := kernel.Call{Range: gap, Grid: kernel.Grid{Start: querytest.Start, Step: step, Steps: bursts * (burst + gap) / step}}
	f := &fragment.Fragment{Matchers: []*labels.Matcher{labels.MustNewMatcher(labels.MatchEqual, "__name__", "m")}, Stages: []kernel.Stage{{Call: &call}}}
	req := f.Request()
	req.Longest = burst
	selections, err := store.Table().Select(t.Context(), req)
	require.NoError(t, err)
	left, read := allowance(18<<30), int64(0) // enough for any one slice
	_, err = f.Run(t.Context(), selections, kernel.NewArena(&left), fragment.NewPool(1))
	for _, s := range selections {
		read += s.Stats().Samples
		s.Close()
	}
	require.ErrorIs(t, err, errTooMuch)
	require.Positive(t, read)
	require.Less(t, read, int64(bursts*burst), "refused before all results are made")
}

// An allowance is a kernel.Budget of so many bytes, for one goroutine at a time.
type allowance int64

func (a *allowance) Reserve(bytes int64) error {
	if bytes > int64(*a) {
		return errTooMuch
	}
	*a -= allowance(bytes)
	return nil
}

func (a *allowance) Release(bytes int64) { *a += allowance(bytes) }
