package compat

import (
	"flag"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/backup"
	"github.com/halitedb/halite/ingest/delta"
	"github.com/halitedb/halite/ingest/replica"
	"github.com/halitedb/halite/query/opentsdb/notes"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/regions/metadata"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

var freeze = flag.String("freeze", "", "keep what this build writes in a new folder of testdata, with this `name`")

const (
	minute = int64(time.Minute / time.Millisecond)
	day    = 24 * 60 * minute

	catalogFile     = record.Folder + regions.CatalogName
	annotatedMetric = "sys.cpu"
	deltaSeries     = `delta_total`
)

// TestThisBuildsFormats keeps the generator working until it is next needed.
func TestThisBuildsFormats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(frozenAt)) // elections go by the system's clock
		writeFormats(t)
	})
}

func writeFormats(t *testing.T) {
	directory, want := generate(t, tree{}.inDirectory(t))
	archive := tree{}.inDirectory(t)
	s := directory.copy(t).open(t, frozenAt)
	requireContents(t, want, s)
	snapshot := must(s.Snapshot(t.Context()))
	defer snapshot.Close()
	must(backup.Take(t.Context(), snapshot, archive.archive(), backup.Options{}))
	if *freeze == "" {
		return
	}

	bucket, _ := generate(t, tree{}.inBucket(t))
	dir := filepath.Join("testdata", *freeze)
	require.NoDirExists(t, dir, "a frozen format stays as it is")
	directory.tree(t).save(t, filepath.Join(dir, "directory"))
	bucket.tree(t).save(t, filepath.Join(dir, "bucket"))
	archive.tree(t).save(t, filepath.Join(dir, "backup"))
	tree{"contents.txt": []byte(want)}.save(t, dir)
}

// generate fills a store, and returns it as a crash leaves it, with its contents.
// Each kind of cell is in compacted runs, in fresh ones, and in the WALs of two starts.
func generate(t *testing.T, p place) (crashed place, text string) {
	g := generator{t: t, store: p.open(t, frozenAt), random: rand.New(rand.NewPCG(1, 1)), intact: map[string]*sample.Column{}}
	g.createTables()
	g.writeShapes(-3 * day)
	g.writeSettings(-3 * day)
	g.writeEveryKind(-2 * day)
	g.write("trimmed", sample.Samples, `gauge`, float(-20*day, 1), float(-19*day, 2)) // sparse days, which share a run
	for i := range 1100 {                                                             // more than a page
		g.write("wide", sample.Samples, fmt.Sprintf(`w{i="%d"}`, i), float(-day, float64(i)))
	}
	for i := range int64(120) {
		g.write("thinned", sample.Samples, `gauge`, float(-2*day+i*minute/4, float64(i*i%17)))
	}
	require.NoError(t, g.store.Flush(t.Context()))
	require.NoError(t, g.store.Compact(t.Context()))

	g.writeEveryKind(-60 * minute)
	g.write("default", sample.Samples, `deleted{part="all"}`, float(-2*minute, 1))
	g.write("default", sample.Samples, `deleted{part="middle"}`, float(-3*minute, 1), float(-2*minute, 2), float(-minute, 3))
	table := must(g.store.Table("default"))
	deleted := [][]*labels.Matcher{{labels.MustNewMatcher(labels.MatchEqual, model.MetricNameLabel, "deleted")}}
	require.NoError(t, table.Delete(t.Context(), deleted, sample.Range{Min: at(-2 * minute), Max: at(-2 * minute)}))
	snapshot := must(g.store.Snapshot(t.Context()))
	defer snapshot.Close()
	require.NoError(t, table.Split(t.Context(), table.Regions()[0].ID))

	g.writeEveryKind(-40 * minute)
	p = p.with(t, withSizeFloor(t, p.tree(t), "trimmed", at(-19*day-day/2)))
	g.store = p.open(t, frozenAt)
	g.writeEveryKind(-20 * minute)
	for i := range int64(40) { // after which a WAL on disk ends in zeros
		g.writeIntact(`one_at_a_time`, float(i-minute, 1))
	}

	crashed, text = p.copy(t), must(contents(t, g.store))
	for series, cells := range g.intact {
		require.Contains(t, text, " "+setOf(series).String()+describeCells(sample.Samples, cells)+"\n")
	}
	require.Contains(t, string(crashed.tree(t)[catalogFile]), `"sizeFloor"`)
	return crashed, text
}

