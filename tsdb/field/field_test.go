package field

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReaderFailsOnEveryPrefix(t *testing.T) {
	whole := binary.AppendVarint(binary.AppendUvarint([]byte{7}, math.MaxUint64), math.MinInt64)
	whole = AppendSized(append(AppendSized(whole, ""), 9, 2), "text")
	for n := range len(whole) + 1 {
		r := Reader{Rest: whole[:n]}
		got := []any{r.Byte(), r.Uvarint(), r.Varint(), string(r.Sized()), r.Below(10), r.Count(2), string(r.Sized())}
		require.Equal(t, n == len(whole), r.Finished(), "%d bytes", n)
		if r.Finished() {
			require.Equal(t, []any{byte(7), uint64(math.MaxUint64), int64(math.MinInt64), "", int64(9), 2, "text"}, got)
		}
	}
}

func TestBounds(t *testing.T) {
	r := Reader{Rest: []byte{10, 1}}
	require.Zero(t, r.Below(10))
	require.Equal(t, Reader{Failed: true}, r)

	r = Reader{Rest: []byte{2, 0, 0, 0}}
	require.Zero(t, r.Count(2))
	require.True(t, r.Failed)
}

func FuzzCutSized(f *testing.F) {
	f.Add([]byte{0})
	f.Add([]byte{2, 'a'})
	f.Add(AppendSized(nil, "text"))
	f.Fuzz(func(t *testing.T, b []byte) {
		r := Reader{Rest: b}
		field, rest := CutSized(b)
		require.Equal(t, r.Sized(), field)
		require.Equal(t, r.Rest, rest)
		require.Equal(t, r.Failed, rest == nil)
	})
}
