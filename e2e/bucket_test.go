//go:build e2e

package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	mathrand "math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/bucket"
	"github.com/halitedb/halite/bucket/s3"
)

const serviceScript = "../cluster/local/service.sh"

// freePorts returns the first of n in a row, below those that the system gives out by itself.
func freePorts(n int) int {
	for {
		first, free := 20_000+mathrand.IntN(10_000), 0
		for ; free < n; free++ {
			l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", first+free))
			if err != nil || l.Close() != nil {
				break
			}
		}
		if free == n {
			return first
		}
	}
}

// startS3 starts SeaweedFS with the bucket "halite", and returns its URL.
func startS3(t *testing.T) string {
	t.Setenv("AWS_ACCESS_KEY_ID", "halite")
	t.Setenv("AWS_SECRET_ACCESS_KEY", rand.Text())
	t.Setenv("AWS_SESSION_TOKEN", "")
	d, port := newDaemon(t), strconv.Itoa(freePorts(8))
	d.argv = []string{serviceScript, "s3", d.dir, port}
	d.cmd = command(t.Context(), d.argv[0], d.argv[1:]...)
	d.cmd.Stdout, d.cmd.Stderr = d.log, d.log
	require.NoError(t, d.cmd.Start())
	output, err := command(t.Context(), serviceScript, "bucket", port, "halite").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return "http://127.0.0.1:" + port
}

// TestOnS3 has one S3 server for all its cases, since that is slow to start.
func TestOnS3(t *testing.T) {
	endpoint := startS3(t)
	on := func(args ...string) []string { return append(args, "--s3-endpoint", endpoint) }

	t.Run("the client keeps the promises of a bucket", func(t *testing.T) {
		ctx := t.Context()
		b, err := s3.Open("s3://halite/client", endpoint)
		require.NoError(t, err)
		require.NoError(t, bucket.Probe(ctx, b))
		_, _, err = b.Get(ctx, "a/large")
		require.ErrorIs(t, err, fs.ErrNotExist)

		large := bytes.Repeat([]byte("0123456789"), 2<<20)
		require.NoError(t, b.Put(ctx, "a/large", bytes.NewReader(large)))
		body, err := b.Open(ctx, "a/large")
		require.NoError(t, err)
		defer body.Close()
		got, err := io.ReadAll(body)
		require.NoError(t, err)
		require.True(t, bytes.Equal(large, got))
		for offset, want := range map[int]string{3: "3456", len(large) - 2: "89", len(large) + 1: ""} {
			got, err = b.GetRange(ctx, "a/large", int64(offset), 4)
			require.NoError(t, err)
			require.Equal(t, want, string(got))
		}

		version, err := b.PutIf(ctx, "ab", []byte("x"), bucket.Absent)
		require.NoError(t, err)
		require.NoError(t, b.Delete(ctx, "a/large", "never"))
		listed, err := b.List(ctx, "a")
		require.NoError(t, err)
		require.Len(t, listed, 1)
		require.Equal(t, bucket.Object{Name: "ab", Size: 1, Version: version, Modified: listed[0].Modified}, listed[0])
	})

	t.Run("a lone node is rebuilt from its bucket, and fences the one before", func(t *testing.T) {
		flags := on("--bucket", "s3://halite/lone")
		first := startHalite(t, flags...)
		first.Write("m", at(1, 1))
		first.halite("flush")
		first.Write("m", at(2, 2))
		first.stop(syscall.SIGKILL)
		require.NoError(t, os.RemoveAll(first.dir))
		require.Contains(t, success(t, on("check", "s3://halite/lone")...), "1 WAL record")
		first.start()
		first.Write("m", at(3, 3))

		second := startHalite(t, flags...)
		require.Error(t, first.cmd.Wait())
		require.Contains(t, first.logged(), "fenced")
		second.restart(syscall.SIGTERM)
		second.Query("m[1m]", 3).Is(200, `[[1,"1"],[2,"2"],[3,"3"]]`)
	})

	t.Run("a node's backup moves into a bucket and out again", func(t *testing.T) {
		node := startHalite(t)
		node.Write("m", at(1, 1))
		require.Contains(t, node.halite(on("backup", "s3://halite/backup")...), "Backed up 1 table")
		require.Contains(t, success(t, on("check", "s3://halite/backup")...), "No damage")
		success(t, on("restore", "s3://halite/backup", "--bucket", "s3://halite/grown")...)

		grown := startHalite(t, on("--bucket", "s3://halite/grown")...)
		grown.Write("m", at(2, 2))
		require.Contains(t, grown.halite(on("backup", "s3://halite/backup")...), "in 1 run had to be copied")
		require.Contains(t, failure(t, on("backup", "s3://halite/grown", "--url", grown.URL)...), "refused")
		dir := filepath.Join(t.TempDir(), "data")
		success(t, on("restore", "s3://halite/backup", "--data-dir", dir)...)
		node.stop(syscall.SIGTERM)
		require.NoError(t, os.RemoveAll(node.dir))
		require.NoError(t, os.Rename(dir, node.dir))
		node.start()
		node.Query("m[1m]", 2).Is(200, `[[1,"1"],[2,"2"]]`)
	})
}
