package stream

import (
	"encoding/hex"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/halitedb/halite/tsdb/sample"
)

func encode(c *sample.Column, base int64) []byte {
	e := NewEncoder(base)
	return e.Flush(e.Append(nil, c, 0, c.Len()))
}

func requireSame(t require.TestingT, want, got *sample.Column) {
	require.Equal(t, want.Len(), got.Len())
	for i := range want.Len() {
		require.True(t, want.At(i).Equal(got.At(i)), "sample %d: want %v, got %v", i, want.At(i), got.At(i))
	}
}

func TestGolden(t *testing.T) {
	var c sample.Column
	for _, s := range []sample.Sample{
		{Time: 1010, Value: 1},
		{Time: 1020, Value: 1},
		{Time: 1030, Value: 1},
		{Time: 1040, Value: 0.1},
		sample.OfInt(1051, 7),
		{Time: 900, Start: 3, Kind: sample.Bytes, Blob: []byte("x")},
	} {
		c.Append(s)
	}
	require.Equal(t, "7214f03f"+"81"+"079a999999999949"+"100100"+"48029d9999999999b93f"+"100406"+"41c3020701"+"78", hex.EncodeToString(encode(&c, 1000)))
}

func TestRoundTripInPieces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want, got sample.Column
		var s sample.Sample
		var encoded []byte
		base := rapid.Int64().Draw(t, "base")
		e := NewEncoder(base)
		for range rapid.IntRange(0, 20).Draw(t, "stretches") {
			step := rapid.OneOf(rapid.Just(int64(15000)), rapid.Int64()).Draw(t, "step")
			if bits := rapid.Uint64().Draw(t, "bits"); bits%4 > 0 {
				s = sample.Sample{Time: s.Time, Value: math.Float64frombits(bits << (bits % 64))}
				switch rapid.IntRange(0, 7).Draw(t, "kind") {
				case 0:
					s = sample.OfInt(s.Time, int64(bits))
				case 1:
					s.Kind, s.Blob = sample.Bytes, rapid.SliceOf(rapid.Byte()).Draw(t, "blob")
				case 2:
					s.Start = step
				}
			}
			var piece sample.Column
			for range rapid.IntRange(1, 300).Draw(t, "length") {
				s.Time += step
				piece.Append(s)
			}
			encoded = e.Append(encoded, &piece, 0, piece.Len())
			want.AppendColumn(&piece)
		}
		require.NoError(t, Decode(&got, e.Flush(encoded), base))
		requireSame(t, &want, &got)
	})
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte{0x72, 0x14, 0xf0, 0x3f, 0x81, 0x10, 4, 6, 0, 1, 'x'})
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var first, second sample.Column
		if Decode(&first, encoded, 0) == nil {
			require.NoError(t, Decode(&second, encode(&first, 0), 0))
			requireSame(t, &first, &second)
		}
	})
}

// A column that is not plain keeps Decode off its fast path.
func TestFastPathAgreesOnAnyBytes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for round := range 2000 {
		var c, fast, plain sample.Column
		var s sample.Sample
		for range rng.IntN(100) {
			s.Time += 1000 + rng.Int64N(2)*(rng.Int64()>>rng.IntN(64))
			s.Value = math.Float64frombits(math.Float64bits(s.Value) ^ rng.Uint64N(2)*(rng.Uint64()>>rng.IntN(64)<<rng.IntN(64)))
			c.Append(s)
		}
		encoded := encode(&c, 0)
		if round%2 == 1 && len(encoded) > 0 {
			encoded[rng.IntN(len(encoded))] = byte(rng.Uint32())
		}
		plain.Append(sample.OfInt(0, 0))
		require.Equal(t, Decode(&plain, encoded, 0), Decode(&fast, encoded, 0))
		plain = plain.Slice(1, plain.Len())
		requireSame(t, &plain, &fast)
		if round%2 == 0 {
			requireSame(t, &c, &fast)
		}
	}
}
