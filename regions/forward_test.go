package regions_test

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/bucket/buckettest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/wal"
)

// routeTo is the peers of a server that believes another to have every region.
type routeTo struct{ *member }

func (routeTo) Serving() error { return nil }

func (routeTo) Locations(uint64) ([]regions.Location, <-chan struct{}) {
	return []regions.Location{{Span: rowkey.AllSalts(), Address: "elsewhere"}}, nil
}

func (r routeTo) Send(ctx context.Context, _ string, request []byte) (io.Reader, error) {
	reply := new(bytes.Buffer)
	return reply, r.Answer(ctx, request, nil, reply)
}

func TestIDThatIsNotDurableIsNeverForwarded(t *testing.T) {
	f := newFleet(t, regions.Options{PreSplit: 1})
	old, heir := f.join().takeAll(), f.join()
	old.SetPeers(routeTo{heir})
	old.write(contents{"first": {at(1, 1)}})
	uploads := 0
	old.link.Inject(func(op buckettest.Op) buckettest.Fault {
		if strings.HasPrefix(op.Name, "records/region") { // the first of the hand-over's two flushes
			requireRefuses(old, contents{"late": {at(2, 2)}})
		}
		if !strings.HasPrefix(op.Name, wal.Folder) {
			return buckettest.Fault{}
		}
		if uploads++; uploads == 2 { // the second, for which the region has left the layout
			heir.takeAll().write(contents{"other": {at(3, 3)}})
			old.write(contents{"late": {at(4, 4)}})
		}
		return buckettest.Fault{Fail: true}
	})
	require.Error(t, old.CloseRegion(t.Context(), old.regionIDs()[0]))
	requireSame(t, contents{"first": {at(1, 1)}, "other": {at(3, 3)}, "late": {at(4, 4)}}, heir.read(everything))
}

func TestServerOfAnotherClusterTakesNoWrite(t *testing.T) {
	stranger := newFleet(t, regions.Options{}).join().takeAll()
	m := newFleet(t, regions.Options{}).join()
	ctx, cancel := context.WithCancel(t.Context())
	m.SetPeers(sendOnce{routeTo{stranger}, cancel})
	_, err := m.table().Write(ctx, spread(1).batch(sample.Samples))
	require.Error(t, err)
	require.Empty(t, stranger.read(everything))
}

// sendOnce spares a test the retries of a call.
type sendOnce struct {
	routeTo
	giveUp func()
}

func (s sendOnce) Send(ctx context.Context, address string, request []byte) (io.Reader, error) {
	defer s.giveUp()
	return s.routeTo.Send(ctx, address, request)
}
