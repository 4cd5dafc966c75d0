package regions

import (
	"slices"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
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
	// Revision counts the writes of the catalog.
	Revision uint64 `json:"revision,omitzero"`
	// NextID is the next number for a table or a region.
	NextID uint64         `json:"nextID"`
	Tables []CatalogTable `json:"tables"`
	// Clock is the latest time, in milliseconds, that the server has believed.
	Clock int64 `json:"clock"`
	// SizeLimit is the one under which the tables got their SizeFloor.
	SizeLimit int64 `json:"sizeLimit,omitzero"`
}

// A CatalogTable is a table's entry in the Catalog.
type CatalogTable struct {
	ID      uint64   `json:"id"`
	Name    string   `json:"name"`
	Schema  Schema   `json:"schema"`
	Regions []uint64 `json:"regions"` // in order of salt
	// Spans are those of Regions, for servers that do not read their records.
	Spans []rowkey.Span `json:"spans,omitempty"`
	// Altered is the Revision that last changed the schema.
	Altered uint64 `json:"altered,omitzero"`
	// SizeFloor is the time before which all was removed to stay under the catalog's SizeLimit.
	SizeFloor *int64 `json:"sizeFloor,omitempty"`
}

func (c *Catalog) table(id uint64) *CatalogTable {
	if i := slices.IndexFunc(c.Tables, func(t CatalogTable) bool { return t.ID == id }); i >= 0 {
		return &c.Tables[i]
	}
	return nil
}

func (c *Catalog) tableNamed(name string) *CatalogTable {
	if i := slices.IndexFunc(c.Tables, func(t CatalogTable) bool { return t.Name == name }); i >= 0 {
		return &c.Tables[i]
	}
	return nil
}

// tableOf returns the id of the table that has a region.
func (c *Catalog) tableOf(region uint64) (table uint64, found bool) {
	for _, t := range c.Tables {
		if slices.Contains(t.Regions, region) {
			return t.ID, true
		}
	}
	return 0, false
}

func (t *CatalogTable) setRegions(records []*tsdb.Record) {
	t.Regions, t.Spans = nil, nil
	for _, c := range records {
		t.Regions, t.Spans = append(t.Regions, c.Region), append(t.Spans, c.Span)
	}
}

// FillSpans gives each table's entry the spans that its regions' records have.
func (c *Catalog) FillSpans(records []*tsdb.Record) {
	spans := map[uint64]rowkey.Span{}
	for _, r := range records {
		spans[r.Region] = r.Span
	}
	c.Tables = slices.Clone(c.Tables)
	for i := range c.Tables {
		t := &c.Tables[i]
		t.Spans = nil
		for _, id := range t.Regions {
			t.Spans = append(t.Spans, spans[id])
		}
	}
}

func (c *Catalog) setSizeFloors(floors sizeFloors, limit int64) {
	c.SizeLimit = 0
	for i := range c.Tables {
		t := &c.Tables[i]
		t.SizeFloor = nil
		if floor, ok := floors[t.ID]; ok {
			t.SizeFloor, c.SizeLimit = &floor, limit
		}
	}
}

// sizeFloors returns the floors that hold under a limit: none, if that has changed.
func (c *Catalog) sizeFloors(limit int64) sizeFloors {
	floors := sizeFloors{}
	for _, t := range c.Tables {
		if t.SizeFloor != nil && limit == c.SizeLimit {
			floors[t.ID] = *t.SizeFloor
		}
	}
	return floors
}

// hasSizeFloors reports whether setSizeFloors would change nothing that holds.
func (c *Catalog) hasSizeFloors(floors sizeFloors, limit int64) bool {
	stored := c.sizeFloors(limit)
	return !slices.ContainsFunc(c.Tables, func(t CatalogTable) bool { return stored.of(t.ID) != floors.of(t.ID) })
}
