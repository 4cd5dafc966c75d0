package index

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/labelset"
)

// recordings returns the series of each exporter in the benchmark's corpus.
func recordings(b *testing.B) (all [][]labels.Labels) {
	b.Helper()
	for _, job := range []string{"etcd", "node", "prometheus"} {
		file, err := os.Open("../../bench/corpus/" + job + ".tsv.gz")
		require.NoError(b, err)
		lines := bufio.NewScanner(must(gzip.NewReader(file)))
		lines.Buffer(nil, 16<<20)
		var series []labels.Labels
		for lines.Scan(); lines.Scan(); {
			head, _, _ := strings.Cut(lines.Text(), "\t")
			var ls labels.Labels
			require.NoError(b, json.Unmarshal([]byte(head), &ls))
			series = append(series, ls)
		}
		require.NoError(b, lines.Err())
		require.NoError(b, file.Close())
		all = append(all, series)
	}
	return all
}

// fleet returns the series that one of four regions gets from hosts that each run all exporters.
func fleet(b *testing.B, hosts int) (sets []labelset.Set) {
	b.Helper()
	exporters := recordings(b)
	for _, target := range rand.New(rand.NewPCG(1, 1)).Perm(hosts * len(exporters)) {
		h, j := target/len(exporters), target%len(exporters)
		host, rack := fmt.Sprintf("host-%04d", h), fmt.Sprintf("rack-%03d", h/8)
		instance, cluster := fmt.Sprint(host, ":", 9100+j), fmt.Sprint("prod-", h%4)
		builder := labels.NewBuilder(labels.EmptyLabels())
		for _, ls := range exporters[j] {
			builder.Reset(ls)
			builder.Set("host", host).Set("instance", instance).Set("rack", rack).Set("cluster", cluster)
			if set := labelset.FromLabels(builder.Labels()); set.Salt()>>14 == 0 {
				sets = append(sets, set)
			}
		}
	}
	return sets
}

func indexOf(sets []labelset.Set) *Index {
	x := New()
	for id, set := range sets {
		if _, ok := x.Lookup(set); !ok {
			x.Insert(uint32(id), set)
		}
	}
	return x
}

func perSeries(b *testing.B, name string, series int, run func()) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			run()
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*series), "ns/series")
	})
}

func BenchmarkSeries(b *testing.B) {
	for _, c := range []struct {
		name string
		sets func(*testing.B) []labelset.Set
	}{
		{"fleet", func(b *testing.B) []labelset.Set { return fleet(b, 1000) }},
		{"unique", func(*testing.B) (sets []labelset.Set) {
			for i := range uint64(700_000) {
				sets = append(sets, setOf("__name__", "requests", "job", "web", "request", fmt.Sprintf("%016x", i*0x9e3779b97f4a7c15)))
			}
			return sets
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			sets := c.sets(b)
			x, n := indexOf(sets), len(sets)
			all, byJob := x.All(), x.Project([]string{"job"}, false)
			blocks, metrics := encode(b, x, all), x.ByMetric(all)
			b.Logf("%d series: %.1f B each in memory, %.2f B on disk",
				n, float64(x.Size())/float64(n), float64(len(slices.Concat(blocks...)))/float64(n))

			perSeries(b, "insert", n, func() { indexOf(sets) })
			perSeries(b, "encode", n, func() { encode(b, x, all) })
			perSeries(b, "load", n, func() { load(b, blocks) })
			perSeries(b, "copy", n, func() { New().CopyFrom(x, all, nil) })
			perSeries(b, "by metric", n, func() { x.ByMetric(all) })
			perSeries(b, "sort", n, func() {
				for _, metric := range metrics {
					for page := range slices.Chunk(metric.IDs, 1024) {
						x.SortForTiles(slices.Clone(page), make([]bool, len(page)))
					}
				}
			})
			perSeries(b, "labels", n, func() {
				for id := range uint32(n) {
					x.Labels(id)
				}
			})
			perSeries(b, "key", n, func() {
				var key []byte
				for id := range uint32(n) {
					key = byJob.AppendKey(key[:0], id)
				}
			})
		})
	}
}

// BenchmarkSegmentSize measures the recordings in four regions, as scraped and in random order.
func BenchmarkSegmentSize(b *testing.B) {
	series := slices.Concat(recordings(b)...)
	for _, order := range []string{"scraped", "random"} {
		b.Run(order, func(b *testing.B) {
			var regions [4][]labelset.Set
			for _, ls := range series {
				set := labelset.FromLabels(ls)
				regions[set.Salt()>>14] = append(regions[set.Salt()>>14], set)
			}
			size := 0
			for b.Loop() {
				for _, sets := range regions {
					x := indexOf(sets)
					size += len(slices.Concat(encode(b, x, x.All())...))
				}
			}
			b.ReportMetric(float64(size)/float64(b.N*len(series)), "B/series")
		})
		rand.New(rand.NewPCG(1, 1)).Shuffle(len(series), func(i, j int) { series[i], series[j] = series[j], series[i] })
	}
}

func BenchmarkQueries(b *testing.B) {
	for _, hosts := range []int{16, 1800} {
		b.Run(fmt.Sprint(hosts, " hosts"), func(b *testing.B) {
			x := indexOf(fleet(b, hosts))
			run := func(name string, query func()) {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						query()
					}
				})
			}
			for _, selector := range []string{
				fmt.Sprintf(`node_load1{host=%q}`, x.LabelValues("host", x.Select(must(parse("node_load1"))), 1)[0]),
				`node_cpu_seconds_total{mode!="idle",cluster="prod-1"}`,
				`node_cpu_seconds_total{host=~"host-00.*"}`,
				`{__name__=~"node_.*"}`,
				`{__name__=~".+"}`,
				`{job="etcd",le=""}`,
			} {
				matchers := must(parse(selector))
				run(selector, func() { x.Select(matchers) })
			}
			all, few := x.All(), x.Select(must(parse(`{host="host-0001"}`)))
			run("names of all", func() { x.LabelNames(all) })
			run("names of few", func() { x.LabelNames(few) })
			run("values of all", func() { x.LabelValues("__name__", all, 0) })
			run("values of few", func() { x.LabelValues("__name__", few, 0) })
		})
	}
}

func parse(selector string) ([]*labels.Matcher, error) {
	return parser.NewParser(parser.Options{}).ParseMetricSelector(selector)
}
