package regions

import (
	"errors"
	"slices"
	"time"

	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/wal"
)

// An application is a write on its way into this server's regions: first apply, then commit.
type application struct {
	samples *sample.Column
	labels  tsdb.Labeler
	oldest  int64 // no sample is older
	now     time.Time

	// These are set by apply.
	gate     *gate         // nil if every series is welcome
	pause    time.Duration // that the table's senders should make
	position wal.Position  // through which the log must be synced
}

// apply has cut divide a write among the regions, and gives each its part. The
// layout stands still meanwhile. It calls taken with each part that a region took.
func (t *Table) apply(a *application, cut func(*layout) ([]tsdb.Write, error), taken func(*tsdb.Write)) error {
	if t.Limits().ActiveSeries > 0 {
		t.recount()
	}
	if t.store.peers != nil {
		t.unsynced.add(a)
	}
	t.layoutMu.RLock()
	defer t.layoutMu.RUnlock()
	if t.dropped.Load() {
		return errNoTable(t.name)
	}
	writes, err := cut(&t.layout)
	a.gate = t.newGate()
	var in intake
	for i := range writes {
		write := &writes[i]
		if write.IsEmpty() {
			continue
		}
		if write.Samples, write.Labels = a.samples, a.labels; a.gate != nil {
			write.Admit = a.gate.admit
		}
		position, writeErr := t.layout.regions[i].Write(write, a.now)
		if writeErr != nil {
			err = writeErr
			position = t.store.log.Last() // a log that has failed resumes on a sync
		} else {
			in.add(write)
			taken(write)
		}
		a.position = max(a.position, position)
	}
	if t.store.peers != nil {
		t.unsynced.narrow(a, t.layout.regions, writes)
	}
	a.pause = t.charge(in, a.gate != nil)
	if a.position > 0 {
		t.changes.note(a.oldest)
	}
	if errors.Is(err, tsdb.ErrRetired) {
		return errMoved
	}
	return err
}

// commit returns once what apply has logged is durable.
func (t *Table) commit(a *application) error {
	err := t.store.log.Sync(a.position)
	if t.store.peers != nil {
		t.unsynced.remove(a, err)
	}
	return err
}

func resetWrites(writes []tsdb.Write, n int) []tsdb.Write {
	writes = slices.Grow(writes[:0], n)[:n]
	for i := range writes {
		writes[i].Reset()
	}
	return writes
}
