package rowkey

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKeyText(t *testing.T) {
	require.Equal(t, "00ab000000017dfeff", Key{0xab, 1, 256}.String())
	for _, day := range []Day{0, -1, 20000, DayOf(math.MinInt64), DayOf(math.MaxInt64)} {
		k, err := ParseKey(Key{7, 9, day}.String())
		require.NoError(t, err)
		require.Equal(t, Key{7, 9, day}, k)
	}
	for _, text := range []string{"", "00ab", "00ab000000017dfeff00", "00ab000000017dfeffz", Key{Day: math.MaxInt64}.String(), Key{Day: math.MinInt64}.String()} {
		_, err := ParseKey(text)
		require.ErrorContains(t, err, "not a row key", text)
	}
}

func TestSpanText(t *testing.T) {
	for _, span := range append(Divide(8), AllSalts(), Salt(77).Span()) {
		parsed, err := ParseSpan(span.String())
		require.NoError(t, err)
		require.Equal(t, span, parsed)
	}
	for _, text := range []string{"", "0-ffff", "0000-fffff", "4000-bfff", "0000-0002", "8000-7fff", "zzzz-ffff"} {
		_, err := ParseSpan(text)
		require.Error(t, err, text)
	}
}
