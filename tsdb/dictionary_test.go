package tsdb

import (
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestPruningKeepsWhatWasWrittenMeanwhile(t *testing.T) {
	const dead, revived, added = 0, 1, 2
	r, err := newRegion(new(Env), new(Record))
	require.NoError(t, err)
	v := r.currentView()
	for id, name := range []string{"dead", "revived", "added"} {
		v.index.Insert(uint32(id), labelset.AppendLabel(nil, "__name__", name))
	}
	written := []memstore.Entry{{ID: revived, To: 1}, {ID: added, To: 1}}
	v.active().families[sample.Samples].Append(written, &sample.Column{Times: []int64{1}, Values: []float64{1}})

	// As things stood when pruning began.
	all := roaring.BitmapOf(dead, revived)
	require.Equal(t, []uint32{revived, added}, r.replaceIndex(v, all, all.Clone()).All().ToArray())
}
