package rows

import (
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// fill writes some series of a metric, each with a sample every second from a time on.
func fill(t testing.TB, table *regions.Table, metric string, series int, from int64, samples int) {
	column := make([]sample.Sample, samples)
	for i := range column {
		column[i] = sample.Sample{Time: from + 1000*int64(i), Value: float64(i)}
	}
	var batch regions.Batch
	for i := range series {
		batch.Add(sample.Samples, labelset.FromLabels(labels.FromStrings("__name__", metric, "n", fmt.Sprint(i))), column...)
	}
	written, err := table.Write(context.Background(), &batch)
	require.NoError(t, err)
	require.NoError(t, written.Cause)
}

func distinct(rows []Row) (n, cells int) {
	seen := map[string]bool{}
	for _, r := range rows {
		seen[nameOf(r)] = true
		cells += r.Size
	}
	return len(seen), cells
}

func TestLargeSelectionsFindEveryMetric(t *testing.T) {
	n := newNode(t)
	require.NoError(t, n.store.CreateTable("one", regions.Schema{PreSplit: 1}))
	table, err := n.store.Table("one")
	require.NoError(t, err)
	// Two of these names have one hash.
	byHash := map[rowkey.Metric]string{}
	names := []string{""}
	for i := 0; len(names) == 1; i++ {
		name := fmt.Sprint("m", i)
		if other, ok := byHash[rowkey.MetricOf(name)]; ok {
			names = append(names, other, name)
		}
		byHash[rowkey.MetricOf(name)] = name
	}
	for _, name := range names {
		fill(t, table, name, 1500, 0, 1)
	}
	for selector, want := range map[string]int{"": 4500, `{n!="7"}`: 4497, `{n="7"}`: 3, names[1]: 1500} {
		rows, _ := scanAll(t, readerOf(table), &rowsv1.ScanRequest{Filter: &rowsv1.Filter{Selector: selector}})
		found, _ := distinct(rows)
		require.Equal(t, []int{want, want}, []int{len(rows), found}, selector)
	}
}

// A scan that has met only tiny rows asks for many at once, and must not then hold all of a dense day.
func TestMemoryStaysBoundedWhenRowsGrow(t *testing.T) {
	table := newNode(t).table(nil)
	for day := range int64(6) {
		fill(t, table, "m", 60, day*rowkey.DayMillis, 1)
	}
	fill(t, table, "m", 60, 6*rowkey.DayMillis, 40_000)
	r := Reader{Table: table, Control: control.New(control.Options{QueryMemory: 40 << 20})}
	rows, _ := scanAll(t, r, &rowsv1.ScanRequest{OldestFirst: true})
	found, cells := distinct(rows)
	require.Equal(t, []int{7 * 60, 7 * 60, 60 * 40_006}, []int{len(rows), found, cells})

	r.Control = control.New(control.Options{QueryMemory: 1 << 20})
	err := r.Scan(t.Context(), new(rowsv1.ScanRequest), func(Page) error { return nil })
	require.ErrorContains(t, err, "memory limit")
}

func TestTimesFarApart(t *testing.T) {
	n := newNode(t)
	for _, at := range []int64{math.MinInt64 + 1, -1, 0, 1e12} {
		fill(t, n.table(nil), "m", 1, at, 1)
	}
	for range 2 {
		req := &rowsv1.ScanRequest{Limit: 1}
		for _, want := range []int64{1e12, 0, -1, math.MinInt64 + 1} {
			var rows []Row
			rows, req.PageKey = scanAll(t, readerOf(n.table(nil)), req)
			require.Equal(t, []int64{want}, rows[0].Cells.Times)
		}
		require.NoError(t, n.store.Flush(t.Context()))
	}
}

func TestScanOutlastsTheTimeLimitButHoldsNothingMeanwhile(t *testing.T) {
	table := newNode(t).table(nil)
	fill(t, table, "m", 12, 0, 10_000)
	r := Reader{Table: table, Control: control.New(control.Options{Timeout: 2 * time.Second})}
	pages, seen := 0, map[string]int{}
	require.NoError(t, r.Scan(t.Context(), new(rowsv1.ScanRequest), func(p Page) error {
		for running := true; pages == 0 && running; time.Sleep(time.Millisecond) { // a reader that stalls
			list, _ := r.Control.List(table.Name())
			running = len(list) > 0
		}
		pages++
		for _, row := range p.Rows {
			seen[nameOf(row)]++
		}
		return nil
	}))
	require.Greater(t, pages, 1)
	require.Len(t, seen, 12)
	for name, times := range seen {
		require.Equal(t, 1, times, name)
	}
}

func TestScanCanBeKilled(t *testing.T) {
	table := newNode(t).table(nil)
	fill(t, table, "m", 20, 0, 10_000)
	r := readerOf(table)
	err := r.Scan(t.Context(), new(rowsv1.ScanRequest), func(Page) error {
		for running, _ := r.Control.List(table.Name()); len(running) > 0; running, _ = r.Control.List(table.Name()) {
			r.Control.Kill(table.Name(), running[0].ID)
		}
		return nil
	})
	require.ErrorIs(t, err, control.ErrKilled)
}

func TestForgedPageKeys(t *testing.T) {
	n := newNode(t)
	fill(t, n.table(nil), "m", 3, 0, 1)
	require.NoError(t, n.store.CreateTable("other", regions.Schema{}))
	other, err := n.store.Table("other")
	require.NoError(t, err)
	refused := func(table *regions.Table, req *rowsv1.ScanRequest) {
		t.Helper()
		err := readerOf(table).Scan(t.Context(), req, func(Page) error { return nil })
		require.ErrorIs(t, err, regions.ErrInvalid)
		require.ErrorContains(t, err, "page key is not one that a scan")
	}
	_, key := scanAll(t, readerOf(n.table(nil)), &rowsv1.ScanRequest{Limit: 1})
	refused(other, &rowsv1.ScanRequest{PageKey: key})
	refused(n.table(nil), &rowsv1.ScanRequest{PageKey: key, OldestFirst: true})
	for _, forged := range []string{"?", "AA", key[1:], key[:len(key)-2], key + "AA"} {
		refused(n.table(nil), &rowsv1.ScanRequest{PageKey: forged})
	}
	raw, err := base64.RawURLEncoding.DecodeString(key)
	require.NoError(t, err)
	for bit := range 8 * len(raw) {
		raw[bit/8] ^= 1 << (bit % 8)
		refused(n.table(nil), &rowsv1.ScanRequest{PageKey: base64.RawURLEncoding.EncodeToString(raw)})
		raw[bit/8] ^= 1 << (bit % 8)
	}
}

func FuzzPageKey(f *testing.F) {
	f.Add(order{}.pageKey(1, Position{rowkey.Key{Salt: 1, Metric: 2, Day: 3}, 4, sample.Notes}))
	f.Fuzz(func(t *testing.T, text string) {
		if p, _ := (order{}).parsePageKey(1, text); p != nil {
			require.Equal(t, text, order{}.pageKey(1, *p))
		}
	})
}

func TestComparisons(t *testing.T) {
	passed := func(s sample.Sample, operand float64) (ops []string) {
		for _, op := range []string{"<", "<=", "==", "!=", ">=", ">"} {
			parsed, err := parseComparisons([]*rowsv1.Comparison{{Op: op, Value: operand}})
			require.NoError(t, err)
			var c sample.Column
			c.Append(s)
			if c = (&sieve{comparisons: parsed}).passing(sample.Samples, c); c.Len() > 0 {
				ops = append(ops, op)
			}
		}
		return ops
	}
	below, equal, above := []string{"<", "<=", "!="}, []string{"<=", "==", ">="}, []string{"!=", ">=", ">"}
	require.Equal(t, below, passed(sample.Sample{Value: 1}, 2))
	require.Equal(t, equal, passed(sample.Sample{Value: 2}, 2))
	require.Equal(t, above, passed(sample.Sample{Value: math.Inf(1)}, 2))
	require.Equal(t, equal, passed(sample.OfInt(0, 1<<53), 1<<53))
	require.Equal(t, above, passed(sample.OfInt(0, 1<<53+1), 1<<53))
	require.Equal(t, below, passed(sample.OfInt(0, math.MaxInt64), 1<<63))
	require.Equal(t, []string{"!="}, passed(sample.Sample{Value: math.NaN()}, 2))
	require.Empty(t, passed(sample.Sample{Value: math.Float64frombits(value.StaleNaN)}, 2))
	require.Empty(t, passed(sample.Sample{Kind: sample.Histogram, Value: 2}, 2))
}

func TestCompactScanForgetsTimes(t *testing.T) {
	p := newPager(true)
	defer p.release()
	var remembered [][]int64
	restarts := 0
	for i := range 1200 {
		times := make([]int64, 4096)
		times[0] = int64(i / 2) // each column comes twice
		p.append(Row{Cells: sample.Column{Times: times, Values: []float64{1}}, Constant: true})
		n := p.page("").Times[0]
		require.Equal(t, i%2 == 0, n.IsNew)
		if n.IsNew {
			remembered = append(remembered[:n.Number-1], times)
			restarts += 1 / int(n.Number)
		}
		require.True(t, slices.Equal(times, remembered[n.Number-1]))
		p.turn()
	}
	require.Equal(t, 2, restarts)
}
