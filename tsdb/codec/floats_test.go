package codec

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/codec/bitstream"
)

func encodeFloats(e *Encoder, values []float64) []byte {
	var w bitstream.Writer
	e.WriteFloats(&w, values, nil)
	return w.AppendTo(nil)
}

func decodeFloats(d *Decoder, b []byte, w Window) ([]float64, error) {
	r := bitstream.NewReader(b, 0, len(b))
	values := make([]float64, w.Size())
	return values, d.ReadFloats(&r, values, make([]int64, w.Size()), nil, w)
}

func requireFloats(t *testing.T, d *Decoder, b []byte, want []float64, from, to int) {
	t.Helper()
	got, err := decodeFloats(d, b, Window{from, to, len(want)})
	require.NoError(t, err)
	for i, v := range got {
		if toBits(v) != toBits(want[from+i]) {
			require.Failf(t, "values differ", "value %d of %d, read from %d: want %v, got %v", from+i, len(want), from, want[from+i], v)
		}
	}
}

func TestEveryWindowOfEveryShape(t *testing.T) {
	var e Encoder
	var d Decoder
	for _, sh := range shapes {
		t.Run(sh.name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 0))
			for _, n := range []int{1, 2, 3, 5, 17, 60, shortColumn + 1, blockLen, blockLen + 1, blockLen + 2, 3000, MaxSamples} {
				for spoiled := range 3 {
					values := sh.values(rng.Uint64(), n)
					for range spoiled * spoiled {
						values[rng.IntN(n)/(1+blockLen*rng.IntN(2))] = awkwardFloats[rng.IntN(len(awkwardFloats))]
					}
					if spoiled == 2 && n > blockLen {
						values[blockLen] = staleMarker
					}
					b := encodeFloats(&e, values)
					requireFloats(t, &d, b, values, 0, n)
					for _, from := range []int{0, 1, blockLen - 1, blockLen, blockLen + 1, n - 1, rng.IntN(n), rng.IntN(n)} {
						from = min(from, n-1)
						requireFloats(t, &d, b, values, from, from+1)
						requireFloats(t, &d, b, values, from, min(n, from+1+rng.IntN(3*blockLen)))
					}
				}
			}
		})
	}
}

func TestShapesTakeLittleMoreThanTheyHold(t *testing.T) {
	const n = 5760
	for _, sh := range shapes {
		t.Run(sh.name, func(t *testing.T) {
			for seed := range uint64(5) {
				b := encodeFloats(new(Encoder), sh.values(seed, n))
				require.LessOrEqual(t, float64(8*len(b))/n, sh.bits, "seed %d", seed)
			}
		})
	}
}

func TestALateWindowSkipsEarlierBlocks(t *testing.T) {
	const n = 5760
	values := shapes[2].values(1, n)
	b := encodeFloats(new(Encoder), values)
	clear(b[len(b)/4 : len(b)/2])
	requireFloats(t, new(Decoder), b, values, n-240, n)
}

func TestLoneFloats(t *testing.T) {
	for _, v := range append([]float64{1, -273.15, 1.0 / 3, 1798869398.935193}, awkwardFloats...) {
		var w bitstream.Writer
		WriteFloat(&w, v)
		b := w.AppendTo(nil)
		r := bitstream.NewReader(b, 0, len(b))
		require.Equal(t, toBits(v), toBits(ReadFloat(&r)), "%v", v)
	}
}

func TestDamagedFloatsNeverPanic(t *testing.T) {
	const n = 600
	var d Decoder
	for _, sh := range shapes {
		b := encodeFloats(new(Encoder), sh.values(1, n))
		for size := range min(len(b), 200) {
			_, err := decodeFloats(&d, b[:size], Whole(n))
			require.ErrorIs(t, err, ErrCorrupt, "%s cut to %d bytes", sh.name, size)
		}
		for bit := range 8 * min(len(b), 64) {
			damaged := slices.Clone(b)
			damaged[bit/8] ^= 1 << (bit % 8)
			if _, err := decodeFloats(&d, damaged, Window{bit, n, n}); err != nil {
				require.ErrorIs(t, err, ErrCorrupt)
			}
		}
	}
}

func FuzzReadFloats(f *testing.F) {
	for _, sh := range shapes {
		f.Add(encodeFloats(new(Encoder), sh.values(1, 600)), uint16(599), uint16(100))
	}
	var d Decoder
	f.Fuzz(func(t *testing.T, b []byte, last, from uint16) {
		n := int(last)%4096 + 1
		if _, err := decodeFloats(&d, b, Window{int(from) % n, n, n}); err != nil {
			require.ErrorIs(t, err, ErrCorrupt)
		}
	})
}

func FuzzFloatsRoundTrip(f *testing.F) {
	for i := range shapes {
		f.Add(uint8(i), uint16(200), []byte("\x07\x00\x02\x00\x00\x00\x00\x00\xf0\x7f"))
	}
	var e Encoder
	var d Decoder
	f.Fuzz(func(t *testing.T, shape uint8, last uint16, patches []byte) {
		values := shapes[int(shape)%len(shapes)].values(uint64(last), int(last)%2048+1)
		for ; len(patches) >= 10; patches = patches[10:] {
			values[int(binary.LittleEndian.Uint16(patches))%len(values)] = math.Float64frombits(binary.LittleEndian.Uint64(patches[2:]))
		}
		b := encodeFloats(&e, values)
		requireFloats(t, &d, b, values, 0, len(values))
		requireFloats(t, &d, b, values, len(values)*2/3, len(values))
	})
}

func BenchmarkFloats(b *testing.B) {
	const n = 5760
	for _, sh := range shapes {
		values := sh.values(1, n)
		var e Encoder
		var w bitstream.Writer
		b.Run("write/"+sh.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				w.Reset()
				e.WriteFloats(&w, values, nil)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/value")
			b.ReportMetric(float64(w.Len())/n, "bits/value")
		})
		b.Run("read/"+sh.name, func(b *testing.B) {
			var d Decoder
			encoded, dst, ints := encodeFloats(&e, values), make([]float64, n), make([]int64, n)
			b.ReportAllocs()
			for b.Loop() {
				r := bitstream.NewReader(encoded, 0, len(encoded))
				require.NoError(b, d.ReadFloats(&r, dst, ints, nil, Whole(n)))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/value")
		})
	}
}