// withSizeFloor stands in for a size limit that has cut through a run, which would take a large store.
func withSizeFloor(t *testing.T, files tree, table string, floor int64) tree {
	var c regions.Catalog
	require.NoError(t, record.Decode(files[catalogFile], &c))
	c.SizeLimit = sizeLimit
	c.Tables[slices.IndexFunc(c.Tables, func(t regions.CatalogTable) bool { return t.Name == table })].SizeFloor = &floor
	return files.with(catalogFile, string(must(record.Encode(c))))
}

type generator struct {
	t      *testing.T
	store  *regions.Store
	random *rand.Rand
	intact map[string]*sample.Column // the series that must read back as they were written
}

func at(offset int64) int64 { return frozenAt.UnixMilli() + offset }

func float(offset int64, v float64) sample.Sample { return sample.Sample{Time: at(offset), Value: v} }

func setOf(series string) labelset.Set {
	return labelset.FromLabels(must(parser.NewParser(parser.Options{}).ParseMetric(series)))
}

func batchOf(family sample.Family, series string, cells ...sample.Sample) *regions.Batch {
	b := new(regions.Batch)
	b.Add(family, setOf(series), cells...)
	return b
}

func (g *generator) write(table string, family sample.Family, series string, cells ...sample.Sample) {
	require.NoError(g.t, must(must(g.store.Table(table)).Write(g.t.Context(), batchOf(family, series, cells...))).Cause)
}

func (g *generator) writeIntact(series string, cells ...sample.Sample) {
	g.write("default", sample.Samples, series, cells...)
	if g.intact[series] == nil {
		g.intact[series] = new(sample.Column)
	}
	for _, s := range cells {
		g.intact[series].Append(s)
	}
}

func (g *generator) createTables() {
	const century = model.Duration(100 * 365 * 24 * time.Hour)
	for _, table := range []struct {
		name   string
		schema regions.Schema
	}{
		{"dropped", regions.Schema{PreSplit: 1}},
		{"thinned", regions.Schema{PreSplit: 1, Downsample: regions.Downsample{After: model.Duration(24 * time.Hour), Interval: model.Duration(5 * time.Minute)}}},
		{"trimmed", regions.Schema{PreSplit: 1}},
		{"wide", regions.Schema{
			PreSplit: 1, Retention: century, Rules: []regions.RetentionRule{{Selector: `{i=~"1.*"}`, Retention: century / 2}},
			Limits:  regions.Limits{ActiveSeries: 5000},
			Samples: regions.Family{Compression: run.Zstd, NoBloom: true, InMemory: true, Versions: 1}, Notes: regions.Family{TTL: century / 2},
		}},
	} {
		require.NoError(g.t, g.store.CreateTable(table.name, table.schema))
	}
	g.write("dropped", sample.Samples, `gone`, float(0, 1))
	require.NoError(g.t, g.store.DropTable("dropped"))
}

