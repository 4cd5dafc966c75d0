package rowkey

import (
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func saltOf(namesAndValues ...string) Salt {
	var h SaltHasher
	for i := 0; i < len(namesAndValues); i += 2 {
		h.Add([]byte(namesAndValues[i]), []byte(namesAndValues[i+1]))
	}
	return h.Salt()
}

func TestGoldenSalts(t *testing.T) {
	require.Equal(t, Salt(0), saltOf())
	require.Equal(t, Salt(0x174c), saltOf("job", "node"))
	require.Equal(t, Salt(0x873d), saltOf("instance", "host-1:9100", "job", "node"))
	require.Equal(t, Salt(0xec29), saltOf("ünï", string(make([]byte, 300))))
}

func TestSaltIgnoresOrderMetricAndBucket(t *testing.T) {
	want := saltOf("a", "1", "b", "2")
	require.Equal(t, want, saltOf("b", "2", "a", "1"))
	for _, name := range []string{"__name__", "__type__", "__unit__", "le", "quantile"} {
		require.Equal(t, want, saltOf("a", "1", name, "x", "b", "2"), name)
	}
	require.NotEqual(t, want, saltOf("a", "2", "b", "1"))
}

func TestOneMetricSpreadsEvenly(t *testing.T) {
	const series = 100_000
	spans := Divide(16)
	counts := make([]int, len(spans))
	for i := range series {
		salt := saltOf("__name__", "m", "job", "web", "id", strconv.Itoa(i))
		for j, span := range spans {
			if span.Contains(salt) {
				counts[j]++
			}
		}
	}
	for _, n := range counts {
		require.InEpsilon(t, series/len(spans), n, 0.05)
	}
}

func TestHalvingGivesTheNextDivision(t *testing.T) {
	spans := []Span{{0, math.MaxUint16}}
	for n := 1; n < 1<<16; n *= 2 {
		require.Equal(t, spans, Divide(n))
		var halves []Span
		for _, span := range spans {
			h := span.Halves()
			require.True(t, span.Width() == 1<<16/n && span.Covers(h[0]) && span.Covers(h[1]) && !h[0].Covers(span), span)
			halves = append(halves, h[:]...)
		}
		spans = halves
	}
	require.Equal(t, spans, Divide(1<<16))
	require.Equal(t, "4000-7fff", Divide(4)[1].String())
}
