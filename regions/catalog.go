package regions

import (
	"slices"
	"time"
)

// The parts of a data directory.
const (
	LockFile    = "LOCK"
	RecordsDir  = "records"
	RunsDir     = "runs"
	WALDir      = "wal"
	CatalogName = "catalog"
)

// A Catalog is the root of a store's state.
type Catalog struct {
	// ID tells this store from all others, restored copies of it included.
	ID string `json:"id"`
	// RestoredFrom is the ID of the snapshot that the store began as, if any.
	RestoredFrom string `json:"restoredFrom,omitempty"`
	// Restoring marks a directory that a restore has not finished filling.
	Restoring bool `json:"restoring,omitzero"`
	// NextID is the next number for a table or a region.
	NextID uint64         `json:"nextID"`
	Tables []CatalogTable `json:"tables"`
	// Clock is the latest time, in milliseconds, that the server has believed.
	Clock int64 `json:"clock"`
	// SizeFloor is the time before which all was removed to stay under SizeLimit.
	SizeFloor int64 `json:"sizeFloor,omitzero"`
	SizeLimit int64 `json:"sizeLimit,omitzero"`
}

// A CatalogTable is a table's entry in the Catalog.
type CatalogTable struct {
	ID      uint64   `json:"id"`
	Name    string   `json:"name"`
	Schema  Schema   `json:"schema"`
	Regions []uint64 `json:"regions"` // in order of salt
}

func (c *Catalog) table(id uint64) *CatalogTable {
	if i := slices.IndexFunc(c.Tables, func(t CatalogTable) bool { return t.ID == id }); i >= 0 {
		return &c.Tables[i]
	}
	return nil
}

// takeIDs reserves n consecutive numbers. They are stored with the next update.
func (s *Store) takeIDs(n int) (first uint64) {
	s.catalogMu.Lock()
	defer s.catalogMu.Unlock()
	first = s.catalog.NextID
	s.catalog.NextID += uint64(n)
	return first
}

// updateCatalog stores a copy of the catalog with edit applied. Edit may change
// the entries of Tables, but not what they point to.
func (s *Store) updateCatalog(edit func(*Catalog)) error {
	s.catalogMu.Lock()
	defer s.catalogMu.Unlock()
	next := s.catalog
	next.Tables, next.Clock = slices.Clone(next.Tables), s.clock.read().trusted
	next.SizeFloor, next.SizeLimit = 0, 0
	if floor := s.sizeFloor.Load(); floor != noFloor {
		next.SizeFloor, next.SizeLimit = floor, s.opts.RetentionSize
	}
	edit(&next)
	if err := s.env.Records.Write(CatalogName, next); err != nil {
		return errorOf(ErrUnavailable, "writing the catalog: %w", err)
	}
	s.catalog = next
	return nil
}

// refreshCatalog stores the clock and the size floor, if they have moved.
func (s *Store) refreshCatalog() error {
	const mostLag = 10 * time.Minute // well under mostClockLag
	s.catalogMu.Lock()
	clock, floor := s.catalog.Clock, s.catalog.sizeFloor(s.opts.RetentionSize)
	s.catalogMu.Unlock()
	if s.clock.read().trusted-clock < mostLag.Milliseconds() && floor == s.sizeFloor.Load() {
		return nil
	}
	return s.updateCatalog(func(*Catalog) {})
}

// sizeFloor returns the floor that holds under a limit: none, if that has changed.
func (c *Catalog) sizeFloor(limit int64) int64 {
	if limit == 0 || limit != c.SizeLimit {
		return noFloor
	}
	return c.SizeFloor
}
