package memstore

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestReadReturnsEveryWriteInOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	m, want, days := New(), map[uint32][]sample.Sample{}, map[rowkey.Day]int64{}
	for round := range int64(300) {
		var c sample.Column
		var entries []Entry
		for range 50 {
			e := Entry{ID: rng.Uint32N(700) * 37, From: int32(c.Len())}
			s := sample.Sample{Time: round*3_600_000 + int64(c.Len()), Value: float64(rng.IntN(1 + int(e.ID%3)))}
			switch e.ID % 11 {
			case 0:
				s.Time = rng.Int64N(1 << 30)
			case 1:
				s.Kind, s.Blob = sample.Bytes, make([]byte, rng.IntN(600))
			}
			for range 1 + rng.IntN(3) {
				c.Append(s)
				want[e.ID] = append(want[e.ID], s)
				days[rowkey.DayOf(s.Time)]++
				s.Time++
			}
			e.To = int32(c.Len())
			entries = append(entries, e)
		}
		require.EqualValues(t, c.Len(), m.Append(entries, &c))
	}
	require.Equal(t, days, m.Days())
	require.Equal(t, len(want), m.Stats().Series)

	var snapshot Snapshot
	var got sample.Column
	for id, samples := range want {
		snapshot.Take(m, []uint32{1, id})
		m.Append([]Entry{{ID: id, To: 1}}, &sample.Column{Times: []int64{-1}, Values: []float64{0.1}})
		snapshot.Prefetch()
		ordered := snapshot.Read(&got, 1, sample.AllTime())
		require.Len(t, samples, got.Len())
		for i, s := range samples {
			require.True(t, s.Equal(got.At(i)), "series %d, sample %d", id, i)
		}
		require.Equal(t, slices.IsSorted(got.Times), ordered)
		newest, ok := snapshot.Newest(1)
		require.Equal(t, ordered && id%11 != 1, ok)
		require.True(t, !ok || newest.Equal(samples[len(samples)-1]))
	}
	snapshot.Read(&got, 0, sample.AllTime())
	require.Zero(t, got.Len())
}

func TestRangeReadsSkipSegmentsButNoWrite(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, timeOf := range []func(i int64) int64{
		func(i int64) int64 { return 10 * i },
		func(i int64) int64 { return 100_000 - 10*i },
		func(i int64) int64 { return 10*i - rng.Int64N(500) },
	} {
		m := New()
		var all, got sample.Column
		var snapshot Snapshot
		for all.Len() < 10*SegmentSamples {
			from := all.Len()
			for range []int{1, SegmentSamples - from%SegmentSamples, 1 + rng.IntN(2500)}[rng.IntN(3)] {
				s := sample.Sample{Time: timeOf(int64(all.Len())), Value: float64(rng.IntN(2))}
				if rng.IntN(3000) == 0 {
					s.Kind, s.Blob = sample.Bytes, []byte{byte(all.Len())}
				}
				all.Append(s)
			}
			m.Append([]Entry{{ID: 7, From: int32(from), To: int32(all.Len())}}, &all)
			snapshot.Take(m, []uint32{7})
			for range 10 {
				edge := all.Times[min(all.Len()-1, max(0, rng.IntN(11)*SegmentSamples-rng.IntN(2)))]
				within := sample.Range{Min: edge - rng.Int64N(2)*rng.Int64N(3000), Max: edge + rng.Int64N(2)*rng.Int64N(3000)}
				snapshot.Read(&got, 0, within)
				require.LessOrEqual(t, got.Len(), 3*SegmentSamples)
				require.Equal(t, samplesIn(&all, within), samplesIn(&got, within))
				if known, ok := snapshot.KnownTime(0, within); ok {
					require.True(t, within.Contains(known) && slices.Contains(all.Times, known))
				}
			}
		}
	}
}

func samplesIn(c *sample.Column, within sample.Range) (samples []sample.Sample) {
	for i, t := range c.Times {
		if within.Contains(t) {
			samples = append(samples, c.At(i))
		}
	}
	return samples
}

func BenchmarkAppend(b *testing.B) {
	const series, batch = 250_000, 500
	m, entries := New(), make([]Entry, batch)
	c := sample.Column{Times: make([]int64, batch), Values: make([]float64, batch)}
	for n := 0; b.Loop(); n += batch {
		for i := range entries {
			entries[i] = Entry{ID: uint32((n + i) % series), From: int32(i), To: int32(i + 1)}
			c.Times[i], c.Values[i] = int64(n/series)*15_000, float64(n/series*(i%5/4))
		}
		m.Append(entries, &c)
	}
	stats := m.Stats()
	b.ReportMetric(float64(b.Elapsed())/float64(stats.Samples), "ns/sample")
	b.ReportMetric(float64(stats.Bytes)/float64(stats.Samples), "B/sample")
}
