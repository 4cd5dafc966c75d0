package regions_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/backup"
	"github.com/halitedb/halite/bucket/buckettest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

var histories = flag.Uint64("histories", 24, "random histories that TestHistories runs")

// TestHistories runs random operations on a store and on a plain map, and finds no
// difference. Any operation may meet a power cut or an I/O error, at any of its
// file operations. A subtest's name is its seed.
func TestHistories(t *testing.T) { runHistories(t, *histories, false) }

// TestHistoriesOnABucket is TestHistories for a lone node whose bucket fails too.
func TestHistoriesOnABucket(t *testing.T) { runHistories(t, *histories/4, true) }

func runHistories(t *testing.T, count uint64, onBucket bool) {
	for seed := range count {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := newHistory(t, seed, onBucket)
			for range 120 {
				h.step()
			}
			h.plain.check(t, h.table(), everything, sample.AllTime(), h.now.Load())
		})
	}
}

// storage is all that outlives a store.
type storage struct {
	mem    *vfs.MemFS
	bucket *buckettest.Bucket // if the data is there
}

func (s storage) crashed(cfg vfs.CrashCloneCfg) *storage {
	if s.mem = s.mem.CrashClone(cfg); s.bucket != nil {
		s.bucket = s.bucket.Clone()
	}
	return &s
}

// A faultyDisk loses power, or fails, after a number of operations on files or the bucket.
type faultyDisk struct {
	storage

	mu       sync.Mutex
	plan     fault
	count    int      // operations since arm
	struck   bool     // the plan has come true
	survivor *storage // what a power cut left
}

type fault struct {
	at       int // counted from 1; 0 for never
	failures int // operations that fail from then on; 0 for a power cut
	err      error
	crash    vfs.CrashCloneCfg
}

func (d *faultyDisk) fs() vfs.FS { return errorfs.Wrap(d.mem, errorfs.InjectorFunc(d.inject)) }

func (d *faultyDisk) configure(opts *regions.Options) {
	if opts.FS = d.fs(); d.bucket == nil {
		return
	}
	client := d.bucket.Client()
	client.Inject(func(buckettest.Op) buckettest.Fault {
		err := d.inject(errorfs.Op{})
		return buckettest.Fault{Fail: errors.Is(err, syscall.EIO), LoseReply: errors.Is(err, syscall.ENOSPC)}
	})
	opts.Bucket, opts.UploadInterval, opts.CacheSize = client, -1, 64<<10
}

func (d *faultyDisk) inject(errorfs.Op) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.count++
	switch since := d.count - d.plan.at; {
	case d.plan.at == 0 || since < 0:
	case since < d.plan.failures:
		d.struck = true
		return d.plan.err
	case since == 0:
		d.struck, d.survivor = true, d.crashed(d.plan.crash)
	}
	return nil
}

// during runs op under a fault, and returns what a power cut left, if one came.
func (d *faultyDisk) during(plan fault, op func()) (struck bool, survivor *storage) {
	d.mu.Lock()
	d.plan, d.count, d.struck, d.survivor = plan, 0, false, nil
	d.mu.Unlock()
	op()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.plan = fault{}
	return d.struck, d.survivor
}

type history struct {
	*testStore
	t      *testing.T
	rng    *rand.Rand
	disk   *faultyDisk
	plain  *plainStore
	times  []int64 // that have been written to
	faulty bool
}

