package rowsapi

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/ingest/wire"
	"github.com/halitedb/halite/tsdb/labelset"
)

// FuzzSeries holds what is read in place against the generated decoder.
func FuzzSeries(f *testing.F) {
	var joined []byte
	for _, s := range []*rowsv1.Series{
		{},
		{Labels: map[string]string{"__name__": "m", "empty": "", "long": string(make([]byte, 200))}, Cells: &rowsv1.Cells{Times: []int64{1, 2}, Values: []float64{3, 4}}},
		{Labels: map[string]string{"a": "b"}, Family: rowsv1.Family_NOTES, Cells: &rowsv1.Cells{Times: []int64{5}, Texts: []string{"x"}}},
	} {
		message, err := proto.Marshal(s)
		require.NoError(f, err)
		joined = append(joined, message...)
		f.Add(message)
	}
	f.Add(joined)
	f.Fuzz(func(t *testing.T, message []byte) {
		var got wireSeries
		require.NoError(t, got.read(joined)) // must leave nothing behind
		var want rowsv1.Series
		// A known field of the wrong wire type is refused here alone; text that is not UTF-8 and too many labels, later.
		err := got.read(message)
		if errors.Is(err, wire.ErrBadTag) || proto.Unmarshal(message, &want) != nil || len(got.labels) > labelset.MaxLabels {
			return
		}
		require.NoError(t, err)
		series := &rowsv1.Series{Labels: map[string]string{}, Family: got.family, Cells: &got.cells}
		for _, l := range got.labels {
			series.Labels[string(l.Name)] = string(l.Value)
		}
		if want.ProtoReflect().SetUnknown(nil); want.Cells == nil {
			want.Cells = new(rowsv1.Cells)
		}
		require.True(t, proto.Equal(&want, series), "got %v, want %v", series, &want)
	})
}
