package run

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/halitedb/halite/bucket"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/tile"
)

// A DamageError says that a run could not be read.
type DamageError struct {
	Run  ID
	Path string
	Err  error
}

func (e *DamageError) Error() string { return fmt.Sprintf("reading %s: %v", e.Path, e.Err) }
func (e *DamageError) Unwrap() error { return e.Err }

func (s *Store) damage(id ID, err error) error {
	if err == nil || errors.Is(err, ErrClosed) || errors.Is(err, bucket.ErrUnavailable) {
		return err
	}
	return &DamageError{id, s.files.location(id), err}
}

var errMissingCell = errors.New("a cell is missing")

// ReadStats counts a Reader's work.
type ReadStats struct {
	RowSeeks, RowMisses          int64
	Tiles, TilesRead             int64
	BlockBytes, CachedBlockBytes int64
}

// A Reader reads runs that were acquired before its first read. It is for one
// goroutine, and can be used again after Close, with the memory that it has grown.
type Reader struct {
	// CacheValues is for queries, which may read the same values again. Open clears it.
	CacheValues bool
	// ReadsOnce is for a series too long for any cache. What Page.Times returns then
	// lasts only until its next call on any page. Open clears it.
	ReadsOnce bool

	store *Store
	// Both are set by the first seek, which cached reads never make.
	instance *instance
	iter     *pebble.Iterator
	stats    ReadStats

	pages []*Page // handed out; the capacity beyond holds spare ones

	key       []byte
	onceTimes []int64
	ints      []int64
	workspace tile.Workspace
}

// Open points a new or closed Reader at a store.
func (r *Reader) Open(s *Store) { r.store, r.CacheValues, r.ReadsOnce = s, false, false }

// Close ends the use of r and of its pages.
func (r *Reader) Close() ReadStats {
	stats := r.stats
	if r.iter != nil {
		blocks := r.iter.Stats().InternalStats
		stats.BlockBytes, stats.CachedBlockBytes = int64(blocks.BlockBytes), int64(blocks.BlockBytesInCache)
		_ = r.iter.Close() // repeats the error of the last seek
		r.instance.leave()
	}
	r.store, r.instance, r.iter, r.stats, r.pages = nil, nil, nil, ReadStats{}, r.pages[:0]
	return stats
}

// Size returns about how much memory r keeps for its pages.
func (r *Reader) Size() (bytes int) {
	for _, p := range r.pages[:cap(r.pages)] {
		if p != nil {
			bytes += 4*cap(p.IDs) + cap(p.tileBytes) + p.tile.Size()
		}
	}
	return bytes
}

// seek finds the first cell at or after r.key with the same prefix. The results
// are valid until the next seek.
func (r *Reader) seek() (key, value []byte, found bool, err error) {
	if r.iter == nil {
		if r.instance, err = r.store.pebble.enter(); err != nil {
			return nil, nil, false, err
		}
		// All runs are in the last level, whose filters Pebble skips by default.
		if r.iter, err = r.instance.db.NewIter(&pebble.IterOptions{UseL6Filters: true}); err != nil {
			r.instance.leave()
			return nil, nil, false, err
		}
	}
	if !r.iter.SeekPrefixGE(r.key) {
		return nil, nil, false, r.iter.Error()
	}
	value, err = r.iter.ValueAndErr()
	return r.iter.Key(), value, true, err
}

func (r *Reader) seekExisting() (key, value []byte, err error) {
	key, value, found, err := r.seek()
	if err == nil && !found {
		err = errMissingCell
	}
	return key, value, err
}

// seekCell finds the first cell of a metric at or after at.
func (r *Reader) seekCell(run ID, at cellKey) (key cellKey, value []byte, found bool, err error) {
	r.key = at.encode(r.key, run)
	raw, value, found, err := r.seek()
	if found && err == nil {
		key, err = parseCellKey(raw)
	}
	return key, value, found && err == nil, err
}

// Pages calls visit, until it returns false, with each page of a metric that may
// hold one of the ascending ids within a time range: latest day first, and then
// by id. The pages are valid until Close or ReleasePages.
func (r *Reader) Pages(info *Info, metric rowkey.Metric, ids []uint32, within sample.Range, visit func(*Page) bool) error {
	if within = within.Intersect(info.Range); within.IsEmpty() {
		return nil
	}
	firstDay := rowkey.DayOf(within.Min)
	at := cellKey{row: rowkey.Key{Salt: info.Span.First, Metric: metric, Day: rowkey.DayOf(within.Max)}}
	r.stats.RowSeeks++
	for rest, seeks := ids, 0; at.row.Day >= firstDay; seeks++ {
		at.page = PageBound(rest[0])
		key, directory, found, err := r.seekCell(info.ID, at)
		if !found || key.row.Day < firstDay {
			if !found && seeks == 0 {
				r.stats.RowMisses++
			}
			return r.store.damage(info.ID, err)
		}
		if key.row.Day != at.row.Day {
			if at.row.Day, rest = key.row.Day, ids; key.page < PageBound(ids[0]) {
				continue
			}
		}
		page := r.newPage()
		if err := page.load(info, key, directory); err != nil {
			return r.store.damage(info.ID, err)
		}
		if !visit(page) {
			return nil
		}
		done, isBound := slices.BinarySearch(rest, uint32(key.page))
		if isBound {
			done++
		}
		if rest = rest[done:]; len(rest) == 0 {
			at.row.Day, rest = at.row.Day-1, ids
		}
	}
	return nil
}

// ReleasePages ends the use of the pages handed out so far.
func (r *Reader) ReleasePages() { r.pages = r.pages[:0] }

func (r *Reader) newPage() *Page {
	n := len(r.pages)
	if r.pages = slices.Grow(r.pages, 1)[:n+1]; r.pages[n] == nil {
		r.pages[n] = &Page{reader: r, tile: tile.Reader{Workspace: &r.workspace}}
	}
	return r.pages[n]
}
