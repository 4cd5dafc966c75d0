// Package activity remembers what one server's regions have been doing: their
// rates of writes and reads, and the splits, moves and compactions among them.
// It is all in memory, and comes from sampling the counters of a store.
package activity

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
)

const (
	// Interval is the time between two points of a history.
	Interval = 5 * time.Second
	// A history spans five minutes, and a rate the last one: a whole round of scrapes.
	historyPoints = 60
	ratePoints    = 12
	// MostEvents is how many events are kept.
	MostEvents = 200
)

// Rates are a region's load.
type Rates struct {
	Writes float64 `json:"writeRate"` // samples a second
	Reads  float64 `json:"readRate"`  // series selected a second
}

// A Point is the rates in the interval that ends at a time.
type Point struct {
	Time time.Time `json:"time"`
	Rates
}

// A Region is one that this server holds.
type Region struct {
	Table uint64 `json:"table"`
	regions.RegionInfo
	Rates
	// Measured is for how long the rates were measured: a minute, unless the region is new here.
	Measured time.Duration `json:"measured"`
	History  []Point       `json:"history,omitempty"` // oldest first
}

// A Kind is a sort of event.
type Kind string

// The kinds of event.
const (
	Split      Kind = "split"
	Move       Kind = "move"
	Flush      Kind = "flush"
	Compaction Kind = "compaction"
)

// An Event is something that happened to a region.
type Event struct {
	Time   time.Time   `json:"time"`
	Kind   Kind        `json:"kind"`
	Table  string      `json:"table"`
	Region uint64      `json:"region"`
	Span   rowkey.Span `json:"span"`
	Server string      `json:"server,omitempty"`
	Detail string      `json:"detail,omitempty"`
}

// A reading is a region's counters at some time.
type reading struct {
	at            time.Time
	writes, reads int64
}

func (r reading) since(earlier reading) Rates {
	seconds := r.at.Sub(earlier.at).Seconds()
	if seconds <= 0 {
		return Rates{}
	}
	return Rates{float64(r.writes-earlier.writes) / seconds, float64(r.reads-earlier.reads) / seconds}
}

// A track is the past of one region, since it was last opened.
type track struct {
	last     regions.RegionInfo
	readings []reading
}

// A Recorder watches a store. It is safe for concurrent use.
type Recorder struct {
	store *regions.Store
	now   func() time.Time

	mu     sync.Mutex
	tracks map[uint64]map[uint64]*track // by table and region
	events []Event                      // oldest first
}

// NewRecorder starts from the store as it is now.
func NewRecorder(store *regions.Store, now func() time.Time) *Recorder {
	r := &Recorder{store: store, now: now}
	r.Sample()
	return r
}

// Run calls Sample at each Interval, until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	ticker := time.NewTicker(Interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			r.Sample()
		case <-ctx.Done():
			return
		}
	}
}

// Sample adds a point to each region's history.
func (r *Recorder) Sample() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.catchUp()
	now := r.now()
	for _, tracks := range r.tracks {
		for _, t := range tracks {
			if latest := t.readings[len(t.readings)-1]; now.Sub(latest.at) >= Interval/2 {
				t.readings = keepLast(append(t.readings, t.read(now)), historyPoints+1)
			}
		}
	}
}

func (t *track) read(now time.Time) reading {
	return reading{now, t.last.SamplesWritten, t.last.SeriesRead}
}

func keepLast[T any](s []T, n int) []T { return slices.Delete(s, 0, max(0, len(s)-n)) }

// catchUp reads all counters, and notes the events that explain their changes. It needs r.mu.
func (r *Recorder) catchUp() {
	before := r.tracks
	r.tracks = map[uint64]map[uint64]*track{}
	for _, table := range r.store.Tables() {
		r.tracks[table.ID()] = r.catchUpTable(table, before[table.ID()])
	}
}

func (r *Recorder) catchUpTable(table *regions.Table, before map[uint64]*track) map[uint64]*track {
	now, infos := r.now(), table.Regions()
	note := func(kind Kind, of regions.RegionInfo, detail string) {
		r.add(Event{Kind: kind, Table: table.Name(), Region: of.ID, Span: of.Span, Detail: detail})
	}
	tracks := make(map[uint64]*track, len(infos))
	for _, info := range infos {
		t := before[info.ID]
		if t == nil || info.SamplesWritten < t.last.SamplesWritten || info.SeriesRead < t.last.SeriesRead {
			t = &track{last: info}
			t.readings = []reading{t.read(now)}
		}
		if info.Flushes > t.last.Flushes {
			note(Flush, info, "now "+english.Plural(info.Runs, "run", ""))
		}
		if info.Compactions > t.last.Compactions {
			note(Compaction, info, "now "+english.Plural(info.Runs, "run", ""))
		}
		t.last, tracks[info.ID] = info, t
	}
	for id, parent := range before {
		if tracks[id] != nil {
			continue
		}
		var daughters []string
		for _, info := range infos {
			if parent.last.Span.Covers(info.Span) {
				daughters = append(daughters, fmt.Sprint(info.ID))
			}
		}
		if daughters != nil {
			note(Split, parent.last, "into "+english.WordSeries(daughters, "and"))
		}
	}
	return tracks
}

func (r *Recorder) add(e Event) {
	e.Time = r.now().UTC()
	r.events = keepLast(append(r.events, e), MostEvents)
}

// NoteArrival records that a region has just been opened here, and why.
func (r *Recorder) NoteArrival(table regions.CatalogTable, region uint64, span rowkey.Span, why string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.tracks[table.ID], region)
	r.add(Event{Kind: Move, Table: table.Name, Region: region, Span: span, Detail: why})
}

// Events returns the latest events, oldest first.
func (r *Recorder) Events() []Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.catchUp()
	return slices.Clone(r.events)
}

// Regions describes the regions of a table, or of all if that is 0, in no order.
func (r *Recorder) Regions(table uint64, withHistory bool) (all []Region) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.catchUp()
	now := r.now()
	for id, tracks := range r.tracks {
		if table == 0 || table == id {
			for _, t := range tracks {
				all = append(all, t.describe(id, now, withHistory))
			}
		}
	}
	return all
}

func (t *track) describe(table uint64, now time.Time, withHistory bool) Region {
	from := t.readings[max(0, len(t.readings)-1-ratePoints)]
	region := Region{Table: table, RegionInfo: t.last, Measured: now.Sub(from.at)}
	if region.Measured >= time.Second {
		region.Rates = t.read(now).since(from)
	}
	for i := 1; withHistory && i < len(t.readings); i++ {
		region.History = append(region.History, Point{t.readings[i].at.UTC(), t.readings[i].since(t.readings[i-1])})
	}
	return region
}
