package wal

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// BenchmarkRequests has each client append a record for each of four regions, and wait for the disk.
func BenchmarkRequests(b *testing.B) {
	record := make([]byte, 3000)
	for _, clients := range []int{1, 8, 50} {
		b.Run(fmt.Sprint(clients, " clients"), func(b *testing.B) {
			b.Chdir(b.TempDir())
			l, _ := mustOpen(b, vfs.Default, 0, Options{})
			b.SetBytes(4 * int64(len(record)))
			b.ReportAllocs()
			b.ResetTimer()
			var (
				group    sync.WaitGroup
				requests atomic.Int64
			)
			for range clients {
				group.Go(func() {
					var err error
					for err == nil && requests.Add(1) <= int64(b.N) {
						var p Position
						for range 4 {
							p, err = l.Append(record)
						}
						err = errors.Join(err, l.Sync(p))
					}
					assert.NoError(b, err)
				})
			}
			group.Wait()
			b.ReportMetric(float64(b.N)/float64(l.Stats().Syncs), "requests/sync")
			require.NoError(b, l.Close())
		})
	}
}

func BenchmarkReplay(b *testing.B) {
	b.Chdir(b.TempDir())
	l, _ := mustOpen(b, vfs.Default, 0, Options{})
	record := string(make([]byte, 3000))
	for range 200 {
		for range 100 {
			mustAppend(b, l, record)
		}
		commit(b, l)
	}
	require.NoError(b, l.Close())
	b.SetBytes(l.Stats().Size)
	for b.Loop() {
		_, err := Open(vfs.Default, testDir, 0, func(Position, []byte) error { return nil }, Options{})
		require.NoError(b, err)
	}
}
