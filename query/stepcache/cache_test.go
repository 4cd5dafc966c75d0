package stepcache

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/control"
)

var testParser = parser.NewParser(parser.Options{EnableExperimentalFunctions: true})

// A world is a table small enough to evaluate by brute force. Its one query
// reads the window of worldText, and warns of each negative value that it meets.
type world struct {
	id      uint64
	values  [4]map[int64]float64 // by series and time; the last series yields histograms
	changes []int64
	horizon int64
	asked   []Grid
}

const (
	worldText               = `sum_over_time(m[10ms] offset -3ms)`
	worldBehind, worldAhead = -6, 3
)

func newWorld(id uint64) *world {
	return &world{id: id, horizon: math.MinInt64, values: [4]map[int64]float64{{}, {}, {}, {}}}
}

func (w *world) ID() uint64      { return w.id }
func (w *world) Version() uint64 { return uint64(len(w.changes)) }
func (w *world) Horizon() int64  { return w.horizon }

func (w *world) OldestChangeSince(version uint64) int64 {
	return slices.Min(append(slices.Clone(w.changes[version:]), math.MaxInt64))
}

func (w *world) write(series int, t int64, v float64) {
	w.values[series][t], w.changes = v, append(w.changes, t)
}

func (w *world) evaluate(g Grid) (Result, error) {
	w.asked = append(w.asked, g)
	var r Result
	for i, values := range w.values {
		s := promql.Series{Metric: labels.FromStrings("series", strconv.Itoa(i))}
		for t := g.Start; t <= g.End; t += g.Step {
			sum := 0.0
			for at := max(t+worldBehind, w.horizon); at <= t+worldAhead; at++ {
				if sum += math.Abs(values[at]); values[at] < 0 {
					r.Warnings = append(r.Warnings, strconv.Itoa(i))
				}
			}
			if sum > 0 && i == len(w.values)-1 {
				s.Histograms = append(s.Histograms, promql.HPoint{T: t, H: &histogram.FloatHistogram{Sum: sum}})
			} else if sum > 0 {
				s.Floats = append(s.Floats, promql.FPoint{T: t, F: sum})
			}
		}
		if len(s.Floats)+len(s.Histograms) > 0 {
			r.Matrix = append(r.Matrix, s)
		}
	}
	r.Warnings = slices.Compact(r.Warnings)
	return r, nil
}

// ask checks an answer through the cache against a plain one, and returns the grids that it evaluated.
func (w *world) ask(t *testing.T, c *Cache, g Grid) []Grid {
	t.Helper()
	want, _ := w.evaluate(g)
	w.asked = nil
	got, _, err := c.Range(t.Context(), Query{Table: w, Text: worldText, Grid: g}, w.evaluate)
	defer got.Release()
	require.NoError(t, err)
	require.Equal(t, want.Notes, got.Notes)
	require.Equal(t, want.Matrix.String(), got.Matrix.String())
	return w.asked
}

func newCache(t *testing.T) *Cache {
	c := New(0, testParser, nil)
	t.Cleanup(c.Close)
	return c
}

func TestOnlyNewAndChangedStepsAreEvaluated(t *testing.T) {
	c, w := newCache(t), newWorld(1)
	for at := range int64(1000) {
		w.write(0, at, 1)
	}
	require.Nil(t, c.blobs.cache.Load(), "an unused cache takes no memory")
	require.Equal(t, []Grid{{0, 905, 10}}, w.ask(t, c, Grid{0, 905, 10}), "end() must see the true end")
	require.Empty(t, w.ask(t, c, Grid{0, 900, 10}))
	require.Equal(t, []Grid{{910, 930, 10}}, w.ask(t, c, Grid{30, 930, 10}))
	require.Equal(t, []Grid{{0, 20, 10}}, w.ask(t, c, Grid{0, 930, 10}))

	w.write(1, 934, 1) // just beyond the last step's reach
	require.Empty(t, w.ask(t, c, Grid{0, 930, 10}))
	w.write(1, 503, 1)
	require.Equal(t, []Grid{{500, 930, 10}}, w.ask(t, c, Grid{0, 930, 10}))
	w.horizon = 95
	require.Equal(t, []Grid{{0, 100, 10}}, w.ask(t, c, Grid{0, 930, 10}))
	w.horizon = math.MinInt64 // retention was turned off
	require.Equal(t, []Grid{{0, 100, 10}}, w.ask(t, c, Grid{0, 930, 10}))

	require.Equal(t, []Grid{{1, 931, 10}}, w.ask(t, c, Grid{1, 931, 10}), "another phase")
	require.Equal(t, []Grid{{0, 930, 10}}, newWorld(2).ask(t, c, Grid{0, 930, 10}), "another table")
	w.ask(t, c, Grid{900, 930, 10})
	require.Empty(t, w.ask(t, c, Grid{0, 930, 10}), "a short panel leaves the long one's entry alone")
}

