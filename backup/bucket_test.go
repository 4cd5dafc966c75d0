package backup_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/backup"
	"github.com/halitedb/halite/bucket/buckettest"
	"github.com/halitedb/halite/regions"
)

func tryOpenOn(b *buckettest.Bucket) (*regions.Store, error) {
	return regions.Open(regions.Options{FS: vfs.NewMem(), Dir: "db", Bucket: b, Manual: true, UploadInterval: -1, Now: func() time.Time { return time.UnixMilli(noon) }})
}

func openOn(t *testing.T, b *buckettest.Bucket) store {
	s, err := tryOpenOn(b)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return store{Store: s, t: t}
}

func (s store) take(to backup.Archive) backup.Result {
	snapshot := must(s.Snapshot(s.t.Context()))
	defer snapshot.Close()
	return must(backup.Take(s.t.Context(), snapshot, to, backup.Options{}))
}

func TestNodeGrowsIntoABucketAndBack(t *testing.T) {
	node, kept, home := open(t, newDir()), buckettest.New(), buckettest.New()
	node.write(regions.DefaultTable, "a", 1)
	node.take(backup.InBucket(kept))
	require.True(t, backup.HoldsBackup(t.Context(), backup.InBucket(kept)))
	require.Empty(t, must(backup.Check(t.Context(), backup.InBucket(kept), nil)).Findings)
	_, err := tryOpenOn(kept)
	require.ErrorContains(t, err, "halite restore")

	must(backup.Restore(t.Context(), backup.InBucket(kept), backup.InBucket(home), backup.Options{}))
	grown := openOn(t, home)
	require.Equal(t, node.dump(), grown.dump())
	_, err = backup.Restore(t.Context(), backup.InBucket(kept), backup.InBucket(home), backup.Options{})
	require.ErrorIs(t, err, backup.ErrRefused)

	grown.write(regions.DefaultTable, "a", 2)
	require.Equal(t, 2, grown.take(backup.InBucket(kept)).Copied, "one new run for each region")
	back := newDir()
	must(backup.Restore(t.Context(), backup.InBucket(kept), back, backup.Options{}))
	require.Equal(t, grown.dump(), open(t, back).dump())
}

func TestRestoreIntoABucketResumesAfterAnyFailure(t *testing.T) {
	node, kept := open(t, newDir()), newDir()
	node.write(regions.DefaultTable, "a", 1)
	node.backUp(kept)
	for failAt := int64(1); ; failAt++ {
		home, calls := buckettest.New(), new(atomic.Int64)
		link := home.Client()
		link.Inject(func(op buckettest.Op) buckettest.Fault {
			return buckettest.Fault{Fail: calls.Add(1) == failAt && op.Kind != buckettest.Delete}
		})
		if _, err := backup.Restore(t.Context(), kept, backup.InBucket(link), backup.Options{}); err != nil {
			if len(must(home.List(t.Context(), ""))) > 0 {
				_, err = tryOpenOn(home)
				require.ErrorContains(t, err, "unfinished")
			}
			must(backup.Restore(t.Context(), kept, backup.InBucket(home), backup.Options{}))
		}
		require.Equal(t, node.dump(), openOn(t, home).dump())
		if calls.Load() < failAt {
			require.Greater(t, failAt, int64(10))
			return
		}
	}
}

func TestBucketTakesOneWriterAtATime(t *testing.T) {
	b := buckettest.New()
	lock := must(backup.InBucket(b).Lock(t.Context()))
	_, err := backup.InBucket(b).Lock(t.Context())
	require.ErrorIs(t, err, backup.ErrRefused)
	require.NoError(t, lock.Close())
	require.NoError(t, must(backup.InBucket(b).Lock(t.Context())).Close())
}