// writeShapes writes more than a block of values in each form, mapping and density of the codec.
func (g *generator) writeShapes(from int64) {
	const n = 520
	upTo := func(limit int) float64 { return float64(g.random.IntN(limit)) }
	var total float64
	add := func(v float64) float64 { total += v; return total }
	scraped, irregular := make([]int64, n), make([]int64, n)
	for i := range int64(n) {
		scraped[i] = from + 15_000*(i+i/100) + g.random.Int64N(20)/17
		irregular[i] = from + 20_000*i + g.random.Int64N(20_000)
	}
	write := func(series string, times []int64, next func(i int) float64) {
		total = 0
		var cells []sample.Sample
		for i, offset := range times {
			cells = append(cells, float(offset, next(i)))
		}
		g.writeIntact(series, cells...)
	}
	write(`constant`, scraped, func(int) float64 { return 7 })
	write(`accelerating`, scraped, func(i int) float64 { return float64(i*i) + upTo(2) })
	var slope float64
	write(`drifting`, scraped, func(int) float64 { slope += upTo(101) - 50; return add(1e6 + slope) })
	write(`square`, scraped, func(i int) float64 { return float64(i * i) })
	write(`rare_events`, scraped, func(int) float64 { return add(math.Floor(upTo(50) / 49)) })
	write(`divided`, irregular, func(int) float64 { return upTo(1000) / 100 })
	write(`divided_by_a_total`, scraped, func(int) float64 { return (20000 + upTo(1024)) / 48611 })
	write(`summed`, scraped, func(int) float64 { return add(upTo(1<<20) / 1e9) })
	write(`multiplied`, scraped, func(int) float64 { return add(upTo(256)) * 0.001 })
	write(`single`, scraped, func(int) float64 { return float64(float32(upTo(1024) / 10)) })
	write(`raw`, scraped, func(int) float64 { return g.random.NormFloat64() })
	write(`ranked`, scraped, func(int) float64 { return []float64{0.012345679, 0.9876, 17.000000001, 0.000314159}[g.random.IntN(4)] })
	write(`counted`, scraped, func(int) float64 {
		start := g.random.IntN(1e6)
		return float64((start+500+g.random.IntN(4096))*125/3-start*125/3) / 1e9
	})
	write(`corrected`, scraped, func(i int) float64 {
		if i%97 == 50 {
			return math.Pi
		}
		return upTo(100) / 10
	})
	// Classic buckets are stored against each other, and equal series once.
	counts := make([]float64, 100)
	for _, le := range []string{"0.1", "1", "10", "+Inf"} {
		write(`latency_bucket{le="`+le+`"}`, scraped[:len(counts)], func(i int) float64 {
			if le == "0.1" {
				counts[i] = add(upTo(5000))
			} else if le != "+Inf" {
				counts[i] += add(upTo(3))
			}
			return counts[i]
		})
	}
}

// writeSettings writes what a tile's header describes by itself, and a day of more than one column.
func (g *generator) writeSettings(from int64) {
	write := func(series string, n int64, cell func(t int64, v float64) sample.Sample) {
		var cells []sample.Sample
		for i := range n {
			cells = append(cells, cell(at(from+100*i), float64(i*i%23)))
		}
		g.writeIntact(series, cells...)
	}
	for i, factor := range []float64{1, 3.5, 1} {
		write(fmt.Sprintf(`copied{quantile="%d"}`, i), 30, func(t int64, v float64) sample.Sample { return sample.Sample{Time: t, Value: v * factor} })
	}
	write(`small_integers`, 30, func(t int64, v float64) sample.Sample { return sample.OfInt(t, int64(v)) })
	write(`one_start`, 30, func(t int64, v float64) sample.Sample { return sample.Sample{Time: t, Start: at(from - day), Value: v} })
	write(`chained_starts`, 30, func(t int64, v float64) sample.Sample { return sample.Sample{Time: t, Start: t - 100, Value: v} })
	write(`ends_stale`, 30, func(t int64, v float64) sample.Sample { return sample.Sample{Time: t, Value: v} })
	g.writeIntact(`ends_stale`, float(from+minute, math.Float64frombits(value.StaleNaN)))
	write(`irrational`, 30, func(t int64, _ float64) sample.Sample { return sample.Sample{Time: t, Value: math.Pi * 1e-30} })
	write(`long`, 1<<16+10, func(t int64, _ float64) sample.Sample { return sample.Sample{Time: t, Value: float64(t / minute % 7)} })
}

func (g *generator) writeEveryKind(from int64) {
	stale := math.Float64frombits(value.StaleNaN)
	var floats, ints, started []sample.Sample
	for i, v := range []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.Float64frombits(value.NormalNaN), stale, math.MaxFloat64, 5e-324, 0.1} {
		floats = append(floats, float(from+int64(i), v))
	}
	for i, v := range []int64{0, -1, 1<<53 + 1, math.MaxInt64, math.MinInt64} {
		ints = append(ints, sample.OfInt(at(from+int64(i)), v))
		started = append(started, sample.Sample{Time: at(from + int64(i)), Start: at(from - minute + int64(i/3)), Value: float64(i)})
	}
	g.writeIntact(`awkward{text="é \"quoted\"\n", "dotted.name"="x"}`, floats...)
	g.writeIntact(`integers`, ints...)
	g.writeIntact(`started_total`, started...)
	g.writeIntact(fmt.Sprintf(`lone{from="%d"}`, from), float(from, 1.25))

	for _, kind := range []string{"integer", "float", "custom"} {
		g.writeIntact(`native{kind="`+kind+`"}`, histograms(from, kind)...)
	}
	g.writeIntact(`mixed`, float(from-2, 1.5), sample.OfInt(at(from-1), 2), histograms(from, "integer")[0], histograms(from, "float")[1], float(from+minute, stale))

	for version := range 4 {
		g.write("default", sample.Samples, `rewritten`, float(from, float64(version)))
	}
	g.write("default", sample.Exemplars, `started_total`, sample.Sample{Time: at(from), Value: 0.25, Kind: sample.Bytes, Blob: setOf(`{trace_id="4bf92f35"}`)})
	g.write("default", sample.Notes, `deploys`, sample.Sample{Time: at(from), Kind: sample.Bytes, Blob: []byte("rolled out")})
	g.writeState(from)
}

