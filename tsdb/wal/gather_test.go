package wal

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyACrowdIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		syncTime := time.Second
		l, _ := mustOpen(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileSyncData {
				time.Sleep(syncTime)
			}
			return nil
		})), 0, Options{})
		// The callers come one by one, at the same instant.
		check := func(callers int, record string, syncs uint64, waited time.Duration) {
			t.Helper()
			before, began := l.Stats().Syncs, time.Now()
			var wg sync.WaitGroup
			for range callers {
				p := mustAppend(t, l, record)[0].position
				wg.Go(func() { assert.NoError(t, l.Sync(p)) })
				synctest.Wait()
			}
			wg.Wait()
			require.Equal(t, syncs, l.Stats().Syncs-before)
			require.Equal(t, waited, time.Since(began)-time.Duration(syncs)*syncTime)
		}
		check(crowd-1, "a", 2, 0)
		check(1, "a", 1, 0)

		check(9, "a", 2, gatherTime) // the first goes alone, and does not come back
		check(8, "a", 1, 0)
		check(1, "a", 1, gatherTime)
		check(1, "a", 1, 0)

		check(9, "a", 2, gatherTime)
		check(1, strings.Repeat("a", smallFrameBytes), 1, 0)

		syncTime = quickCommit
		check(9, "a", 2, 0)
	})
}
