package regions

import (
	"bytes"
	"context"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/field"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestLegsCoverEachSaltOnce(t *testing.T) {
	quarters, halves := rowkey.Divide(4), rowkey.Divide(2)
	at := func(address string, span rowkey.Span) Location { return Location{Span: span, Address: address} }
	all := []rowkey.Span{rowkey.AllSalts()}
	unowned := []leg{{spans: all}}

	spread := []Location{at("a", quarters[0]), at("b", quarters[1]), at("a", halves[1])}
	require.Equal(t, []leg{{spans: []rowkey.Span{quarters[0], halves[1]}, address: "a"}, {spans: quarters[1:2], address: "b"}}, legsOf(all, spread))
	require.Equal(t, []leg{{spans: quarters[3:], address: "a"}}, legsOf(quarters[3:], spread))

	require.Equal(t, unowned, legsOf(all, nil))
	require.Equal(t, unowned, legsOf(all, []Location{at("a", quarters[0]), at("b", halves[1])}), "a gap")
	require.Equal(t, unowned, legsOf(all, []Location{at("a", quarters[0]), at("b", halves[0]), at("b", halves[1])}), "a parent beside its daughter")
}

// Whatever another server sends, it gets an answer, and what is stored stays readable.
func FuzzAnswer(f *testing.F) {
	open := func(t testing.TB) (*Store, *Table) {
		store, err := Open(Options{Dir: "db", FS: vfs.NewMem(), Manual: true, PreSplit: 1})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, store.Close()) })
		table, err := store.Table(DefaultTable)
		require.NoError(t, err)
		return store, table
	}
	_, table := open(f)
	var batch Batch
	set := labelset.FromLabels(labels.FromStrings("__name__", "m", "a", "b"))
	batch.Add(sample.Samples, set, sample.Sample{Time: 1, Value: 2}, sample.OfInt(2, 3))
	w := writeScratch{batch: &batch, places: []place{{salt: set.Salt()}}, sets: set, setEnds: []int32{int32(len(set))}}
	p := parcel{entries: []awayEntry{{Entry: memstore.Entry{ID: tsdb.UnknownID, To: 2}}}}
	prefix := len(table.store.appendCallPrefix(nil)) // which differs from store to store
	f.Add(field.AppendSized(table.appendCall(nil, writeProcedure, nil), p.appendTo(nil, &w, true))[prefix:])
	f.Add(table.appendCall(nil, "delete", rowkey.Divide(2))[prefix:])

	admit := func(ctx context.Context, _, _ string) (context.Context, func(error) error, error) {
		return ctx, func(err error) error { return err }, nil
	}
	f.Fuzz(func(t *testing.T, request []byte) {
		store, _ := open(t)
		var reply bytes.Buffer
		require.NoError(t, store.Answer(t.Context(), append(store.appendCallPrefix(nil), request...), admit, &reply))
		require.Contains(t, []byte{answerFrame, successFrame, failureFrame}, reply.Bytes()[0])
		require.NoError(t, store.Flush(t.Context()))
	})
}
