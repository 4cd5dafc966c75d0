package rowkey

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestGoldenKeys(t *testing.T) {
	for day, want := range map[Day]string{
		math.MaxInt64:        "778000000000000000",
		DayOf(math.MaxInt64): "7ae72515e280",
		20_000:               "7db1df",
		256:                  "7dfeff",
		255:                  "7e00",
		1:                    "7efe",
		0:                    "7f",
		-1:                   "80",
		-2:                   "8101",
		-256:                 "81ff",
		-257:                 "820100",
		math.MinInt64:        "887fffffffffffffff",
	} {
		require.Equal(t, "c00001020304"+want, hex.EncodeToString(Key{0xc000, 0x01020304, day}.Append(nil)), "day %d", day)
	}
	require.Equal(t, Metric(0xdd298ff3), MetricOf("up"))
}

func drawKey(t *rapid.T) Key {
	return Key{
		Salt:   rapid.SampledFrom([]Salt{0, 0x00ff, 0xff00}).Draw(t, "salt"),
		Metric: rapid.SampledFrom([]Metric{0, 0xff, math.MaxUint32}).Draw(t, "metric"),
		Day:    Day(rapid.Int64().Draw(t, "day")),
	}
}

func TestKeysSortByFieldsWithLatestDayFirst(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := drawKey(t)
		for _, b := range []Key{drawKey(t), {a.Salt, a.Metric, drawKey(t).Day}, {a.Salt, a.Metric, a.Day + 1}} {
			want := cmp.Or(cmp.Compare(a.Salt, b.Salt), cmp.Compare(a.Metric, b.Metric), cmp.Compare(b.Day, a.Day))
			require.Equal(t, want, bytes.Compare(a.Append(nil), b.Append(nil)))
			require.Equal(t, a == b, bytes.HasPrefix(a.Append(nil), b.Append(nil)))
		}
	})
}

func TestParseUndoesAppend(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := drawKey(t)
		b := key.Append(nil)
		for n := range b {
			_, _, err := Parse(b[:n])
			require.Error(t, err)
		}
		got, rest, err := Parse(append(b, "tile"...))
		require.NoError(t, err)
		require.Equal(t, key, got)
		require.Equal(t, "tile", string(rest))
	})
}

func TestDaysTileAllTime(t *testing.T) {
	for ms, want := range map[int64]Day{0: 0, DayMillis - 1: 0, DayMillis: 1, -1: -1, -DayMillis: -1, -DayMillis - 1: -2} {
		require.Equal(t, want, DayOf(ms))
	}
	require.EqualValues(t, int64(math.MinInt64), DayOf(math.MinInt64).Start())
	require.EqualValues(t, int64(math.MaxInt64), DayOf(math.MaxInt64).End())
	rapid.Check(t, func(t *rapid.T) {
		ms := rapid.OneOf(
			rapid.Int64(),
			rapid.Int64Range(math.MinInt64, math.MinInt64+2*DayMillis),
			rapid.Int64Range(math.MaxInt64-2*DayMillis, math.MaxInt64),
		).Draw(t, "time")
		day := DayOf(ms)
		require.True(t, day.Start() <= ms && ms <= day.End())
		require.Equal(t, [2]Day{day, day}, [2]Day{DayOf(day.Start()), DayOf(day.End())})
		if day.End() < math.MaxInt64 {
			require.Equal(t, day+1, DayOf(day.End()+1))
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(Key{1, 2, 20_000}.Append(nil))
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\xff too long a day"))
	f.Fuzz(func(t *testing.T, b []byte) {
		key, rest, err := Parse(b)
		if err != nil {
			return
		}
		again, _, err := Parse(key.Append(nil))
		require.NoError(t, err)
		require.Equal(t, key, again)
		require.Less(t, len(rest), len(b)-PrefixLen)
	})
}
