package tsdb

import (
	"time"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/wal"
)

// Stats describes a region at one moment.
type Stats struct {
	Series         int   `json:"series"`
	ActiveSeries   int   `json:"activeSeries"`   // written since about the last flush
	SamplesWritten int64 `json:"samplesWritten"` // since the region was opened
	IndexBytes     int64 `json:"indexBytes"`
	MemStoreBytes  int64 `json:"memStoreBytes"`

	// These count from when the region was opened, too.
	SeriesRead  int64 `json:"seriesRead"` // selected by reads
	Flushes     int64 `json:"flushes"`
	Compactions int64 `json:"compactions"`

	Runs int `json:"runs"`
	// RunBytes counts a run that is shared since a split by this region's part.
	RunBytes int64 `json:"runBytes"`
	// RunDepth is the most runs that any one day of a family is spread over.
	RunDepth   int           `json:"runDepth"`
	Tombstones int           `json:"tombstones"`
	Thinned    time.Duration `json:"thinned,omitzero"` // the longest downsampling interval in any run

	// Damage says why the region cannot serve, if it cannot.
	Damage string `json:"damage,omitempty"`

	// MemStore describes the one that takes samples now.
	MemStore memstore.Stats `json:"-"`

	// The oldest WAL record that the region still needs, and when it was
	// written. The position is 0 if there is none.
	Unflushed      wal.Position `json:"-"`
	UnflushedSince time.Time    `json:"-"`
}

// A runSummary holds the figures that change only with the commit record.
type runSummary struct {
	bytes   int64
	depth   int
	thinned time.Duration
}

// share returns the region's part of a file, which an ancestor may have written.
func (c *Record) share(size int64, writer rowkey.Span) int64 {
	return size / int64(writer.Width()/c.Span.Width())
}

func summarize(c *Record) (s runSummary) {
	for _, segment := range c.Dictionary {
		s.bytes += c.share(segment.Size, segment.Span)
	}
	for _, info := range c.Runs {
		s.bytes += c.share(info.Size, info.Span)
		s.thinned = max(s.thinned, info.Thinned)
	}
	for f := range sample.Family(sample.NumFamilies) {
		s.depth = max(s.depth, depth(runsOf(c, f)))
	}
	return s
}

// Stats returns the region's figures.
func (r *Region) Stats() Stats {
	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	v, w := r.view, &r.writer
	s := Stats{
		Series:         v.index.UserLen(),
		ActiveSeries:   max(w.frozenSeries, v.active().families[sample.Samples].Stats().Series),
		MemStore:       v.active().families[sample.Samples].Stats(),
		SamplesWritten: w.samples,
		IndexBytes:     w.indexBytes,
		MemStoreBytes:  w.memStoreBytes,
		SeriesRead:     r.seriesRead.Load(),
		Flushes:        r.flushes.Load(),
		Compactions:    r.compactions.Load(),
		Runs:           len(v.record.Runs),
		RunBytes:       v.summary.bytes,
		RunDepth:       v.summary.depth,
		Tombstones:     len(v.record.Tombstones),
		Thinned:        v.summary.thinned,
		Unflushed:      v.mems[0].first,
		UnflushedSince: v.mems[0].since,
	}
	if r.damage != nil {
		s.Damage, s.Unflushed = r.damage.Error(), w.skipped
	}
	return s
}

// RunDepth returns Stats().RunDepth without waiting for writers.
func (r *Region) RunDepth() int { return r.currentView().summary.depth }

// Thinned returns Stats().Thinned without waiting for writers.
func (r *Region) Thinned() time.Duration { return r.currentView().summary.thinned }

// A Footprint estimates the disk space that regions need for what has not expired.
type Footprint struct {
	Bytes int64
	Days  map[rowkey.Day]int64 // the part of Bytes that each day's samples take
	// HasRemnants says that some run still has samples from before the size floor.
	HasRemnants bool
}

// AddFootprint adds the region to f.
func (c *Record) AddFootprint(f *Footprint, p *Policy) {
	if f.Days == nil {
		f.Days = map[rowkey.Day]int64{}
	}
	for _, segment := range c.Dictionary {
		f.Bytes += c.share(segment.Size, segment.Span)
	}
	for _, info := range c.Runs {
		first, last := info.Days()
		oldest, daily := p.Families[info.Family].Oldest, c.share(info.Size, info.Span)/int64(last-first+1)
		f.HasRemnants = f.HasRemnants || info.Range.Min < p.SizeFloor
		for day := max(first, rowkey.DayOf(oldest)); day <= last && info.Range.Max >= oldest; day++ {
			f.Days[day] += daily
			f.Bytes += daily
		}
	}
}
