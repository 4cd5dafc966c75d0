package wal

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/bucket/buckettest"
)

func TestASealerDoesNotWaitToHearThatItLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		winner := buckettest.New()
		loser := winner.Client()
		var puts atomic.Int32
		loser.Inject(func(op buckettest.Op) (fault buckettest.Fault) {
			if op.Kind == buckettest.Put && puts.Add(1) == 2 { // the seal, after the notice
				require.NoError(t, Seal(t.Context(), winner, "dead"))
				fault.Delay = time.Minute
			}
			return fault
		})
		began := time.Now()
		require.NoError(t, Seal(t.Context(), loser, "dead"))
		require.Less(t, time.Since(began), time.Second)
	})
}

func TestASlowBucketCanStillBeSealed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := buckettest.New()
		b.Inject(func(buckettest.Op) buckettest.Fault { return buckettest.Fault{Delay: 3 * time.Second} })
		require.NoError(t, Seal(t.Context(), b, "dead"))
		objects, err := listLog(t.Context(), b, "dead")
		require.NoError(t, err)
		require.Len(t, objects, 1)
	})
}
