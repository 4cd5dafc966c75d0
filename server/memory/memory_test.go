package memory

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const mib = 1 << 20

func TestDivide(t *testing.T) {
	shares, err := Divide(4000*mib, 0)
	require.NoError(t, err)
	require.Equal(t, Shares{Total: 4000 * mib, Regions: 2200 * mib, BlockCache: 400 * mib, Queries: 800 * mib, StepCache: 128 * mib, Requests: 200 * mib}, shares)

	for total := int64(MinBudget); total < 1<<50; total += total / 7 {
		for _, blockCache := range []int64{0, 1, total / 2} {
			s, err := Divide(total, blockCache)
			require.NoError(t, err)
			require.Less(t, s.Regions+s.BlockCache+s.Queries+s.StepCache+s.Requests, total/100*98)
		}
	}
	_, err = Divide(MinBudget-1, 0)
	require.ErrorContains(t, err, "minimum of 128 MiB")
	_, err = Divide(1000*mib, 501*mib)
	require.ErrorContains(t, err, "over half")
}

func TestHeadroom(t *testing.T) {
	check := func(liveMiB, scannableMiB uint64, wantMiB float64) {
		t.Helper()
		require.InEpsilon(t, wantMiB, float64(liveMiB)*float64(gcPercent(liveMiB*mib, scannableMiB*mib, maxPaced))/100, 0.05)
	}
	check(4, 2, 48)
	check(220, 10, 48)
	check(2000, 10, 300)
	check(2000, 1500, 1500)
	require.Equal(t, 300, gcPercent(60*mib, 30*mib, 180*mib))

	require.EqualValues(t, 24*mib, pacedHeadroom(maxPaced, 48*mib, time.Minute))
	require.EqualValues(t, 20*mib, pacedHeadroom(16*mib, 40*mib, 2*cycleTime))
	require.EqualValues(t, maxPaced, pacedHeadroom(32*mib, 8*mib, 0))
	require.EqualValues(t, 2*minPaced, pacedHeadroom(minPaced, 8*mib, 0))
	require.EqualValues(t, minPaced, pacedHeadroom(0, 8*mib, 0))
}

func TestCollectorFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	shares, err := Divide(8000*mib, 0)
	require.NoError(t, err)
	shares.GovernCollector(func() int64 { return 0 }, false)
	require.Equal(t, shares.heapLimit(), debug.SetMemoryLimit(-1))

	settlesAt := func(isRight func(percent uint64) bool) {
		require.Eventually(t, func() bool {
			runtime.GC()
			percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(percent)
			return isRight(percent[0].Value.Uint64())
		}, 30*time.Second, time.Millisecond)
	}
	untouched := make([]byte, 500*mib)
	settlesAt(func(percent uint64) bool { return percent == headroomPercent })
	runtime.KeepAlive(untouched)
	settlesAt(func(percent uint64) bool { return percent > 100 })
}
