package regions

import (
	"strings"
	"sync"
	"time"

	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

// usage is the metrics whose samples have been read on this server. Like every
// Local, it starts again when the server gains a region.
type usage struct {
	start   sync.Once
	since   time.Time
	metrics sync.Map // a set of names
}

func (s Share) usage() *usage {
	u := Local[usage](s)
	u.start.Do(func() { u.since = s.table.Now() })
	return u
}

func (s Share) noteRead(req tsdb.Request, selections []*tsdb.Selection) {
	if req.Family != sample.Samples {
		return
	}
	u := s.usage()
	for _, selection := range selections {
		for name := range selection.MetricNames {
			if _, known := u.metrics.Load(name); !known {
				u.metrics.Store(strings.Clone(name), nil) // or it would pin an index that has been replaced
			}
		}
	}
}

// MetricsRead returns the metrics whose samples this server has read, and a time
// since which it has seen every read of the regions that it has now.
func (s Share) MetricsRead() (names []string, since time.Time) {
	u := s.usage()
	for name := range u.metrics.Range {
		names = append(names, name.(string))
	}
	return names, u.since
}
