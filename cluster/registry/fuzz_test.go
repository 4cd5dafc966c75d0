package registry

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/halitedb/halite/cluster/master"
	"github.com/halitedb/halite/rowkey"
)

// Whatever is stored under a key is refused with the key's name, or can be found and deleted again.
func FuzzView(f *testing.F) {
	r := &Registry{prefix: "/"}
	event := func(kind mvccpb.Event_EventType, key string, value []byte) []*clientv3.Event {
		return []*clientv3.Event{{Type: kind, Kv: &mvccpb.KeyValue{Key: []byte(key), Value: value, ModRevision: 1}}}
	}
	lower, upper := master.Range{Table: 1, Span: rowkey.Divide(2)[0]}, master.Range{Table: 1, Span: rowkey.Divide(2)[1]}
	server := put(r.serverKey("a"), master.Server{ID: "a", Address: "host:1", Mode: master.Active})
	assignment := put(r.rangeKey(upper), master.Assignment{Range: upper, Owner: "a", State: master.Open})
	for _, key := range []string{r.serverKey("a"), r.serverKey("b"), r.rangeKey(lower), r.rangeKey(upper), "/ranges/1/8000", "/plan"} {
		for _, value := range []string{string(server.ValueBytes()), string(assignment.ValueBytes()), "null", ""} {
			f.Add(key, []byte(value))
		}
	}
	f.Add(r.rangeKey(upper), put("", master.Assignment{Range: master.Range{Table: 1, Span: rowkey.Span{First: 0x8000, Last: 1}}}).ValueBytes())

	f.Fuzz(func(t *testing.T, key string, value []byte) {
		v, err := r.after(new(View), event(mvccpb.PUT, key, value), 1)
		if err != nil {
			require.ErrorContains(t, err, key)
			return
		}
		for _, s := range v.Servers {
			_, found := v.Server(s.ID)
			require.True(t, found)
		}
		for _, a := range v.Assignments {
			require.Equal(t, []master.Assignment{a}, v.Overlapping(a.Range))
		}
		v, err = r.after(v, event(mvccpb.DELETE, key, nil), 2)
		require.NoError(t, err)
		require.Empty(t, v.Servers)
		require.Empty(t, v.Assignments)
	})
}