func newHistory(t *testing.T, seed uint64, onBucket bool) *history {
	h := &history{t: t, rng: rand.New(rand.NewPCG(seed, 0)), disk: &faultyDisk{storage: storage{mem: vfs.NewCrashableMem()}}, plain: newPlainStore(), faulty: seed%4 > 0}
	if onBucket {
		h.disk.bucket = buckettest.New()
	}
	opts := regions.Options{PreSplit: 1 << h.rng.IntN(3), CompactionThreshold: 2 + h.rng.IntN(3), BlockingRuns: 1000}
	h.disk.configure(&opts)
	h.testStore = openManual(t, opts)
	return h
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func (h *history) step() {
	ctx := h.t.Context()
	switch n := h.rng.IntN(100); {
	case n < 35:
		h.randomWrite()
	case n < 55:
		h.plain.check(h.t, h.table(), h.randomSelector(), h.randomRange(), h.now.Load())
	case n < 67:
		h.apply("flush", nil, func() error { return h.Flush(ctx) })
	case n < 71:
		h.apply("compact", nil, func() error { return h.Compact(ctx) })
	case n < 81:
		h.now.Add(h.rng.Int64N(pick(h.rng, hour, day, 5*day)))
		require.NoError(h.t, h.ConfirmClock())
		h.apply("maintain", nil, func() error { return h.Maintain(ctx) })
	case n < 86:
		selector, within := h.randomSelector(), h.randomRange()
		h.apply(fmt.Sprint("delete ", selector, within), func(p *plainStore) { p.delete(selector, within) }, func() error {
			return h.table().Delete(ctx, [][]*labels.Matcher{matchersOf(selector)}, within)
		})
	case n < 89:
		n := h.rng.Int()
		h.apply("split", nil, func() error {
			infos := h.table().Regions()
			return h.table().Split(ctx, infos[n%len(infos)].ID)
		})
	case n < 93:
		h.randomAlter()
	case n < 95:
		h.apply("restart", nil, h.Close)
	case n < 97:
		h.backUpAndRestore()
	default:
		h.t.Log("power cut")
		h.reopen(h.disk.crashed(h.randomCrash()))
	}
}

func (h *history) randomCrash() vfs.CrashCloneCfg {
	return vfs.CrashCloneCfg{UnsyncedDataPercent: pick(h.rng, 0, 0, 50, 100), RNG: rand.New(rand.NewPCG(h.rng.Uint64(), 0))}
}

func (h *history) randomFault() fault {
	if !h.faulty || h.rng.IntN(2) == 0 {
		return fault{}
	}
	lasting := 1000
	if h.disk.bucket != nil {
		lasting = 2 // a commit waits for the bucket to come back
	}
	return fault{
		at:       1 + h.rng.IntN(pick(h.rng, 3, 15, 60, 250)),
		failures: pick(h.rng, 0, 0, 1, 3, lasting),
		err:      pick[error](h.rng, syscall.EIO, syscall.ENOSPC),
		crash:    h.randomCrash(),
	}
}

// apply does an operation under a random fault. If that interrupts it, the store
// must hold the state before it or after it, and then take a change again.
func (h *history) apply(name string, change func(*plainStore), op func() error) (interrupted bool) {
	before, plan := h.plain, h.randomFault()
	if change != nil {
		h.plain = before.clone()
		change(h.plain)
	}
	var err error
	struck, survivor := h.disk.during(plan, func() { err = op() })
	h.t.Logf("%.200s: fault at %d for %d, struck %v, error %v", name, plan.at, plan.failures, struck, err)
	if !struck {
		require.NoError(h.t, err)
	}
	interrupted = survivor != nil || err != nil
	switch {
	case survivor != nil:
		h.reopen(survivor)
	case struck && h.rng.IntN(3) == 0:
		h.reopen(h.disk.crashed(h.randomCrash()))
	case name == "restart":
		h.reopen(&h.disk.storage)
	}
	if !interrupted {
		return false
	}
	checkBetween(h.t, before, h.plain, h.read(everything), h.now.Load())
	if change != nil {
		// A log that has failed refuses one more write, and resumes with it.
		if op() != nil {
			require.NoError(h.t, op())
		}
	} else if h.Status().ReadOnly != "" {
		// Truncating a log in a bucket uploads too. After a failure there, background work resumes it.
		require.NoError(h.t, h.Maintain(h.t.Context()))
	}
	return true
}

// backUpAndRestore goes on with a store that comes from a backup alone. Both
// steps resume after a fault.
func (h *history) backUpAndRestore() {
	ctx := h.t.Context()
	archive := func() backup.Dir { return backup.Dir{FS: h.disk.fs(), Path: "backup"} }
	take := func() error {
		snapshot, err := h.Snapshot(ctx)
		if err == nil {
			defer snapshot.Close()
			_, err = backup.Take(ctx, snapshot, archive(), backup.Options{})
		}
		return err
	}
	if h.apply("backup", nil, take) {
		require.NoError(h.t, take())
	}
	_ = h.Close()
	if h.disk.bucket != nil {
		restored := storage{h.disk.mem, buckettest.New()}
		_, err := backup.Restore(ctx, archive(), backup.InBucket(restored.bucket), backup.Options{})
		require.NoError(h.t, err)
		h.reopen(&restored)
		return
	}
	require.NoError(h.t, h.disk.mem.RemoveAll("db"))
	require.NoError(h.t, record.SyncDir(h.disk.mem, ""))

	for attempt, done := 0, false; !done; attempt++ {
		var err error
		struck, survivor := h.disk.during(h.randomFault(), func() {
			_, err = backup.Restore(ctx, archive(), backup.Dir{FS: h.disk.fs(), Path: "db"}, backup.Options{})
		})
		h.t.Logf("restore: struck %v, error %v", struck, err)
		if !struck && attempt > 0 && errors.Is(err, backup.ErrRefused) {
			h.reopen(&h.disk.storage) // the fault came after the last step
			return
		}
		if !struck {
			require.NoError(h.t, err)
		}
		if done = err == nil && survivor == nil; survivor != nil {
			h.disk = &faultyDisk{storage: *survivor}
		}
	}
	h.reopen(h.disk.crashed(vfs.CrashCloneCfg{}))
}

// reopen abandons the store and recovers one from a disk, through any number of faults.
func (h *history) reopen(from *storage) {
	_ = h.Close()
	check := regions.CheckOptions{FS: from.mem, Dir: h.opts.Dir, Now: h.opts.Now}
	if from.bucket != nil {
		check.Bucket = from.bucket
	}
	report, err := regions.Check(h.t.Context(), check)
	require.NoError(h.t, err)
	require.Empty(h.t, report.Findings)
	for {
		h.disk = &faultyDisk{storage: *from}
		h.disk.configure(&h.opts)
		var err error
		struck, survivor := h.disk.during(h.randomFault(), func() { h.Store, err = regions.Open(h.opts) })
		if !struck {
			require.NoError(h.t, err)
			return
		}
		if err == nil {
			_ = h.Close()
		}
		if survivor != nil {
			from = survivor
		}
	}
}

func (h *history) randomSelector() string {
	return pick(h.rng, everything, `a`, `{__name__=~"a|b",env="dev"}`, `{env="dev"}`, `b{n!="1"}`, `{n=~"[0-2]"}`, fmt.Sprintf(`{n="%d"}`, h.rng.IntN(8)))
}

func (h *history) randomTime() int64 {
	now := h.now.Load()
	switch n := h.rng.IntN(100); {
	case n < 35 && len(h.times) > 0:
		return pick(h.rng, h.times...)
	case n < 65:
		return now - h.rng.Int64N(hour)
	case n < 85:
		return now - h.rng.Int64N(3*day)
	case n < 95:
		return now - h.rng.Int64N(80*day)
	}
	return pick(h.rng, math.MinInt64, -1, 0, now+hour, now+hour+1, now/day*day, now/day*day-1, math.MaxInt64)
}

func (h *history) randomRange() sample.Range {
	if a, b := h.randomTime(), h.randomTime(); h.rng.IntN(4) > 0 {
		return sample.Range{Min: min(a, b), Max: max(a, b)}
	}
	return sample.AllTime()
}

func (h *history) randomSample(t int64) sample.Sample {
	stale, small := math.Float64frombits(value.StaleNaN), float64(h.rng.IntN(4))
	s := at(t, small)
	switch h.rng.IntN(16) {
	case 0:
		s.Value = stale
	case 1:
		s.Value = pick(h.rng, math.Float64frombits(0x7ff8000000000001), math.Copysign(0, -1), math.Inf(1), math.Inf(-1))
	case 2:
		s.Value = h.rng.NormFloat64()
	case 3:
		s = sample.OfInt(t, pick[int64](h.rng, 1, 9007199254740993, math.MinInt64))
	case 4:
		s, _ = sample.OfHistogram(nil, t, 0, &histogram.Histogram{
			Count: 3, Sum: pick(h.rng, small, stale), PositiveSpans: []histogram.Span{{Length: 2}}, PositiveBuckets: []int64{1, 1},
		})
	case 5:
		s, _ = sample.OfFloatHistogram(nil, t, 5, &histogram.FloatHistogram{
			Schema: histogram.CustomBucketsSchema, Count: small, CustomValues: []float64{1},
			PositiveSpans: []histogram.Span{{Length: 1}}, PositiveBuckets: []float64{small},
		})
	case 6:
		s.Start = noon - 1
	}
	return s
}

func (h *history) randomWrite() {
	batch := contents{}
	for range 1 + h.rng.IntN(12) {
		series := fmt.Sprintf(`%s{env=%q,n="%d"}`, pick(h.rng, "a", "b"), pick(h.rng, "dev", "prod"), h.rng.IntN(8))
		taken := map[int64]bool{}
		batch[series] = nil
		for range 1 + h.rng.IntN(5) {
			// A repeated batch would make more versions of an instant that it writes twice.
			if t := h.randomTime(); !taken[t] || !h.faulty {
				taken[t], h.times = true, append(h.times[max(0, len(h.times)-30):], t)
				batch[series] = append(batch[series], h.randomSample(t))
			}
		}
	}
	var refused int
	h.apply(fmt.Sprint("write ", batch), func(p *plainStore) { refused = p.write(batch, h.now.Load()) }, func() error {
		written, err := h.tryWrite(batch)
		if err == nil {
			require.Equal(h.t, refused, written.Refused)
		}
		return err
	})
}

// randomAlter only ever shortens retention: a longer one may or may not bring data back.
func (h *history) randomAlter() {
	next := h.plain.clone()
	shorter := func(current int64) int64 {
		if proposed := pick(h.rng, 2*hour, 2*day, 25*day, 60*day); current == 0 || proposed < current {
			return proposed
		}
		return current
	}
	switch h.rng.IntN(4) {
	case 0:
		next.retention = shorter(next.retention)
	case 1:
		selector := pick(h.rng, `{env="dev"}`, `b{n="1"}`)
		next.rules[selector] = shorter(next.rules[selector])
	case 2:
		next.versions = 1 + h.rng.IntN(4)
		next.leastVersions = min(next.leastVersions, next.versions)
	}
	duration := func(millis int64) model.Duration { return model.Duration(time.Duration(millis) * time.Millisecond) }
	family := regions.Family{
		Versions: next.versions, Compression: pick(h.rng, run.NoCompression, run.Snappy, run.Zstd),
		NoBloom: h.rng.IntN(3) == 0, InMemory: h.rng.IntN(3) == 0,
	}
	h.apply(fmt.Sprint("alter ", next.retention, next.rules, family), func(p *plainStore) { *p = *next }, func() error {
		return h.AlterTable(regions.DefaultTable, func(s *regions.Schema) {
			s.Retention, s.Samples, s.Rules = duration(next.retention), family, nil
			for selector, retention := range next.rules {
				s.Rules = append(s.Rules, regions.RetentionRule{Selector: selector, Retention: duration(retention)})
			}
		})
	})
}