func TestLastingWarningDoesNotDefeatTheCache(t *testing.T) {
	c, w := newCache(t), newWorld(1)
	for at := range int64(1000) {
		w.write(0, at, -1)
	}
	w.ask(t, c, Grid{0, 900, 10})
	require.Empty(t, w.ask(t, c, Grid{0, 900, 10}))
	require.Equal(t, []Grid{{900, 910, 10}}, w.ask(t, c, Grid{10, 910, 10}))
}

func TestRandomHistoriesAreNeverStale(t *testing.T) {
	c := newCache(t)
	for seed := range uint64(20) {
		t.Run(strconv.Itoa(int(seed)), func(t *testing.T) {
			rng, w := rand.New(rand.NewPCG(seed, 0)), newWorld(seed)
			for now := int64(-200); now < 300; now += rng.Int64N(5) {
				w.write(rng.IntN(4), now, float64(rng.IntN(150)-1))
				switch rng.IntN(30) {
				case 0, 1, 2:
					w.write(rng.IntN(4), now-rng.Int64N(120), float64(rng.IntN(3))) // 0 deletes
				case 3:
					w.horizon = now - 60 - rng.Int64N(200)
				}
				end := (now - rng.Int64N(20) + 10) / 5 * 5
				w.ask(t, c, Grid{end - 5*(16+rng.Int64N(6)), end, 5})
			}
		})
	}
}

func TestWriteDuringEvaluationIsSeenNextTime(t *testing.T) {
	c, w := newCache(t), newWorld(1)
	for _, g := range []Grid{{0, 900, 10}, {50, 950, 10}} { // from nothing, then a tail
		_, _, err := c.Range(t.Context(), Query{Table: w, Text: worldText, Grid: g}, func(g Grid) (Result, error) {
			defer w.write(0, 500, float64(g.End))
			return w.evaluate(g)
		})
		require.NoError(t, err)
		require.Equal(t, []Grid{{500, g.End, 10}}, w.ask(t, c, g))
	}
}

func TestWhatIsNotKept(t *testing.T) {
	c := newCache(t)
	evaluations := func(q Query, evaluate func(*control.Query) (Result, error)) (n int) {
		for range 2 {
			ctx, account, err := control.New(control.Options{}).Start(t.Context(), control.Request{})
			require.NoError(t, err)
			_, _, err = c.Range(ctx, q, func(Grid) (Result, error) { n++; return evaluate(account) })
			account.Finish(err)
		}
		return n
	}
	q := Query{Table: newWorld(1), Text: "m", Grid: Grid{0, 100, 10}}
	require.Equal(t, 2, evaluations(q, func(*control.Query) (Result, error) { return Result{}, errors.New("failed") }))
	require.Equal(t, 2, evaluations(q, func(q *control.Query) (Result, error) { q.NoteThinned(time.Hour); return Result{}, nil }))
	require.Equal(t, 2, evaluations(q, func(*control.Query) (Result, error) {
		return Result{Matrix: promql.Matrix{{Floats: make([]promql.FPoint, minSize/entryShare)}}}, nil
	}))
	succeed := func(*control.Query) (Result, error) { return Result{}, nil }
	require.Equal(t, 1, evaluations(q, succeed))
	q.Lookback = time.Hour
	require.Equal(t, 1, evaluations(q, succeed))
	q.Variant = "start times"
	require.Equal(t, 1, evaluations(q, succeed))
	q.Grid = Grid{math.MaxInt64 - 100, math.MaxInt64, 10}
	require.Equal(t, 2, evaluations(q, succeed))
}

