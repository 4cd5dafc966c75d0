package regions

import (
	"context"

	"github.com/halitedb/halite/tsdb"
)

// ReadSets visits each of req.Sets that has samples, with its position among them.
func (s Share) ReadSets(ctx context.Context, req tsdb.Request, visit func(i int, series *tsdb.Series)) error {
	if len(req.Sets) == 0 {
		return nil
	}
	selections, err := s.Select(ctx, req)
	for _, selection := range selections {
		defer selection.Close()
		if selection.Len() == 0 {
			continue
		}
		positions := make(map[uint32]int, selection.Len())
		for i, set := range req.Sets {
			if id, ok := selection.Index().Lookup(set); ok {
				positions[id] = i
			}
		}
		for part := 0; part < selection.Parts() && err == nil; part++ {
			err = selection.Scan(ctx, part, func(series *tsdb.Series) error {
				if i, ok := positions[series.ID]; ok {
					visit(i, series)
				}
				return nil
			})
		}
	}
	return err
}
