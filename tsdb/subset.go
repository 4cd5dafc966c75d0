package tsdb

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"
)

// MetricNames yields each distinct metric name of the selected series.
func (s *Selection) MetricNames(yield func(string) bool) {
	for i, p := range s.parts {
		if (i == 0 || p.metric != s.parts[i-1].metric) && !yield(p.metric) {
			return
		}
	}
}

// ScanSubset is Scan for some of the selected series, of any parts. It lets a
// reader that needs an order of its own take a few series at a time.
func (s *Selection) ScanSubset(ctx context.Context, ids *roaring.Bitmap, visit func(*Series) error) (err error) {
	if ids.IsEmpty() {
		return nil
	}
	subset := &Selection{region: s.region, sources: s.sources, latest: s.latest, ids: ids}
	subset.divide()
	for n := 0; n < subset.Parts() && err == nil; n++ {
		err = subset.Scan(ctx, n, visit)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.Add(subset.stats)
	return err
}
