package bitstream

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLayout(t *testing.T) {
	var w Writer
	w.Bit(true) // 1
	w.Small(4)  // 0 0 1 1 0
	w.Uint(6)   // 0 0 1 0 0, 0 1
	w.Int(-1)   // 0 1 0
	require.Equal(t, []byte{0b00011001, 0b01010001}, w.AppendTo(nil))
}

// writeRandom writes a random field and returns a check that reads it back.
func writeRandom(t *testing.T, rng *rand.Rand, w *Writer) func(*Reader) {
	t.Helper()
	width := rng.UintN(65)
	v := rng.Uint64() >> (64 - width)
	switch rng.IntN(6) {
	case 0:
		w.Bits(v, width)
		return func(r *Reader) { require.Equal(t, v, r.Bits(width)) }
	case 1:
		small := int(v % (1<<28 - 1))
		w.Small(small)
		return func(r *Reader) { require.Equal(t, small, r.Small(math.MaxInt)) }
	case 2:
		w.Uint(v)
		return func(r *Reader) { require.Equal(t, v, r.Uint()) }
	case 3:
		w.Int(-int64(v))
		return func(r *Reader) { require.Equal(t, -int64(v), r.Int()) }
	case 4:
		width := min(width, MaxFieldBits)
		v &= 1<<width - 1
		w.Fields([]Field{NewField(v, width), NewField(1, 1)})
		return func(r *Reader) { require.Equal(t, v|1<<width, r.Bits(width+1)) }
	default:
		var inner Writer
		check := writeRandom(t, rng, &inner)
		w.Section(&inner)
		return func(r *Reader) {
			section := r.Section()
			check(&section)
			require.False(t, section.Failed())
			require.Zero(t, section.Left())
		}
	}
}

func TestRoundTrip(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	var w Writer
	for range 2000 {
		w.Reset()
		checks := make([]func(*Reader), rng.IntN(12))
		for i := range checks {
			checks[i] = writeRandom(t, rng, &w)
		}
		b := w.AppendTo(nil)
		r := NewReader(b, 0, len(b))
		for _, check := range checks {
			check(&r)
		}
		require.False(t, r.Failed())
		require.Equal(t, uint64(8*len(b)-w.Len()), r.Left())
		r.Bits(8)
		require.True(t, r.Failed())
	}
}

func TestFailureIsFinal(t *testing.T) {
	var w Writer
	w.Small(9)
	w.Uint(0)
	b := w.AppendTo(nil)
	r := NewReader(b, 0, len(b))
	require.Zero(t, r.Small(8))
	r.Skip(0)
	section := r.Section()
	require.True(t, r.Failed())
	require.True(t, section.Failed())
}
