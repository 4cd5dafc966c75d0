package regions

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
)

// CreateTable adds a table.
func (s *Store) CreateTable(name string, schema Schema) error {
	if !tableName.MatchString(name) {
		return errorOf(ErrInvalid, "the table name %.80q is not 1 to 64 letters, digits, _ and -", name)
	}
	compiled, err := compileSchema(schema)
	if err != nil {
		return err
	}
	return s.do(context.Background(), func(context.Context) error {
		s.tablesMu.Lock()
		defer s.tablesMu.Unlock()
		if _, err := s.Table(name); err == nil {
			return errorOf(ErrExists, "table %s exists already", name)
		}
		return s.createTable(name, compiled)
	})
}

func (s *Store) createTable(name string, schema *compiledSchema) error {
	entry := CatalogTable{ID: s.takeIDs(1 + schema.PreSplit), Name: name, Schema: schema.Schema}
	var regions []*tsdb.Region
	for i, span := range rowkey.Divide(schema.PreSplit) {
		c := &tsdb.Record{Table: entry.ID, Region: entry.ID + 1 + uint64(i), Span: span}
		if err := s.env.Records.Write(tsdb.RecordName(c.Region), c); err != nil {
			return err
		}
		r, err := tsdb.Open(s.env, c)
		if err != nil {
			return err
		}
		regions, entry.Regions = append(regions, r), append(entry.Regions, c.Region)
	}
	if err := s.updateCatalog(func(c *Catalog) { c.Tables = append(c.Tables, entry) }); err != nil {
		return err
	}
	tables := maps.Clone(*s.tables.Load())
	tables[name] = newTable(s, entry, schema, regions)
	s.tables.Store(&tables)
	return nil
}

// AlterTable changes a table's schema. Retention applies at once; how runs are
// stored changes for new ones, and for old ones at their next major compaction.
func (s *Store) AlterTable(name string, alter func(*Schema)) error {
	return s.do(context.Background(), func(context.Context) error {
		s.tablesMu.Lock()
		defer s.tablesMu.Unlock()
		t, err := s.Table(name)
		if err != nil {
			return err
		}
		schema := t.Schema()
		alter(&schema)
		compiled, err := compileSchema(schema)
		if err != nil {
			return err
		}
		if compiled.PreSplit != t.Schema().PreSplit {
			return errorOf(ErrInvalid, "the pre-split count is fixed when a table is created; `halite region split` adds regions")
		}
		if err := s.updateCatalog(func(c *Catalog) { c.table(t.id).Schema = compiled.Schema }); err != nil {
			return err
		}
		t.schema.Store(compiled)
		t.changes.note(math.MinInt64)
		return nil
	})
}

// DropTable deletes a table and its data.
func (s *Store) DropTable(name string) error {
	if name == DefaultTable {
		return errorOf(ErrInvalid, "the table %s cannot be dropped", DefaultTable)
	}
	return s.do(context.Background(), func(context.Context) error {
		s.tablesMu.Lock()
		defer s.tablesMu.Unlock()
		t, err := s.Table(name)
		if err != nil {
			return err
		}
		t.adminMu.Lock()
		defer t.adminMu.Unlock()
		err = s.updateCatalog(func(c *Catalog) {
			c.Tables = slices.DeleteFunc(c.Tables, func(entry CatalogTable) bool { return entry.ID == t.id })
		})
		if err != nil {
			return err
		}
		t.dropped.Store(true)
		tables := maps.Clone(*s.tables.Load())
		delete(tables, name)
		s.tables.Store(&tables)

		t.layoutMu.Lock()
		regions := t.layout.regions
		t.layout = layout{}
		t.layoutMu.Unlock()
		t.cache.reset()
		for _, r := range regions {
			r.Drop()
		}
		s.removeRecords(regions...)
		return nil
	})
}

// removeRecords deletes the records of regions that the catalog no longer names.
func (s *Store) removeRecords(regions ...*tsdb.Region) {
	err := s.env.Records.Sweep(func(name string) bool {
		return !slices.ContainsFunc(regions, func(r *tsdb.Region) bool { return tsdb.RecordName(r.ID()) == name })
	})
	if err != nil {
		s.opts.Logger.Warn("an unused record stays on disk until the next start", "err", err)
	}
}
