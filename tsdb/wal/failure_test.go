package wal

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"
)

// A history drives a log at random and knows what a recovery must find.
type history struct {
	t         *testing.T
	rng       *rand.Rand
	records   []string // by position, from 1
	durable   Position
	truncated Position
}

var historyOptions = Options{SegmentBytes: 12 << 10, RetryInterval: -1}

// check recovers from fs and compares. It returns nil if an injected error stops that.
func (h *history) check(fs vfs.FS) *Local {
	l, replayed, err := open(fs, 0, historyOptions)
	if err != nil {
		require.ErrorIs(h.t, err, errorfs.ErrInjected)
		return nil
	}
	require.GreaterOrEqual(h.t, l.Last(), h.durable, "acknowledged records are lost")
	next := l.Last() + 1 - Position(len(replayed))
	require.LessOrEqual(h.t, next, min(h.truncated, l.Last())+1, "needed records are lost")
	for i, e := range replayed {
		require.True(h.t, e == entry{next + Position(i), h.records[e.position-1]}, "record %d differs", e.position)
	}
	return l
}

// restart opens the log, until that works, and adopts what it holds.
func (h *history) restart(fs vfs.FS) *Local {
	for {
		if l := h.check(fs); l != nil {
			h.records, h.durable = h.records[:l.Last()], l.Last()
			return l
		}
	}
}

func (h *history) run(fs vfs.FS, steps int) {
	l := h.restart(fs)
	for range steps {
		switch h.rng.IntN(10) {
		case 0:
			h.truncated = max(h.truncated, h.durable-min(h.durable, Position(h.rng.IntN(4))))
			h.tolerate(l.Truncate(h.truncated))
		case 1:
			if h.rng.IntN(2) == 0 && h.tolerate(l.Close()) {
				h.durable = l.Last()
			}
			l = h.restart(fs)
		default:
			for range 1 + h.rng.IntN(3) {
				record := fmt.Sprint(h.rng.Uint64(), strings.Repeat("x", h.rng.IntN(4000)))
				if p, err := l.Append([]byte(record)); h.tolerate(err) {
					h.records = append(h.records, record)
					require.EqualValues(h.t, len(h.records), p)
				}
			}
			if h.tolerate(l.Sync(l.Last())) {
				h.durable = l.Last()
			}
		}
	}
}

func (h *history) tolerate(err error) (ok bool) {
	if err != nil {
		require.ErrorIs(h.t, err, errorfs.ErrInjected)
	}
	return err == nil
}

// checkCrash cuts the power to a copy of fs, and checks that the log recovers and can go on.
func (h *history) checkCrash(fs *vfs.MemFS, rng *rand.Rand) {
	crashed := fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: []int{0, 30, 70, 100}[rng.IntN(4)], RNG: rng})
	after := &history{h.t, rng, slices.Clone(h.records), h.durable, h.truncated}
	after.run(crashed, 2)
	require.NotNil(h.t, after.check(crashed.CrashClone(vfs.CrashCloneCfg{})))
}

// runWithFaults fails the operations that fails picks, and tries a crash before those that crashes picks.
func runWithFaults(t *testing.T, seed uint64, fails, crashes func(op int) bool) (ops int) {
	t.Helper()
	fs, crashRNG := vfs.NewCrashableMem(), rand.New(rand.NewPCG(seed, 2))
	h := &history{t: t, rng: rand.New(rand.NewPCG(seed, 1))}
	h.run(errorfs.Wrap(fs, errorfs.InjectorFunc(func(errorfs.Op) error {
		if ops++; crashes(ops) {
			h.checkCrash(fs, crashRNG)
		}
		if fails(ops) {
			return errorfs.ErrInjected
		}
		return nil
	})), 25)
	h.checkCrash(fs, crashRNG)
	return ops
}

func TestCrashAtEveryOperation(t *testing.T) {
	for seed := range uint64(16) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			faults := rand.New(rand.NewPCG(seed, 3))
			runWithFaults(t, seed, func(int) bool { return seed%2 == 1 && faults.IntN(15) == 0 }, func(int) bool { return true })
		})
	}
}

func TestErrorAtEveryOperation(t *testing.T) {
	for seed, burst := range []int{1, 2, 5} {
		for from, ops := 1, 1; from <= ops; from++ {
			t.Run(fmt.Sprintf("%d from %d", burst, from), func(t *testing.T) {
				ops = runWithFaults(t, uint64(seed),
					func(op int) bool { return from <= op && op < from+burst },
					func(op int) bool { return op == from+burst+from%8 })
			})
		}
	}
}

// diskFull fails all that needs space while full is set.
func diskFull(fs vfs.FS, full *atomic.Bool) vfs.FS {
	return errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && (op.Kind == errorfs.OpCreate || op.Kind == errorfs.OpFileWriteAt) {
			return syscall.ENOSPC
		}
		return nil
	}))
}

func TestDiskFullThenFreed(t *testing.T) {
	var full atomic.Bool
	mem, _, entries := threeSegments(t)
	now := time.Unix(1000, 0)
	full.Store(true)
	l, replayed := mustOpen(t, diskFull(mem, &full), 0, Options{Now: func() time.Time { return now }})
	require.Equal(t, entries, replayed)

	failed := mustAppend(t, l, "failed")
	for range 5 {
		require.ErrorIs(t, l.Sync(7), syscall.ENOSPC)
	}
	require.EqualValues(t, 2, l.Stats().Failures, "only the first retry is immediate")
	require.ErrorIs(t, l.Stats().Failing, syscall.ENOSPC)
	_, err := l.Append(nil)
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.NoError(t, l.Sync(6))

	require.NoError(t, l.Truncate(4))
	require.EqualValues(t, 2*smallFrame, bytesOnDisk(t, mem))

	full.Store(false)
	require.Error(t, l.Sync(7))
	now = now.Add(100 * time.Millisecond)
	require.NoError(t, l.Sync(7))
	require.NoError(t, l.Stats().Failing)
	want := slices.Concat(entries[4:], failed, commit(t, l, "later"))
	_, replayed = mustOpen(t, mem, 0, Options{})
	require.Equal(t, want, replayed)
}

func TestWaitersShareACommitAndItsFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem, outcomes, results := vfs.NewCrashableMem(), make(chan error), make(chan error)
		var synced []string
		l, _ := mustOpen(t, errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind != errorfs.OpFileSyncData {
				return nil
			}
			synced = append(synced, op.Path)
			return <-outcomes
		})), 0, Options{})
		var want []entry
		start := func(record string) {
			want = append(want, mustAppend(t, l, record)...)
			go func(p Position) { results <- l.Sync(p) }(l.Last())
			synctest.Wait()
		}
		start("alone")
		start("grouped 1")
		start("grouped 2")
		outcomes <- nil
		require.NoError(t, <-results)
		synctest.Wait()
		start("behind the group")
		outcomes <- syscall.EIO
		for range 3 {
			require.ErrorIs(t, <-results, syscall.EIO)
		}

		go func() { results <- l.Sync(2) }()
		outcomes <- nil
		require.NoError(t, <-results)
		require.Equal(t, []string{segmentPath(0), segmentPath(0), segmentPath(1)}, synced)
		_, replayed := mustOpen(t, mem.CrashClone(vfs.CrashCloneCfg{}), 0, Options{})
		require.Equal(t, want, replayed)
	})
}
