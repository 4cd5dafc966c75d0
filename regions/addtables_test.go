package regions

import (
	"fmt"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
)

// AddTables writes empty tables into the catalog at one stroke. They exist from the next start.
func (s *Store) AddTables(n int) error {
	return s.updateCatalog(func(c *Catalog) error {
		for range n {
			record := &tsdb.Record{Table: c.NextID, Region: c.NextID + 1, Span: rowkey.AllSalts()}
			if err := s.env.Records.Write(tsdb.RecordName(record.Region), record); err != nil {
				return err
			}
			entry := CatalogTable{ID: record.Table, Name: fmt.Sprint("t", record.Table), Schema: Schema{PreSplit: 1}}
			entry.setRegions([]*tsdb.Record{record})
			c.Tables, c.NextID = append(c.Tables, entry), c.NextID+2
		}
		return nil
	})
}
