package rows

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/cluster/relay/relaytest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	modelDays    = 6
	modelStep    = rowkey.DayMillis / 4
	keptVersions = 3
)

// A plainTable holds every version of every cell, oldest first.
type plainTable map[plainSeries]map[int64][]float64

type plainSeries struct {
	set    string
	family sample.Family
}

func randomTime(rng *rand.Rand) int64 { return (rng.Int64N(4*modelDays) - 8) * modelStep }

func randomLabels(rng *rand.Rand) labels.Labels {
	return labels.FromStrings("__name__", pick(rng, []string{"a", "b", "c", ""}), "host", fmt.Sprint(rng.IntN(12)))
}

func (m plainTable) write(t *testing.T, rng *rand.Rand, table *regions.Table, cells int) {
	var batch regions.Batch
	for range cells {
		set := labelset.FromLabels(randomLabels(rng))
		key := plainSeries{string(set), sample.Family(rng.IntN(5) / 4)}
		s := sample.Sample{Time: randomTime(rng), Value: float64(rng.IntN(1000)) + rng.Float64()}
		if key.family == sample.Exemplars {
			s.Kind = sample.Bytes
		}
		if m[key] == nil {
			m[key] = map[int64][]float64{}
		}
		m[key][s.Time] = append(m[key][s.Time], s.Value)
		batch.Add(key.family, set, s)
	}
	written, err := table.Write(t.Context(), &batch)
	require.NoError(t, err)
	require.NoError(t, written.Cause)
}

func (m plainTable) delete(t *testing.T, rng *rand.Rand, table *regions.Table) {
	host, from := fmt.Sprint(rng.IntN(12)), randomTime(rng)
	within := sample.Range{Min: from, Max: from + 6*modelStep}
	require.NoError(t, table.Delete(t.Context(), [][]*labels.Matcher{{labels.MustNewMatcher(labels.MatchEqual, "host", host)}}, within))
	for key, cells := range m {
		if labelset.Set(key.set).Labels().Get("host") == host {
			maps.DeleteFunc(cells, func(t int64, _ []float64) bool { return within.Contains(t) })
		}
	}
}

func randomKey(rng *rand.Rand) string {
	return rowkey.Key{Salt: rowkey.Salt(rng.Uint32()), Metric: rowkey.MetricOf(randomLabels(rng).Get("__name__")), Day: rowkey.DayOf(randomTime(rng))}.String()
}

func randomScan(rng *rand.Rand) *rowsv1.ScanRequest {
	sometimes := func() bool { return rng.IntN(4) == 0 }
	f := &rowsv1.Filter{Selector: pick(rng, []string{"", "", "a", `{host=~"1.*"}`, `{__name__!="b", host!="3"}`})}
	if sometimes() {
		f.MinTime = new(randomTime(rng))
		f.MaxTime = new(*f.MinTime + rng.Int64N(3*rowkey.DayMillis))
	}
	if sometimes() {
		f.StartKey = randomKey(rng)
	}
	if sometimes() {
		f.StopKey = randomKey(rng)
	}
	if sometimes() {
		f.Salts = pick(rng, rowkey.Divide(1<<rng.IntN(5))).String()
	}
	if sometimes() {
		f.Families = []rowsv1.Family{rowsv1.Family_EXEMPLARS, rowsv1.Family_SAMPLES}
	}
	if sometimes() {
		f.Values = []*rowsv1.Comparison{{Op: ">", Value: 200}, {Op: "<=", Value: 700}}
	}
	return &rowsv1.ScanRequest{Filter: f, OldestFirst: rng.IntN(2) == 0, Versions: rng.Uint32N(5), KeysOnly: sometimes(), Compact: sometimes()}
}

// chooses is a Filter, spelled out for one cell.
func chooses(t *testing.T, f *rowsv1.Filter, series plainSeries, key rowkey.Key, at int64, value float64) bool {
	unsalted := func(text string) []byte { return []byte(text[4:]) }
	if f.Selector != "" {
		matchers, err := parser.NewParser(parser.Options{}).ParseMetricSelector(f.Selector)
		require.NoError(t, err)
		ls := labelset.Set(series.set).Labels()
		if slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return !m.Matches(ls.Get(m.Name)) }) {
			return false
		}
	}
	salt := key.String()[:4]
	return (f.MinTime == nil || *f.MinTime <= at) && (f.MaxTime == nil || at <= *f.MaxTime) &&
		(f.StartKey == "" || bytes.Compare(unsalted(f.StartKey), unsalted(key.String())) <= 0) &&
		(f.StopKey == "" || bytes.Compare(unsalted(key.String()), unsalted(f.StopKey)) < 0) &&
		(f.Salts == "" || f.Salts[:4] <= salt && salt <= f.Salts[5:]) &&
		(len(f.Families) > 0 || series.family == sample.Samples) &&
		(len(f.Values) == 0 || value > 200 && value <= 700)
}

