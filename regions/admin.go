package regions

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
)

// MaxTables is how many tables a store may have.
const MaxTables = 10_000

// CreateTable adds a table. On a member its regions are closed, until some server is told to open them.
func (s *Store) CreateTable(name string, schema Schema) error {
	if !tableName.MatchString(name) {
		return errorOf(ErrInvalid, "the table name %.80q is not 1 to 64 letters, digits, _ and -", name)
	}
	compiled, err := compileSchema(schema)
	if err != nil {
		return err
	}
	return s.asOwner(context.Background(), func(context.Context, *incarnation) error {
		return s.createTable(name, compiled.Schema)
	})
}

func errExists(name string) error { return errorOf(ErrExists, "table %s exists already", name) }

func (s *Store) createTable(name string, schema Schema) error {
	s.schemaMu.Lock()
	defer s.schemaMu.Unlock()
	if known, err := s.latestCatalog(context.Background()); err != nil {
		return err
	} else if known.tableNamed(name) != nil {
		return errExists(name)
	} else if len(known.Tables) >= MaxTables {
		return errorOf(ErrInvalid, "the store is at its limit of %d tables", MaxTables)
	}
	id, err := s.takeIDs(1 + schema.PreSplit)
	if err != nil {
		return err
	}
	entry := CatalogTable{ID: id, Name: name, Schema: schema}
	var records []*tsdb.Record
	var regions []*tsdb.Region
	for i, span := range rowkey.Divide(schema.PreSplit) {
		c := &tsdb.Record{Table: id, Region: id + 1 + uint64(i), Span: span}
		if !s.opts.Member {
			c.Log = s.Incarnation()
			r, err := tsdb.Open(s.env, c)
			if err != nil {
				return err
			}
			regions = append(regions, r)
		}
		if err := s.env.Records.Write(tsdb.RecordName(c.Region), c); err != nil {
			return err
		}
		records = append(records, c)
	}
	entry.setRegions(records)
	err = s.updateCatalog(func(c *Catalog) error {
		switch existing := c.tableNamed(name); {
		case existing == nil:
			c.Tables = append(c.Tables, entry)
		case existing.ID != id:
			return errExists(name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.syncTablesWith(map[uint64][]*tsdb.Region{id: regions})
}

// AlterTable changes a table's schema. Retention applies at once; how runs are
// stored changes for new ones, and for old ones at their next major compaction.
// On a member, alter may be called more than once.
func (s *Store) AlterTable(name string, alter func(*Schema)) error {
	return s.changeTables(func(c *Catalog) error {
		entry := c.tableNamed(name)
		if entry == nil {
			return errNoTable(name)
		}
		before, err := compileSchema(entry.Schema)
		if err != nil {
			return err
		}
		schema := before.clone()
		alter(&schema)
		compiled, err := compileSchema(schema)
		if err != nil {
			return err
		}
		if compiled.PreSplit != before.PreSplit {
			return errorOf(ErrInvalid, "the pre-split count is fixed when a table is created; `halite region split` adds regions")
		}
		entry.Schema, entry.Altered = compiled.Schema, c.Revision
		return nil
	})
}

// DropTable deletes a table and its data.
func (s *Store) DropTable(name string) error {
	if name == DefaultTable {
		return errorOf(ErrInvalid, "the table %s cannot be dropped", DefaultTable)
	}
	var id uint64 // so that a repeat spares a new table of that name
	return s.changeTables(func(c *Catalog) error {
		if entry := c.tableNamed(name); id == 0 && entry == nil {
			return errNoTable(name)
		} else if id == 0 {
			id = entry.ID
		}
		c.Tables = slices.DeleteFunc(c.Tables, func(entry CatalogTable) bool { return entry.ID == id })
		return nil
	})
}

func (s *Store) changeTables(edit func(*Catalog) error) error {
	return s.do(context.Background(), func(context.Context) error {
		s.schemaMu.Lock()
		defer s.schemaMu.Unlock()
		if err := s.updateCatalog(edit); err != nil {
			return err
		}
		return s.syncTablesWith(nil)
	})
}

// syncTables makes a member's tables those of the catalog. Any other store does so with each change.
func (s *Store) syncTables() error {
	if !s.opts.Member {
		return nil
	}
	return s.syncTablesWith(nil)
}

// syncTablesWith makes the tables those of the catalog. New ones get the regions listed under their id.
func (s *Store) syncTablesWith(regions map[uint64][]*tsdb.Region) error {
	gone, err := s.replaceTables(regions)
	for _, t := range gone {
		t.dropRegions()
	}
	return err
}

func (s *Store) replaceTables(regions map[uint64][]*tsdb.Region) (gone []*Table, err error) {
	s.tablesMu.Lock()
	defer s.tablesMu.Unlock()
	before, tables := *s.tables.Load(), map[string]*Table{}
	for _, entry := range s.catalog.Load().Tables {
		t := before[entry.Name]
		if t != nil && t.id == entry.ID {
			if tables[entry.Name] = t; t.altered == entry.Altered {
				continue
			}
		}
		switch schema, flaw := compileSchema(entry.Schema); {
		case flaw != nil:
			err = errors.Join(err, fmt.Errorf("table %s: %w", entry.Name, flaw))
		case tables[entry.Name] == nil:
			tables[entry.Name] = newTable(s, entry, schema, regions[entry.ID])
		default:
			t.altered = entry.Altered
			t.schema.Store(schema)
			t.changes.note(math.MinInt64)
		}
	}
	for name, t := range before {
		if tables[name] != t {
			t.dropped.Store(true)
			gone = append(gone, t)
		}
	}
	s.tables.Store(&tables)
	return gone, err
}

func (t *Table) dropRegions() {
	t.adminMu.Lock()
	defer t.adminMu.Unlock()
	regions := t.evictAll()
	for _, r := range regions {
		r.Drop()
	}
	t.store.removeRecords(regions...)
}

// removeRecords deletes from the disk the records of regions that the catalog no longer
// names. In a bucket they stay, since some stores let a stale writer create a missing one.
func (s *Store) removeRecords(regions ...*tsdb.Region) {
	if s.records == nil {
		return
	}
	err := s.records.Sweep(func(name string) bool {
		return !slices.ContainsFunc(regions, func(r *tsdb.Region) bool { return tsdb.RecordName(r.ID()) == name })
	})
	if err != nil {
		s.opts.Logger.Warn("an unused record stays on disk until the next start", "err", err)
	}
}
