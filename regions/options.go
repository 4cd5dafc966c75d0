package regions

import (
	"cmp"
	"log/slog"
	"runtime"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/bucket"
)

// The defaults of Options.
const (
	DefaultFlushAge            = 30 * time.Minute
	DefaultMajorInterval       = time.Hour
	DefaultCompactionThreshold = 6
	DefaultBlockingRuns        = 48
	DefaultSplitSize           = 32 << 30
	DefaultSplitRate           = 1_000_000
	DefaultCompactionRate      = 16 << 20
	DefaultCacheSize           = 10 << 30

	defaultMemory         = 1 << 30
	defaultBlockCacheSize = 64 << 20
)

// Options configure a Store. Zero values stand for the defaults.
type Options struct {
	Dir        string
	FS         vfs.FS
	Logger     *slog.Logger
	Now        func() time.Time
	Registerer prometheus.Registerer

	// Bucket, if set, is where the data is. Dir then holds only a cache, of CacheSize
	// bytes or half the free space, whichever is less.
	Bucket    bucket.Bucket
	CacheSize int64
	// Member makes the store one of several on its Bucket. It opens without regions.
	Member bool
	// UploadInterval is that of wal.Options.
	UploadInterval time.Duration

	// Memory is the budget for indexes, series caches and MemStores.
	Memory int64
	// BlockCacheSize is the budget for all that is cached from runs.
	BlockCacheSize int64

	// Retention is that of the tables that set none.
	Retention time.Duration
	// RetentionSize limits the bytes on disk, by removing the oldest days.
	RetentionSize int64
	// PreSplit is the region count of the default table in a new store.
	PreSplit int

	// FlushAge is how long a write may stay in a MemStore.
	FlushAge time.Duration
	// CompactionThreshold is how many runs a minor compaction merges.
	CompactionThreshold int
	// BlockingRuns is the number of runs in one day at which writers are pushed back.
	BlockingRuns int
	// MajorInterval is how often closed days are checked for major compaction.
	MajorInterval time.Duration
	// CompactionRate limits the bytes that compactions write in a second.
	CompactionRate int64
	// A region splits when its runs take SplitSize bytes, or when it has taken
	// SplitRate samples a second for five minutes.
	SplitSize, SplitRate int64

	// Manual starts no background work, and writes never wait for any: the caller
	// calls Maintain.
	Manual bool
}

func (o Options) complete() (Options, error) {
	o.FS = cmp.Or(o.FS, vfs.Default)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.Now == nil {
		o.Now = time.Now
	}
	o.Memory = cmp.Or(o.Memory, defaultMemory)
	o.BlockCacheSize = cmp.Or(o.BlockCacheSize, defaultBlockCacheSize)
	o.FlushAge = cmp.Or(o.FlushAge, DefaultFlushAge)
	o.CompactionThreshold = cmp.Or(o.CompactionThreshold, DefaultCompactionThreshold)
	o.BlockingRuns = cmp.Or(o.BlockingRuns, max(DefaultBlockingRuns, 4*o.CompactionThreshold))
	o.MajorInterval = cmp.Or(o.MajorInterval, DefaultMajorInterval)
	o.CompactionRate = cmp.Or(o.CompactionRate, DefaultCompactionRate)
	o.SplitSize = cmp.Or(o.SplitSize, DefaultSplitSize)
	o.SplitRate = cmp.Or(o.SplitRate, DefaultSplitRate)
	o.CacheSize = cmp.Or(o.CacheSize, DefaultCacheSize)

	switch {
	case o.Member && o.Bucket == nil:
		return o, errorOf(ErrInvalid, "a member of a cluster needs a bucket")
	case min(o.Memory, o.BlockCacheSize, o.CacheSize, o.RetentionSize, o.CompactionRate, o.SplitSize, o.SplitRate) < 0,
		min(o.FlushAge, o.MajorInterval) < 0:
		return o, errorOf(ErrInvalid, "sizes, rates and durations cannot be negative")
	case o.CompactionThreshold < 2:
		return o, errorOf(ErrInvalid, "the compaction threshold is %d, under the minimum of 2", o.CompactionThreshold)
	case o.BlockingRuns <= o.CompactionThreshold:
		return o, errorOf(ErrInvalid, "the blocking run count %d must be above the compaction threshold %d", o.BlockingRuns, o.CompactionThreshold)
	}
	return o, checkRetention("retention", model.Duration(o.Retention))
}

// Cores returns how many goroutines can compute at once. A server gives the
// scheduler more threads than that, so work is sized by this and not by GOMAXPROCS.
func Cores() int { return min(runtime.GOMAXPROCS(0), runtime.NumCPU()) }
