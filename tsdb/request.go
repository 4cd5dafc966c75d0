package tsdb

import (
	"github.com/RoaringBitmap/roaring/v2"

	"github.com/halitedb/halite/tsdb/index"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A Request says what to read from a region.
type Request struct {
	Family   sample.Family
	Matchers Matchers
	// Sets, if there are any, take the place of Matchers: they name series by all of their labels.
	Sets  []labelset.Set
	Range sample.Range
	// Latest asks for only the newest sample of each series in Range, which may
	// be a stale marker.
	Latest bool
	// Versions asks for overwritten values too. Latest ignores it.
	Versions bool
	// TimesOnly spares decoding values, which then mean nothing. Latest ignores it.
	TimesOnly bool
	// Longest, if positive, is about the most samples of a series that are decoded at once.
	// A longer one is visited with Stretches alone: see Selection.OpenLong. Latest ignores it.
	Longest int
	// ByRow leaves the Selection without parts or cost, for a caller that reads
	// only some of it: see Selection.Read.
	ByRow bool
}

// idsIn returns the series of an index that the request names.
func (req *Request) idsIn(ix *index.Index) *roaring.Bitmap {
	if len(req.Sets) == 0 {
		return ix.Select(req.Matchers)
	}
	ids := roaring.New()
	for _, set := range req.Sets {
		if id, ok := ix.Lookup(set); ok {
			ids.Add(id)
		}
	}
	return ids
}

// A Series is what a scan yields. It is valid only during the visit, and its
// slices must not be modified.
type Series struct {
	ID     uint32
	Metric string
	// Column is never empty, but for Request.Longest. It ascends strictly in time and
	// includes stale markers; what was deleted or has expired is left out.
	sample.Column
	// Overwritten holds earlier values, by time and then oldest first.
	Overwritten sample.Column
	// Stretches, in order of time, cover the range if the series has been cut.
	Stretches []Stretch

	SameTimes bool // Times equals that of the series visited before, in the same Scan
	Constant  bool // all values are known to have the same bits
	Rising    bool // it is known that no value is NaN or below the one before
}

// A SeriesSet names some series of one region.
type SeriesSet struct {
	Index *index.Index
	IDs   *roaring.Bitmap
}

// ScanStats counts the work of a read.
type ScanStats struct {
	Series  int64 `json:"series"`
	Samples int64 `json:"samples"`

	RunsRead     int64 `json:"runsRead"`    // runs that overlap the time range
	RunsSkipped  int64 `json:"runsSkipped"` // runs that do not
	TilesRead    int64 `json:"tilesRead"`
	TilesSkipped int64 `json:"tilesSkipped"` // in the pages that were opened

	RowSeeks  int64 `json:"rowSeeks"`  // each probes the run's bloom filter, if it has one
	RowMisses int64 `json:"rowMisses"` // seeks that found the metric absent

	BlockBytes       int64 `json:"blockBytes"`
	CachedBlockBytes int64 `json:"cachedBlockBytes"` // the part that the block cache held
}

// Add adds o to s.
func (s *ScanStats) Add(o ScanStats) {
	s.Series += o.Series
	s.Samples += o.Samples
	s.RunsRead += o.RunsRead
	s.RunsSkipped += o.RunsSkipped
	s.TilesRead += o.TilesRead
	s.TilesSkipped += o.TilesSkipped
	s.RowSeeks += o.RowSeeks
	s.RowMisses += o.RowMisses
	s.BlockBytes += o.BlockBytes
	s.CachedBlockBytes += o.CachedBlockBytes
}
