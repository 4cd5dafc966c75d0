package source

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
)

// randomReply is written by Prometheus' own types.
func randomReply(t testing.TB, seriesCount, points int) (model.Matrix, string) {
	random := rand.New(rand.NewPCG(1, 2))
	var matrix model.Matrix
	for range seriesCount {
		s := &model.SampleStream{Metric: model.Metric{"a\"é": model.LabelValue(rune(1 + random.IntN(5000)))}}
		for i := range points {
			values := []float64{random.Float64(), float64(random.IntN(1000)), math.Inf(-1), -1e12 * random.Float64()}
			s.Values = append(s.Values, model.SamplePair{
				Timestamp: model.Time(1_700_000_000_000 + 1000*i + random.IntN(1000)), Value: model.SampleValue(values[random.IntN(len(values))]),
			})
		}
		matrix = append(matrix, s)
	}
	text, err := json.Marshal(matrix)
	require.NoError(t, err)
	return matrix, `{"status":"success","data":{"resultType":"matrix","result":` + string(text) + `,"stats":{"a":[1]}},"warnings":["w"]}`
}

func TestAReplyIsReadExactly(t *testing.T) {
	want, text := randomReply(t, 20, 100)
	var r result
	require.NoError(t, r.read(iotest.OneByteReader(strings.NewReader(text))))
	require.Equal(t, []string{"w"}, r.warnings)
	require.Len(t, r.series, len(want))
	for i, s := range r.series {
		require.EqualValues(t, want[i].Metric["a\"é"], s.labels["a\"é"])
		require.Len(t, s.times, len(want[i].Values))
		for j, point := range want[i].Values {
			require.Equal(t, point, model.SamplePair{Timestamp: model.Time(s.times[j].UnixMilli()), Value: model.SampleValue(s.values[j])})
		}
	}
}

func TestAPartOfAReplyIsAnError(t *testing.T) {
	_, text := randomReply(t, 2, 3)
	for n := range len(text) {
		require.Error(t, new(result).read(strings.NewReader(text[:n])), text[:n])
	}
}

func FuzzRead(f *testing.F) {
	_, text := randomReply(f, 2, 2)
	f.Add(text)
	f.Add(`{"data":{"resultType":"vector","result":[{"histogram":[1,{"buckets":[[0,"1","2","3"]]}]}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var r result
		if r.read(strings.NewReader(text)) == nil {
			for _, frame := range append(r.histogramFrames(), r.table()) {
				_, err := frame.RowLen()
				require.NoError(t, err)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	_, text := randomReply(b, 500, 1000)
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, new(result).read(strings.NewReader(text)))
	}
}
