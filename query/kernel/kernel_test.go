package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/kahansum"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/sample"
)

type budget struct{ used, limit int64 }

var errOverBudget = errors.New("over budget")

func (b *budget) Reserve(bytes int64) error {
	if b.limit > 0 && b.used+bytes > b.limit {
		return errOverBudget
	}
	b.used += bytes
	return nil
}

func (b *budget) Release(bytes int64) { b.used -= bytes }

func goOn() error { return nil }

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func newCall(name string, grid Grid, width int64) *Call {
	c := &Call{Func: name, Grid: grid, Range: width}
	switch name {
	case "quantile_over_time":
		c.Args = []float64{0.9}
	case "predict_linear":
		c.Args = []float64{3600}
	}
	return c
}

// withKernels lists the range functions that do not simply call upstream's.
func withKernels() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(definitions)), func(name string) bool {
		return definitions[name].build == nil || name == Selector || name == Timestamp
	})
}

func randomTimes(r *rand.Rand, within sample.Range) (times []int64) {
	interval, jitter := pick[int64](r, 1000, 15_000, 60_000), pick[int64](r, 1, 500)
	for t := within.Min + r.Int64N(interval); t+jitter <= within.Max && len(times) < 600; t += interval {
		if times = append(times, t+r.Int64N(jitter)); r.IntN(200) == 0 {
			t += 40 * interval
		}
	}
	return times
}

// randomInput spans all degrees of conditioning: the level is up to 1e15 times the changes.
func randomInput(r *rand.Rand, times []int64) Input {
	level, change := pick(r, 0, 1, -1, math.Pow(10, 15*r.Float64())), pick(r, 0, 1, 1, 0.001, 1e6)
	next := pick(r,
		func(float64) float64 { return level + change*r.NormFloat64() },
		func(v float64) float64 { return v + change*r.NormFloat64() },
		func(v float64) float64 { return v + change*float64(r.IntN(3)) },
		func(v float64) float64 { return v + change*float64(r.IntN(50)/49) })
	in, rough := Input{Column: &sample.Column{Times: times}, Constant: true, Rising: true}, r.IntN(3) == 0
	for v := level; in.Len() < len(times); v = next(v) {
		stored := v
		if rough && r.IntN(60) == 0 {
			stored = pick(r, 0, math.NaN(), Absent(), math.Inf(1), 1e100)
		}
		before := stored
		if in.Len() > 0 {
			before = in.Values[in.Len()-1]
		}
		in.Constant = in.Constant && math.Float64bits(stored) == math.Float64bits(before)
		in.Rising, in.Values = in.Rising && stored >= before, append(in.Values, stored)
	}
	return in
}

func requireSameRow(t *testing.T, want, got Row, tolerance float64, context ...any) {
	t.Helper()
	require.Equal(t, [2]int{want.First, want.End()}, [2]int{got.First, got.End()}, context...)
	for i, w := range want.Values {
		g := got.Values[i]
		near := w == g || math.IsNaN(w) && math.IsNaN(g) || !math.IsInf(w, 0) && math.Abs(w-g) <= tolerance*math.Abs(w)
		if !near || IsAbsent(w) != IsAbsent(g) {
			require.Fail(t, fmt.Sprintf("step %d: want %v, got %v", want.First+i, w, g), context...)
		}
	}
}

func TestKernelsAgreeWithUpstreamFunctions(t *testing.T) {
	reordered := []string{"sum_over_time", "avg_over_time", "stddev_over_time", "stdvar_over_time", "deriv", "predict_linear"}
	for _, name := range withKernels() {
		tolerance := 0.0
		if slices.Contains(reordered, name) {
			tolerance = 1e-9
		}
		for seed := range uint64(120) {
			r := rand.New(rand.NewPCG(seed, 0))
			grid := Grid{Start: pick[int64](r, -3e6, 0, 1.7e12), Step: pick[int64](r, 999, 15_000, 60_000, 600_000), Steps: pick(r, 1, 2, 80)}
			call := newCall(name, grid, pick[int64](r, 30_000, 300_000, 3_600_000))
			call.Offset = pick[int64](r, 0, 0, -5000, 86_400_000)
			fast, plain := NewEvaluator(call, goOn), newUpstreamFunction(call, goOn)
			var times []int64
			for range 8 {
				sameTimes := len(times) > 0 && r.IntN(3) > 0
				if !sameTimes {
					if times = randomTimes(r, call.Span()); len(times) == 0 {
						continue
					}
				}
				in := randomInput(r, times)
				in.SameTimes = sameTimes
				want, err := plain.eval(in.Column)
				require.NoError(t, err)
				got, err := fast.Eval(in)
				require.NoError(t, err)
				requireSameRow(t, want, got, tolerance, "%s, seed %d", name, seed)
				require.True(t, !got.Flat || isFlat(got.Values))
			}
		}
	}
}

