package metadata

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
)

// Limits, far above what exporters send.
const (
	MaxEntryBytes = 16 << 10 // the four texts together
	MaxTableBytes = 16 << 20 // about 80,000 usual entries
	MaxPerMetric  = 10       // a further one waits until one of these is no longer sent
)

// ErrRefused marks the error for entries that are invalid or past a limit. The
// others were stored, and a resend would not help.
var ErrRefused = errors.New("metadata refused")

// An Entry describes a metric family: for a classic histogram, Metric has no _bucket.
type Entry struct {
	Metric string           `json:"metric"`
	Type   model.MetricType `json:"type"` // unknown, if empty
	Help   string           `json:"help,omitempty"`
	Unit   string           `json:"unit,omitempty"`
}

func (e Entry) textBytes() int { return len(e.Metric) + len(e.Type) + len(e.Help) + len(e.Unit) }

func (e Entry) saysNothing() bool {
	return (e.Type == "" || e.Type == model.MetricTypeUnknown) && e.Help == "" && e.Unit == ""
}

// owned returns e in the form that is stored, in memory of its own.
func (e Entry) owned() (Entry, error) {
	switch {
	case e.Metric == "" || !utf8.ValidString(e.Metric):
		return e, fmt.Errorf("%w: the metric name %.100q is empty or not valid UTF-8", ErrRefused, e.Metric)
	case e.textBytes() > MaxEntryBytes:
		return e, fmt.Errorf("%w: that of %.100q is over the limit of %d bytes", ErrRefused, e.Metric, MaxEntryBytes)
	case e.Type == "":
		e.Type = model.MetricTypeUnknown
	}
	own := func(s string) string { return strings.Clone(strings.ToValidUTF8(s, "\uFFFD")) }
	return Entry{own(e.Metric), model.MetricType(own(string(e.Type))), own(e.Help), own(e.Unit)}, nil
}

var seed = maphash.MakeSeed()

// Write stores entries, and returns once they are durable. It keeps none of their
// strings. Any error but ErrRefused may pass, and the caller should send them again.
func Write(ctx context.Context, table *regions.Table, entries []Entry) error {
	keys := make([]uint64, len(entries))
	for i, e := range entries {
		keys[i] = maphash.Comparable(seed, e)
	}
	return WriteKeyed(ctx, table, keys, func(i int) Entry { return entries[i] })
}

// WriteKeyed is Write for entries that cost something to parse. Keys are seeded
// hashes of them, and entry is called only for those that are not known.
func WriteKeyed(ctx context.Context, table *regions.Table, keys []uint64, entry func(i int) Entry) error {
	if len(keys) == 0 {
		return nil
	}
	sent, now := regions.Cached[sentKeys](table), table.Now()
	unknown := sent.unknown(keys, now)
	if len(unknown) == 0 {
		return nil
	}
	var refusal error
	// One piece at a time, since many short references can name the same long text.
	for piece := range slices.Chunk(unknown, MaxTableBytes/MaxEntryBytes) {
		u := update{Now: now.UnixMilli()}
		for _, i := range piece {
			e := entry(i)
			if e.saysNothing() {
				continue
			}
			if e, err := e.owned(); err == nil {
				u.Entries = append(u.Entries, e)
			} else if refusal == nil {
				refusal = err
			}
		}
		dropped, err := u.send(ctx, table)
		if err != nil {
			return fmt.Errorf("storing metadata: %w", err)
		}
		if dropped > 0 && refusal == nil {
			refusal = fmt.Errorf("%w: the table holds its limit of %d MiB", ErrRefused, MaxTableBytes>>20)
		}
		sent.add(keys, piece, now)
	}
	return refusal
}

// sentKeys are the keys that this server has passed on lately.
type sentKeys struct {
	mu    sync.RWMutex
	keys  map[uint64]struct{}
	until time.Time
}

const (
	// forgetAfter is short beside the least retention, so that the catalog learns in time what is still sent.
	forgetAfter = regions.MinRetention / 6
	maxSentKeys = 1 << 18
)

// unknown returns the positions of the keys that s lacks.
func (s *sentKeys) unknown(keys []uint64, now time.Time) (positions []int) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	known := s.keys
	if now.After(s.until) {
		known = nil
	}
	for i, key := range keys {
		if _, ok := known[key]; !ok {
			positions = append(positions, i)
		}
	}
	return positions
}

func (s *sentKeys) add(keys []uint64, positions []int, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.After(s.until) || len(s.keys) > maxSentKeys {
		s.keys, s.until = map[uint64]struct{}{}, now.Add(forgetAfter)
	}
	for _, i := range positions {
		s.keys[keys[i]] = struct{}{}
	}
}

// An update is the entries that were seen at a time.
type update struct {
	Now     int64
	Entries []Entry
}

func (u *update) send(ctx context.Context, table *regions.Table) (dropped int, _ error) {
	if len(u.Entries) == 0 {
		return 0, nil
	}
	err := updater.Each(ctx, table, rowkey.Salt(0).Span(), u, func(n int) error {
		dropped += n
		return nil
	})
	return dropped, err
}

var updater = regions.NewCoprocessor("metadata.update", func(ctx context.Context, s regions.Share, u *update, emit func(int) error) error {
	dropped, err := regions.Local[catalog](s).update(ctx, s, u)
	if err != nil {
		return err
	}
	return emit(dropped)
})

// Read returns the entries of a metric, or of all if it is empty. They ascend by
// metric, and of each the one seen last comes first.
func Read(ctx context.Context, table *regions.Table, metric string) ([]Entry, error) {
	lists, err := reader.Call(ctx, table, rowkey.Salt(0).Span(), &metric)
	return slices.Concat(lists...), err
}

var reader = regions.NewCoprocessor("metadata.read", func(ctx context.Context, s regions.Share, metric *string, emit func([]Entry) error) error {
	const perAnswer = 1024
	entries, err := regions.Local[catalog](s).list(ctx, s, *metric)
	for list := range slices.Chunk(entries, perAnswer) {
		if err == nil {
			err = emit(list)
		}
	}
	return err
})

// refreshMillis returns how long an entry that is still sent may go without a new note.
func refreshMillis(table *regions.Table, now int64) int64 {
	period := int64(rowkey.DayMillis)
	if horizon := table.Horizon(); horizon > math.MinInt64 {
		period = min(period, (now-horizon)/2)
	}
	if ttl := time.Duration(table.Schema().Notes.TTL); ttl > 0 {
		period = min(period, ttl.Milliseconds()/2)
	}
	return period
}