func TestEqualQueriesShareOneEvaluation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, q := newCache(t), Query{Table: newWorld(1), Text: "m", Grid: Grid{0, 100, 10}}
		var evaluations, reused atomic.Int64
		var wg sync.WaitGroup
		proceed := make(chan struct{})
		for range 8 {
			wg.Go(func() {
				_, steps, _ := c.Range(t.Context(), q, func(Grid) (Result, error) {
					evaluations.Add(1)
					<-proceed
					return Result{}, nil
				})
				reused.Add(int64(steps))
			})
		}
		synctest.Wait()
		close(proceed)
		wg.Wait()
		require.EqualValues(t, 1, evaluations.Load())
		require.EqualValues(t, 7*q.Len(), reused.Load())
	})
}

func TestReach(t *testing.T) {
	of := func(text string) (reach, error) {
		return reachOf(testParser, Query{Text: text, Grid: Grid{Step: 15_000}, Lookback: 5 * time.Minute})
	}
	for text, want := range map[string]reach{
		`time()`:                {0, 0},
		`topk(3, m)`:            {-299_999, 0},
		`rate(m[1m] offset 1h)`: {-3_659_999, -3_600_000},
		`m + m offset -1m`:      {-299_999, 60_000},
		`rate(m[step()*4])`:     {-59_999, 0},
		`rate(m[1m] smoothed)`:  {-359_999, 300_000},
		`max_over_time(rate(m[1m])[1h:] offset -1s)`: {-3_658_999, 1000},
	} {
		got, err := of(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for _, text := range []string{
		`m @ 100`, `1 + rate(m[1m] @ end())`, `max_over_time(m[1h:] @ start())`, `topk(scalar(m @ 5), m)`,
		`m - start()`, `end()`, `m / range()`, `m * step()`, `rate(m[1s + range()/2])`, `m offset (range())`,
		`max_over_time(m[1h:range()])`, `info(m)`, `limitk(1, m)`, `quantile(time()/1e10, vector(1))`,
	} {
		_, err := testParser.ParseExpr(text)
		require.NoError(t, err, text)
		_, err = of(text)
		require.Error(t, err, text)
	}
}

// fastcache by itself would keep the small value when the large one replaces it.
func TestBlobsOfAnySizeAreWholeOrAbsent(t *testing.T) {
	b := blobs{size: minSize}
	defer b.reset()
	get := func() ([]byte, bool) {
		r, ok := b.find(key{1})
		if !ok {
			return nil, false
		}
		return b.read([]byte{}, r)
	}
	random := rand.NewChaCha8([32]byte{})
	var value []byte
	for _, size := range []int{0, 1, pieceSize, pieceSize + 1, 64 << 10, 5, 2 << 20} {
		value = make([]byte, size)
		_, _ = random.Read(value)
		b.set(key{1}, value)
		got, ok := get()
		require.True(t, ok)
		require.True(t, bytes.Equal(value, got), "%d bytes", size)
	}
	for got, ok := get(); ok; got, ok = get() {
		require.True(t, bytes.Equal(value, got))
		b.set(key{2}, make([]byte, 1<<20))
	}
	require.LessOrEqual(t, b.bytesInUse(), float64(minSize))
}

func FuzzEntry(f *testing.F) {
	w, g := newWorld(1), Grid{0, 100, 10}
	for i := range 12 {
		w.write(i%4, int64(8*i), float64(i-1))
	}
	r, _ := w.evaluate(g)
	f.Add(appendEntry(nil, entry{grid: g, notes: r.Notes}, r.Matrix))
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := parseEntry(data, g.Step)
		if err != nil || e.grid != g {
			return
		}
		want := g.slice(2, 9)
		m, _, _ := e.matrix(want, nil)
		for _, s := range m {
			for _, p := range s.Floats {
				require.True(t, want.Start <= p.T && p.T <= want.End)
			}
		}
	})
}
