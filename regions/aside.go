package regions

import (
	"sync"
	"sync/atomic"
)

// asides are the parts of the memory budget that caches outside the store have taken.
type asides struct {
	purposes sync.Map // a set of names
	bytes    atomic.Int64
}

// SetAside takes room for a cache out of the store's budget, the first time that its purpose
// is named. So a server pays only for the features that its senders use.
func (t *Table) SetAside(purpose string, bytes int64) {
	a := &t.store.asides
	if _, known := a.purposes.Load(purpose); known {
		return
	}
	if _, known := a.purposes.LoadOrStore(purpose, nil); !known {
		a.bytes.Add(bytes)
	}
}

// memory returns the budget for indexes, series caches and MemStores.
func (s *Store) memory() int64 { return s.opts.Memory - min(s.asides.bytes.Load(), s.opts.Memory/4) }