// scan returns the text of each row, by its name, and counts them.
func (m plainTable) scan(t *testing.T, req *rowsv1.ScanRequest) (map[string]string, Counts) {
	texts, counts := map[string]string{}, Counts{}
	for series, cells := range m {
		set, days := labelset.Set(series.set), map[rowkey.Key]*Row{}
		for _, at := range slices.Sorted(maps.Keys(cells)) {
			key := rowkey.Key{Salt: set.Salt(), Metric: rowkey.MetricOf(set.Labels().Get("__name__")), Day: rowkey.DayOf(at)}
			versions := cells[at][max(0, len(cells[at])-min(keptVersions, max(1, int(req.Versions)))):]
			if !chooses(t, req.Filter, series, key, at, versions[len(versions)-1]) {
				continue
			}
			if days[key] == nil {
				days[key] = &Row{Position: Position{Key: key, Family: series.family}, Labels: set}
			}
			r := days[key]
			if r.Size++; !req.KeysOnly {
				r.Cells.AppendFloat(at, versions[len(versions)-1])
				for _, v := range versions[:len(versions)-1] {
					r.Overwritten.AppendFloat(at, v)
				}
			}
		}
		for _, r := range days {
			if !req.OldestFirst {
				for _, c := range []sample.Column{r.Cells, r.Overwritten} {
					slices.Reverse(c.Times)
					slices.Reverse(c.Values)
				}
			}
			texts[nameOf(*r)] = textOf(*r)
			counts.Rows, counts.Cells = counts.Rows+1, counts.Cells+uint64(r.Size)
		}
		counts.Series += uint64(min(1, len(days)))
	}
	return texts, counts
}

func nameOf(r Row) string { return fmt.Sprint(r.Key, r.Family, r.Labels) }

func textOf(r Row) string {
	return fmt.Sprint(r.Size, r.Cells.Times, r.Cells.Values, r.Overwritten.Times, r.Overwritten.Values)
}

// TestPagingAgainstModel pages through random scans while the table is flushed,
// compacted, split, restarted and moved, and gains series that come before and after the page key.
func TestPagingAgainstModel(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng, m := rand.New(rand.NewPCG(seed, 1)), plainTable{}
			var s site
			if seed%2 == 0 {
				s = newNode(t)
			} else {
				s = cluster{relaytest.New(t, 3), t}
			}
			for range 8 {
				m.write(t, rng, s.table(rng), 200)
				if rng.IntN(3) == 0 {
					m.delete(t, rng, s.table(rng))
					m.write(t, rng, s.table(rng), 50)
				}
				req := randomScan(rng)
				checkScan(t, rng, s, m, req)
				checkGet(t, rng, s, m)
			}
		})
	}
}

func checkScan(t *testing.T, rng *rand.Rand, s site, m plainTable, req *rowsv1.ScanRequest) {
	want, wantCounts := m.scan(t, req)
	counts, err := readerOf(s.table(rng)).Count(t.Context(), &rowsv1.CountRequest{Filter: req.Filter})
	require.NoError(t, err)
	require.Equal(t, wantCounts, counts, req)

	var paged []Row
	for more := true; more; more = req.PageKey != "" {
		req.Limit = 1 + rng.Uint32N(40)
		page, next := scanAll(t, readerOf(s.table(rng)), req)
		require.Equal(t, next != "", len(page) == int(req.Limit))
		paged, req.PageKey = append(paged, page...), next
		if rng.IntN(3) == 0 {
			s.disturb(rng)
			addStranger(t, rng, s.table(rng))
		}
	}
	got := map[string]string{}
	for i, r := range paged {
		require.NotContains(t, got, nameOf(r), "repeated")
		got[nameOf(r)] = textOf(r)
		if i > 0 {
			before := paged[i-1].Key
			inOrder := before.Metric < r.Key.Metric || before.Metric == r.Key.Metric && (before.Day == r.Key.Day || before.Day < r.Key.Day == req.OldestFirst)
			require.True(t, inOrder, "%v before %v", before, r.Key)
		}
	}
	maps.DeleteFunc(got, func(name, _ string) bool { return strings.Contains(name, "stranger") })
	require.Equal(t, want, got, req)
	require.NoError(t, s.table(rng).Delete(t.Context(), [][]*labels.Matcher{{labels.MustNewMatcher(labels.MatchNotEqual, "stranger", "")}}, sample.AllTime()))
}

// addStranger writes a new series, which a scan under way may show or not, but only once.
func addStranger(t *testing.T, rng *rand.Rand, table *regions.Table) {
	var batch regions.Batch
	batch.Add(sample.Samples, labelset.FromLabels(labels.FromStrings("__name__", "a", "stranger", fmt.Sprint(rng.Uint64()))), sample.Sample{Time: randomTime(rng)})
	_, err := table.Write(t.Context(), &batch)
	require.NoError(t, err)
}

func checkGet(t *testing.T, rng *rand.Rand, s site, m plainTable) {
	ls, at := randomLabels(rng), randomTime(rng)
	cells := m[plainSeries{string(labelset.FromLabels(ls)), sample.Samples}]
	times := slices.DeleteFunc(slices.Sorted(maps.Keys(cells)), func(t int64) bool { return t > at })
	for _, all := range []bool{true, false} {
		if !all {
			times = times[max(0, len(times)-1):]
		}
		var want, got []float64
		for _, t := range times {
			want = append(want, cells[t][max(0, len(cells[t])-2):]...)
		}
		rows, _, err := readerOf(s.table(rng)).Get(t.Context(), &rowsv1.GetRequest{Labels: ls.Map(), MaxTime: &at, All: all, Versions: 2})
		require.NoError(t, err)
		for _, r := range rows {
			for i, t := range r.Cells.Times {
				got = append(append(got, r.Overwritten.Between(sample.Range{Min: t, Max: t}).Values...), r.Cells.Values[i])
			}
		}
		require.Equal(t, want, got)
	}
}