func TestWindowsAreOpenOnTheLeft(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		w := windows{Call: &Call{Grid: Grid{r.Int64N(20) - 10, 1 + r.Int64N(5), 1 + r.IntN(10)}, Range: 1 + r.Int64N(8), Offset: r.Int64N(7) - 3}}
		var times []int64
		for t := w.Span().Min; t <= w.Span().Max; t++ {
			if r.IntN(3) == 0 {
				times = append(times, t)
			}
		}
		var want []window
		for step := range w.Grid.Steps {
			end := w.Grid.Time(step) - w.Offset
			if lo, hi := (sample.Range{Min: end - w.Range + 1, Max: end}).Search(times); lo < hi {
				want = append(want, window{int32(lo), int32(hi), int32(step)})
			}
		}
		w.place(times, 1)
		require.True(t, slices.Equal(want, w.list), "seed %d: want %v, got %v", seed, want, w.list)
	}
}

func TestCompensatedSumHasTheBitsOfKahans(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 1000 {
		var ours compensated
		var sum, lost float64
		for range r.IntN(20) {
			v := pick(r, r.NormFloat64(), r.NormFloat64()*1e17, 1e308, -1e308, 0.1, math.Inf(1))
			ours = ours.plus(v)
			sum, lost = kahansum.Inc(v, sum, lost)
		}
		require.Zero(t, cmp.Compare(sum+lost, ours.total()))
	}
}

func TestMeanOfHugeValuesIsFinite(t *testing.T) {
	in := Input{Column: &sample.Column{Times: []int64{1, 2}, Values: []float64{1.5e308, 1.7e308}}}
	row, err := NewEvaluator(newCall("avg_over_time", Grid{2, 1, 1}, 10), goOn).Eval(in)
	require.NoError(t, err)
	require.InEpsilon(t, 1.6e308, row.Values[0], 1e-15)
}

func TestLongWorkOnOneSeriesStops(t *testing.T) {
	var c sample.Column
	for i := range 20_000 {
		c.AppendFloat(int64(i), 1e15+float64(i%7))
	}
	for _, name := range []string{"quantile_over_time", "stddev_over_time", "deriv", "mad_over_time", "rate"} {
		stop := func() error { return context.Canceled }
		_, err := NewEvaluator(newCall(name, Grid{9999, 1, 10_001}, 10_000), stop).Eval(Input{Column: &c})
		require.ErrorIs(t, err, context.Canceled, name)
	}
}

func TestQuantileAgreesWithSorting(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		values, distinct := make([]float64, 1+r.IntN(200)), 1+r.IntN(300)
		for i := range values {
			if values[i] = float64(r.IntN(distinct)); r.IntN(20) == 0 {
				values[i] = pick(r, math.NaN(), math.Inf(1), math.Inf(-1))
			}
		}
		q := pick(r, 0, 1, r.Float64())
		want := interpolate(q, slices.Sorted(slices.Values(values)))
		require.Zero(t, cmp.Compare(want, Quantile(q, values)))
	}
}

func randomRows(r *rand.Rand, steps int) []Row {
	rows := make([]Row, 1+r.IntN(30))
	for i := range rows {
		first := r.IntN(steps)
		row := Row{First: first, Values: make([]float64, 1+r.IntN(steps-first)), Flat: r.IntN(2) == 0}
		for j := 0; j < len(row.Values) && !row.Flat; j++ {
			if row.Values[j] = float64(r.IntN(9) - 4); j > 0 && j < len(row.Values)-1 && r.IntN(5) == 0 {
				row.Values[j] = pick(r, Absent(), Absent(), math.NaN())
			}
		}
		rows[i] = row
	}
	return rows
}

// valuesAt returns the results at a step, and the rows that have them.
func valuesAt(rows []Row, step int) (values []float64, owners []int) {
	for i, row := range rows {
		if at := row.Between(step, step+1).Trimmed(); !at.IsEmpty() {
			values, owners = append(values, at.Values[0]), append(owners, i)
		}
	}
	return values, owners
}

