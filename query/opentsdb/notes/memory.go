package notes

import (
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/regions/fair"
)

const (
	memoryShare = 8  // all dictionaries of a server may take this part of its memory budget
	nameBytes   = 96 // what a name takes in a dictionary, besides its text
)

// dictionariesBytes counts the memory of all of a server's dictionaries.
type dictionariesBytes struct{ atomic.Int64 }

// An account is the memory of one dictionary.
type account struct {
	own   atomic.Int64
	all   *dictionariesBytes
	limit int64 // on all
}

// newAccount returns one that is released with d: a table drops its regions.Local without notice.
func newAccount(s regions.Share, d *dictionary) *account {
	a := &account{all: regions.Resident[dictionariesBytes](s), limit: s.Memory() / memoryShare}
	runtime.AddCleanup(d, func(a *account) { a.all.Add(-a.own.Load()) }, a)
	return a
}

func (a *account) charge(bytes int64) {
	a.own.Add(bytes)
	a.all.Add(bytes)
}

// refusal says why there is no room for so many more bytes. Names that have a UID are loaded regardless.
func (a *account) refusal(bytes int64) error {
	if free := a.limit - a.all.Load() - bytes; free >= 0 && fair.Allows(a.own.Load()+bytes, free) {
		return nil
	}
	return fmt.Errorf("%w: no room for new UIDs: the table's take %d KiB, and all tables share %d KiB of the memory budget; raise --memory",
		regions.ErrInvalid, a.own.Load()>>10, a.limit>>10)
}
