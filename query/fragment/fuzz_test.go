package fragment

import (
	"bytes"
	"encoding/gob"
	"testing"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/frame"
	"github.com/halitedb/halite/query/kernel"
)

func FuzzUnpack(f *testing.F) {
	ls, histograms := labels.FromStrings("a", "b"), []*histogram.FloatHistogram{nil, {Count: 1, ZeroCount: 1}}
	partial := Partial{
		Series: []Series{{1, frame.Series{Labels: ls, Row: kernel.Row{Values: []float64{1, 2}, Histograms: histograms}}}},
		Groups: []*Group{{ls, ls, new(kernel.Accumulator)}},
	}
	var seed bytes.Buffer
	require.NoError(f, gob.NewEncoder(&seed).Encode(new(partial.Pack(0))))
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		var packed Packed
		if gob.NewDecoder(bytes.NewReader(data)).Decode(&packed) != nil {
			return
		}
		arena := kernel.NewArena(new(control.Query))
		defer arena.Free()
		unpacked, err := packed.Unpack(arena)
		require.NoError(t, err)
		require.Len(t, unpacked.Series, len(packed.Series))
	})
}
