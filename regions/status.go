package regions

import (
	"maps"
	"slices"
	"time"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
)

// Status describes a store at one moment.
type Status struct {
	// ReadOnly says why writes are refused, if they are.
	ReadOnly string `json:"readOnly,omitempty"`
	// Clock says why the server's clock is not believed, if it is not.
	Clock string `json:"clock,omitempty"`
	// SizeFloor is the time before which the size limit has removed everything of some table: the latest, if of several.
	SizeFloor time.Time `json:"sizeFloor,omitzero"`

	Tables  int `json:"tables"`
	Regions int `json:"regions"`
	Series  int `json:"series"`
	Runs    int `json:"runs"`

	MemoryBudget  int64 `json:"memoryBudget"`
	IndexBytes    int64 `json:"indexBytes"` // dictionaries, postings and series caches
	MemStoreBytes int64 `json:"memStoreBytes"`
	RunBytes      int64 `json:"runBytes"`
	WALBytes      int64 `json:"walBytes"`

	// Bytes of runs written since the store was opened.
	FlushedBytes   int64 `json:"flushedBytes"`
	CompactedBytes int64 `json:"compactedBytes"`
}

// RegionInfo describes one region of a table.
type RegionInfo struct {
	ID   uint64      `json:"id"`
	Span rowkey.Span `json:"span"`
	tsdb.Stats
}

// Status returns the store's state.
func (s *Store) Status() Status {
	status := Status{
		Clock:          s.clock.read().doubt,
		MemoryBudget:   s.memory(),
		IndexBytes:     s.env.IndexBytes.Load(),
		MemStoreBytes:  s.env.MemStoreBytes.Load(),
		WALBytes:       s.env.Log.SizeAfter(0),
		FlushedBytes:   s.env.FlushedBytes.Load(),
		CompactedBytes: s.env.CompactedBytes.Load(),
	}
	status.Runs, status.RunBytes = s.env.Runs.Usage()
	if err := s.diskTrouble(); err != nil {
		status.ReadOnly = err.Error()
	}
	if floors := *s.sizeFloors.Load(); len(floors) > 0 {
		status.SizeFloor = time.UnixMilli(slices.Max(slices.Collect(maps.Values(floors)))).UTC()
	}
	for _, t := range s.Tables() {
		status.Tables++
		for _, r := range t.regionList() {
			status.Regions++
			status.Series += r.Stats().Series
		}
	}
	return status
}

// Regions describes the table's regions, in order of salt.
func (t *Table) Regions() []RegionInfo {
	var infos []RegionInfo
	for _, r := range t.regionList() {
		infos = append(infos, RegionInfo{r.ID(), r.Span(), r.Stats()})
	}
	return infos
}
