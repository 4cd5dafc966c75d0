package tile

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/sample"
)

func forEachWorkload(b *testing.B, run func(b *testing.B, columns []column)) {
	b.Helper()
	histograms := histogramSeries(rand.New(rand.NewPCG(1, 0)), sample.Histogram, 10)
	for _, w := range []struct {
		name    string
		columns []column
	}{
		{"flush-20", typicalColumns(1024, 20)},
		{"flush-120", typicalColumns(1024, 120)},
		{"day", typicalColumns(64, 5760)},
		{"buckets", buckets(12, 5760)},
		{"histograms", []column{columnOf(0, 5760, histograms)}},
	} {
		b.Run(w.name, func(b *testing.B) {
			b.ReportAllocs()
			run(b, w.columns)
		})
	}
}

func BenchmarkBuild(b *testing.B) {
	forEachWorkload(b, func(b *testing.B, columns []column) {
		b.Helper()
		var builder Builder
		var tile []byte
		for b.Loop() {
			for i := range columns {
				builder.Add(columns[i].timesID, &columns[i].Column)
			}
			tile = builder.Finish(tile[:0])
		}
		samples := float64(len(columns) * columns[0].Len())
		b.ReportMetric(float64(b.Elapsed())/float64(b.N)/samples, "ns/sample")
		b.ReportMetric(float64(len(tile))/samples, "B/sample")
	})
}

// benchmarkDecode reads the last samples of the last columns.
func benchmarkDecode(b *testing.B, maxColumns, maxSamples int) {
	b.Helper()
	forEachWorkload(b, func(b *testing.B, columns []column) {
		b.Helper()
		tile, n := build(new(Builder), columns), columns[0].Len()
		first, from := max(0, len(columns)-maxColumns), max(0, n-maxSamples)
		var r Reader
		var dst sample.Column
		for b.Loop() {
			err := r.Reset(tile)
			for col := first; col < len(columns) && err == nil; col++ {
				dst.Reset()
				_, err = r.Decode(&dst, col, columns[col].Times, from, n)
			}
			require.NoError(b, err)
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N*(len(columns)-first)*(n-from)), "ns/sample")
	})
}

func BenchmarkDecodeAll(b *testing.B)        { benchmarkDecode(b, 1024, 5760) }
func BenchmarkDecodeLastHour(b *testing.B)   { benchmarkDecode(b, 1024, 240) }
func BenchmarkDecodeLastColumn(b *testing.B) { benchmarkDecode(b, 1, 240) }
