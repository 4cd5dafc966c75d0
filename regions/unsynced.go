package regions

import (
	"slices"
	"sync"

	"github.com/halitedb/halite/tsdb/wal"
)

// unsynced lists the writes that a reader can see before they are durable. In a
// cluster an answer waits for those, since the next owner of the region may lack
// them, and a value that was read must not vanish.
type unsynced struct {
	mu       sync.Mutex
	writes   []*application
	stranded wal.Position // the last write that its sync left behind, until a later one is durable
	failures uint64
}

func (u *unsynced) add(a *application) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.writes = append(u.writes, a)
}

func (u *unsynced) remove(a *application, syncErr error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.writes = slices.DeleteFunc(u.writes, func(other *application) bool { return other == a })
	if syncErr != nil {
		u.stranded, u.failures = max(u.stranded, a.position), u.failures+1
	} else if a.position >= u.stranded {
		u.stranded = 0
	}
}

// watch is called before a read. Afterwards its result says whether the read,
// of times up to newest, may have seen a write that is not durable.
func (u *unsynced) watch() (seen func(newest int64) bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	failures := u.failures
	return func(newest int64) bool {
		u.mu.Lock()
		defer u.mu.Unlock()
		return u.stranded > 0 || u.failures != failures || slices.ContainsFunc(u.writes, func(a *application) bool { return a.oldest <= newest })
	}
}