func histograms(from int64, kind string) (cells []sample.Sample) {
	for i := range int64(4) {
		h := &histogram.Histogram{
			Schema: int32(3 - i/3), ZeroThreshold: 0.001, ZeroCount: uint64(i), Count: uint64(13 + 5*i), Sum: 18.4 * float64(i+1),
			PositiveSpans: []histogram.Span{{Offset: int32(i/2 - 1), Length: 2}, {Offset: 3, Length: 1}}, PositiveBuckets: []int64{2 + i, 3, -1},
			NegativeSpans: []histogram.Span{{Offset: 0, Length: 1}}, NegativeBuckets: []int64{2 + i},
		}
		var s sample.Sample
		switch kind {
		case "float":
			h.CounterResetHint = histogram.GaugeType
			s, _ = sample.OfFloatHistogram(nil, at(from+i), 0, h.ToFloat(nil).Mul(0.5))
		case "custom":
			h = &histogram.Histogram{
				Schema: histogram.CustomBucketsSchema, CustomValues: []float64{0.1, 1, 10}, Count: uint64(5 + 2*i), Sum: h.Sum,
				PositiveSpans: []histogram.Span{{Offset: 1, Length: 2}}, PositiveBuckets: []int64{2 + i, 1},
			}
			fallthrough
		default:
			s, _ = sample.OfHistogram(nil, at(from+i), at(from-minute), h)
		}
		cells = append(cells, s)
	}
	return cells
}

// writeState has the features that keep state in a table add to it.
func (g *generator) writeState(from int64) {
	ctx, table, round := g.t.Context(), must(g.store.Table("default")), fmt.Sprint(-from/minute)
	require.NoError(g.t, metadata.Write(ctx, table, []metadata.Entry{{Metric: "m" + round, Type: model.MetricTypeCounter, Help: "Time spent.", Unit: "seconds"}}))

	tsuids := must(notes.TSUIDs(ctx, table, []labelset.Set{setOf(`{"` + annotatedMetric + `", host="web` + round + `"}`)}))
	must(notes.Annotate(ctx, table, []notes.Edit{
		{Annotation: notes.Annotation{TSUID: tsuids[0], StartTime: at(from) / 1000, Description: "restart", Custom: map[string]string{"by": "cron"}}, Fields: notes.AllFields},
		{Annotation: notes.Annotation{StartTime: at(from), EndTime: at(from + minute), Notes: "outage"}, Fields: notes.AllFields},
	}))

	addDelta(g.t, table, from)
	require.True(g.t, must(claim(g.t, table, "a", from)))
}

func addDelta(t *testing.T, table *regions.Table, offset int64) {
	increment := sample.Sample{Time: at(offset), Start: at(offset - minute), Value: 5}
	require.NoError(t, must(delta.NewWriter(1<<20).Write(t.Context(), table, batchOf(sample.Samples, deltaSeries, increment))).Cause)
}

// claim reports whether a replica's sample is kept.
func claim(t *testing.T, table *regions.Table, name string, offset int64) (bool, error) {
	tracker := replica.NewTracker(time.Minute, slog.New(slog.DiscardHandler), nil)
	tenures, err := tracker.Tenures(t.Context(), table, []replica.Claim{{Source: replica.Source{Group: "eu", Replica: name}, Oldest: at(offset), Newest: at(offset)}})
	return err == nil && tenures[0].Contains(at(offset)), err
}