func TestAccumulatorsMergeInAnyDivision(t *testing.T) {
	fold := func(f func(a, b float64) float64) func([]float64) float64 {
		return func(values []float64) float64 {
			v := values[0]
			for _, next := range values[1:] {
				v = f(v, next)
			}
			return v
		}
	}
	sum := fold(func(a, b float64) float64 { return a + b })
	for op, reduce := range map[parser.ItemType]func([]float64) float64{
		parser.SUM: sum, parser.MIN: fold(lesser), parser.MAX: fold(greater),
		parser.AVG:   func(values []float64) float64 { return sum(values) / float64(len(values)) },
		parser.COUNT: func(values []float64) float64 { return float64(len(values)) },
		parser.GROUP: func([]float64) float64 { return 1 },
	} {
		for seed := range uint64(300) {
			const steps = 40
			r, arena := rand.New(rand.NewPCG(seed, 0)), NewArena(&budget{})
			rows := randomRows(r, steps)
			parts := slices.Repeat([]Accumulator{{Op: op, Steps: steps}}, 1+r.IntN(4))
			for _, row := range rows {
				require.NoError(t, parts[r.IntN(len(parts))].Add(arena, row))
			}
			for i := 1; i < len(parts); i++ {
				require.NoError(t, parts[0].Merge(arena, &parts[i]))
			}
			got, err := parts[0].Result(arena)
			require.NoError(t, err)

			want := Row{Values: slices.Repeat([]float64{Absent()}, steps)}
			for step := range steps {
				if values, _ := valuesAt(rows, step); len(values) > 0 {
					want.Values[step] = reduce(values)
				}
			}
			requireSameRow(t, want.Trimmed(), got, 0, "%s, seed %d", op, seed)
			arena.Free()
		}
	}
}

func TestMergeKeepsWhatRoundingHasLost(t *testing.T) {
	arena := NewArena(&budget{})
	a, b := &Accumulator{Op: parser.SUM, Steps: 1}, &Accumulator{Op: parser.SUM, Steps: 1}
	require.NoError(t, a.Add(arena, Row{Values: []float64{-1e20}}))
	require.NoError(t, b.Add(arena, Row{Values: []float64{1e20}}))
	require.NoError(t, b.Add(arena, Row{Values: []float64{1}}))
	require.NoError(t, a.Merge(arena, b))
	sum, err := a.Result(arena)
	require.NoError(t, err)
	require.Equal(t, []float64{1}, sum.Values)
}

func TestRankingDoesNotDependOnOrder(t *testing.T) {
	for seed := range uint64(300) {
		r, arena := rand.New(rand.NewPCG(seed, 0)), NewArena(&budget{})
		ranking := Ranking{K: pick(r, 1, 3, 7, 1000), Bottom: r.IntN(2) == 0, Steps: pick(r, 1, 12), AnyOrder: true}
		rows := randomRows(r, ranking.Steps)
		for _, i := range r.Perm(len(rows)) {
			require.NoError(t, ranking.Add(arena, uint64(i), rows[i]))
		}
		winners, err := ranking.Winners(arena)
		require.NoError(t, err)
		for step := range ranking.Steps {
			_, want := valuesAt(rows, step)
			merit := func(i int) float64 {
				v := rows[i].Values[step-rows[i].First]
				if ranking.Bottom {
					return -v
				}
				return v
			}
			slices.SortStableFunc(want, func(a, b int) int { return cmp.Compare(merit(b), merit(a)) })
			want = want[:min(len(want), ranking.K)]
			var got []int
			for _, w := range winners {
				if !w.Between(step, step+1).Trimmed().IsEmpty() {
					got = append(got, int(w.Series))
				}
			}
			if ranking.Steps > 1 {
				slices.Sort(want)
				slices.Sort(got)
			}
			require.Equal(t, want, got, "seed %d, step %d", seed, step)
		}
	}
}

func TestArenaKeepsToItsBudget(t *testing.T) {
	b := &budget{limit: 1 << 20}
	arena := NewArena(b)
	other := arena.Sibling()
	_, err := other.Floats(100_000)
	require.NoError(t, err)
	_, err = arena.Floats(100_000)
	require.ErrorIs(t, err, errOverBudget)
	arena.Adopt(other)
	other.Free()
	require.EqualValues(t, 800_000, b.used)
	arena.Free()
	require.Zero(t, b.used)
}

// BenchmarkFunction evaluates a day of 30-second samples at one-minute steps.
func BenchmarkFunction(b *testing.B) {
	r, grid := rand.New(rand.NewPCG(1, 0)), Grid{Start: 3_600_000, Step: 60_000, Steps: 1380}
	var c sample.Column
	for t, v := int64(1), 1e6; t < grid.End(); t, v = t+30_000, v+r.Float64() {
		c.AppendFloat(t+r.Int64N(3), v+r.Float64())
	}
	for _, name := range withKernels() {
		for _, minutes := range []int64{5, 60} {
			call := newCall(name, grid, minutes*60_000)
			in := c.Between(call.Span())
			run := func(kind string, eval func() (Row, error)) {
				b.Run(fmt.Sprintf("%s/%dm/%s", name, minutes, kind), func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						_, _ = eval()
					}
					b.ReportMetric(float64(b.Elapsed())/float64(b.N*grid.Steps), "ns/step")
				})
			}
			fast, plain := NewEvaluator(call, goOn), newUpstreamFunction(call, goOn)
			run("kernel", func() (Row, error) { return fast.Eval(Input{Column: &in}) })
			run("upstream", func() (Row, error) { return plain.eval(&in) })
		}
	}
}
