package regions_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

func BenchmarkWrite(b *testing.B) {
	const series = 2000
	s := openManual(b, regions.Options{})
	batch := new(regions.Batch)
	for i := range series {
		batch.Add(sample.Samples, setOf(fmt.Sprintf(`m{n="%d"}`, i)), at(noon-day, 0))
	}
	table := s.table()
	b.ReportAllocs()
	for b.Loop() {
		for i := range series {
			batch.Samples.Times[i]++
			batch.Samples.Values[i] += float64(i % 5 / 4)
		}
		must(table.Write(b.Context(), batch))
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*series), "ns/sample")
}

func BenchmarkScan(b *testing.B) {
	for _, shape := range []struct {
		name           string
		series         int
		interval, span int64
		compacted      bool
		backwards      bool
	}{
		{"memstore", 5000, 15_000, hour / 2, false, false},
		{"memstore-year", 250, hour, 365 * day, false, false},
		{"newest-first", 2000, 15_000, 2 * hour, false, true},
		{"dense-day", 500, 15_000, day, true, false},
		{"sparse-year", 250, hour, 365 * day, true, false},
	} {
		b.Run(shape.name, func(b *testing.B) {
			s, rng := openManual(b, regions.Options{PreSplit: 1}), rand.New(rand.NewPCG(1, 2))
			for i := range shape.series {
				total := 0.0
				samples := every(shape.interval, noon-shape.span, noon, func(int) float64 {
					total += float64(rng.IntN(10))
					return total
				})
				if shape.backwards {
					slices.Reverse(samples)
				}
				s.write(contents{fmt.Sprintf(`m{n="%d"}`, i): samples})
			}
			if shape.compacted {
				s.compact()
			}
			b.ReportAllocs()
			samples := 0
			for b.Loop() {
				selection := must(s.table().Select(b.Context(), tsdb.Request{Range: sample.AllTime(), Longest: 1 << 22}))[0]
				for part := range selection.Parts() {
					require.NoError(b, selection.Scan(b.Context(), part, func(series *tsdb.Series) error {
						samples += series.Len()
						return nil
					}))
				}
				selection.Close()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(samples), "ns/sample")
		})
	}
}

// BenchmarkPresentDuringABackfill lists the series of one hour, among a day's that are still in memory.
func BenchmarkPresentDuringABackfill(b *testing.B) {
	s := openManual(b, regions.Options{PreSplit: 1})
	samples := every(15_000, noon-day, noon, rising)
	for i := range 1000 {
		s.write(contents{fmt.Sprintf(`m{n="%d"}`, i): samples})
	}
	for name, end := range map[string]int64{"last hour": noon, "earlier hour": noon - 13*hour} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				sets := must(s.table().Whole().Present(b.Context(), nil, sample.Range{Min: end - hour, Max: end - 1}))
				require.EqualValues(b, 1000, sets[0].IDs.GetCardinality())
			}
		})
	}
}
