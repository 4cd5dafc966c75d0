package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/servertest"
)

func TestClusterFlagsThatCannotWork(t *testing.T) {
	refused := func(mention string, f clusterFlags) {
		t.Helper()
		err := f.apply(new(server.Options))
		require.ErrorContains(t, err, mention)
		require.NotContains(t, err.Error(), "secret")
	}
	const bucket, plain, secure = "s3://metrics", "http://127.0.0.1:1", "https://127.0.0.1:1"
	refused("--etcd needs --bucket", clusterFlags{Etcd: plain})
	refused("--cache-size needs --bucket", clusterFlags{CacheSize: 1})
	refused("need --etcd", clusterFlags{Bucket: bucket, Advertise: "127.0.0.1:1"})
	refused("whole number of seconds", clusterFlags{Bucket: bucket, Etcd: plain, Lease: 2500e6})
	for _, etcd := range []string{"127.0.0.1:1", "http://127.0.0.1", plain + ",", plain + "," + secure, secure + "," + plain, "http://me:secret@127.0.0.1:1", plain + "/v3"} {
		refused("HOST:PORT", clusterFlags{Bucket: bucket, Etcd: etcd})
	}
	refused("need https://", clusterFlags{Bucket: bucket, Etcd: plain, EtcdCAFile: "ca.pem"})
	refused("go together", clusterFlags{Bucket: bucket, Etcd: secure, EtcdKeyFile: "key.pem"})
	refused("go together", clusterFlags{Bucket: bucket, Etcd: secure, EtcdUser: "me"})
	refused("absent.pem", clusterFlags{Bucket: bucket, Etcd: secure, EtcdCAFile: "absent.pem"})
	refused("is empty", clusterFlags{Bucket: bucket, Etcd: secure, EtcdUser: "me", EtcdPasswordFile: servertest.WriteFile(t, "\n")})
}

func TestEtcdOptions(t *testing.T) {
	f := clusterFlags{Etcd: "https://127.0.0.1:1/, https://[::1]:2", EtcdUser: "me", EtcdPasswordFile: servertest.WriteFile(t, "\ufeff pass word\r\n")}
	opts, err := f.etcdOptions()
	require.NoError(t, err)
	require.Equal(t, []string{"https://127.0.0.1:1", "https://[::1]:2"}, opts.Endpoints)
	require.Equal(t, " pass word", opts.Password)
	require.False(t, opts.TLS.InsecureSkipVerify)
}

func TestRegionCommandsOnOneNode(t *testing.T) {
	s := newShell(t, server.Options{})
	s.Write("m", at(1, 1))
	s.ok("flush")
	s.ok("region", "split", "2")
	require.True(t, strings.HasPrefix(cells(s.ok("region", "list")), "REGION|SALTS|SERIES|WRITES/S|READS/S|RUNS|"))
	require.Contains(t, cells(s.ok("region", "activity")), "|default|2|0000-3fff|split|into 6 and 7\n")

	s.fails(exitFailure, "not in a cluster", "drain")
	s.fails(exitFailure, "is empty", "drain", "")
	s.fails(exitFailure, "not in a cluster", "region", "move", "3", "127.0.0.1:1")
	s.fails(exitFailure, "not in a cluster", "region", "release", "3")
}
