package tsdb

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/index"
	"github.com/halitedb/halite/tsdb/run"
)

// A Selection is the series that a Request matches in one region, with the runs
// that hold them kept open. Its methods may be called concurrently, until Close.
type Selection struct {
	region  *Region
	sources sources
	latest  bool

	ids     *roaring.Bitmap
	parts   []part
	metrics int
	cost    int64

	mu    sync.Mutex
	stats ScanStats
}

// A part is some series of one metric, ascending by id.
type part struct {
	metric string
	hash   rowkey.Metric
	ids    []uint32
}

// Select finds the series of a request. It reads no samples.
func (r *Region) Select(req Request, p *Policy) (*Selection, error) {
	src, skipped, err := r.acquireSources(req.Family, req.Range, p)
	if err != nil {
		return nil, err
	}
	s := &Selection{region: r, sources: src, latest: req.Latest, ids: req.idsIn(src.index)}
	s.stats.RunsSkipped = int64(skipped)
	if !s.ids.IsEmpty() && !req.ByRow {
		err = s.sources.narrow(s.ids)
	}
	if err != nil || s.ids.IsEmpty() {
		s.stats.RunsSkipped += int64(len(src.runs))
		s.Close()
		return s, r.annotate(err)
	}
	s.stats.RunsRead = int64(len(src.runs))
	s.sources.maskExpired(p)
	if req.Versions {
		s.sources.keepVersions = p.Families[req.Family].Versions - 1
	}
	s.sources.timesOnly, s.sources.longest = req.TimesOnly, req.Longest
	if !req.ByRow {
		r.seriesRead.Add(int64(s.Len()))
		s.divide()
	}
	return s, nil
}

// divide cuts the series into parts.
func (s *Selection) divide() {
	perSeries, extent := s.sources.samplesPerSeries()
	size := run.PageSeries
	if s.latest {
		perSeries = 1
	} else {
		// A scan keeps a note for each series and day of a part.
		const mostNotes = 1 << 18
		days := max(1, int64(rowkey.DayOf(extent.Max)-rowkey.DayOf(extent.Min))+1)
		size = int(max(32, min(run.PageSeries, mostNotes/days)))
	}
	s.cost = int64(max(perSeries, 1) * float64(s.Len()))
	for _, m := range s.sources.index.ByMetric(s.ids) {
		s.metrics++
		for ids := range slices.Chunk(m.IDs, size) {
			s.parts = append(s.parts, part{m.Name, rowkey.MetricOf(m.Name), ids})
		}
	}
}

// Region returns the region that s is of.
func (s *Selection) Region() *Region { return s.region }

// Index returns the index that holds the labels of the series.
func (s *Selection) Index() *index.Index { return s.sources.index }

// IDs returns the selected series, which the caller must not change. A few may
// turn out to have no sample in the range; Scan skips those.
func (s *Selection) IDs() *roaring.Bitmap { return s.ids }

// Len returns the number of selected series.
func (s *Selection) Len() int { return int(s.ids.GetCardinality()) }

// Parts returns the number of independent units of work. Each holds series of
// one metric, at most run.PageSeries.
func (s *Selection) Parts() int { return len(s.parts) }

// MetricOf returns the hash of a part's metric.
func (s *Selection) MetricOf(part int) rowkey.Metric { return s.parts[part].hash }

// Metrics returns the number of distinct metric names.
func (s *Selection) Metrics() int { return s.metrics }

// Cost estimates the samples that scanning all parts yields.
func (s *Selection) Cost() int64 { return s.cost }

// UsualSamples returns the length of series that a scan makes room for before it reads any.
func (s *Selection) UsualSamples() int {
	samples := int(s.cost) / max(1, s.Len())
	if longest := s.sources.longest; 0 < longest && longest < samples {
		return 0
	}
	return samples
}

// Thinned returns the longest downsampling interval of the data in range, or 0.
func (s *Selection) Thinned() (interval time.Duration) {
	for _, info := range s.sources.runs {
		interval = max(interval, info.Thinned)
	}
	return interval
}

// Stats returns the work done so far.
func (s *Selection) Stats() ScanStats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

// Scan calls visit with each series of a part that has samples in the range, in
// the order that is cheapest to read. It returns visit's error as it is.
func (s *Selection) Scan(ctx context.Context, n int, visit func(*Series) error) error {
	sc := openScanner(&s.sources)
	defer s.closeScanner(sc) // also after a panic, or the store could never close
	sc.runReader.CacheValues = true
	if s.latest {
		return s.region.annotate(sc.scanLatest(ctx, s.parts[n], visit))
	}
	sc.expect(s.UsualSamples())
	return s.region.annotate(sc.scan(ctx, s.parts[n], nil, visit))
}

func (s *Selection) closeScanner(sc *scanner) {
	stats := sc.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.Add(stats)
}

// Close lets go of the runs. The index and the ids stay valid.
func (s *Selection) Close() { s.sources.release() }
