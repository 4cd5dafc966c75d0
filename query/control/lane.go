package control

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/halitedb/halite/regions/fair"
)

// size is a class of queries with a lane of its own.
type size int

const (
	small size = iota
	medium
	large
	numSizes
)

// A scan of mediumSamples takes milliseconds, and one of largeSamples a good part of a second.
const (
	mediumSamples = 1 << 20
	largeSamples  = 1 << 26
)

// maxWaiting bounds the queue of one lane.
const maxWaiting = 1024

func sizeOf(samples int64) size {
	switch {
	case samples < mediumSamples:
		return small
	case samples < largeSamples:
		return medium
	default:
		return large
	}
}

func (s size) String() string { return [numSizes]string{"small", "medium", "large"}[s] }

// A lane is a number of slots and a queue that shares them among tables.
type lane struct {
	slots int // guarded by mu, once the lane is in use
	spare int // more slots, each for a table that has no other

	mu struct {
		sync.Mutex
		taken   int
		byTable map[string]int // slots taken
		waiting []waiter       // in order of arrival; none of them could have a slot
	}
}

type waiter struct {
	table    string
	admitted chan struct{}
}

func (l *lane) hasRoomLocked(table string) bool {
	return l.mu.taken < l.slots || l.mu.taken < l.slots+l.spare && l.mu.byTable[table] == 0
}

func (l *lane) mayWaitLocked(table string) bool {
	held := 0
	for _, w := range l.mu.waiting {
		if w.table == table {
			held++
		}
	}
	return fair.Allows(held, maxWaiting-len(l.mu.waiting))
}

// enter takes a slot, and returns how long it had to wait.
func (l *lane) enter(ctx context.Context, table string) (time.Duration, error) {
	l.mu.Lock()
	if l.hasRoomLocked(table) {
		l.takeLocked(table)
		l.mu.Unlock()
		return 0, nil
	}
	if !l.mayWaitLocked(table) {
		l.mu.Unlock()
		return 0, ErrQueueFull
	}
	w := waiter{table, make(chan struct{})}
	l.mu.waiting = append(l.mu.waiting, w)
	l.mu.Unlock()

	began := time.Now()
	select {
	case <-w.admitted:
		return time.Since(began), nil
	case <-ctx.Done():
		l.withdraw(w)
		return time.Since(began), context.Cause(ctx)
	}
}

// withdraw takes w out of the queue, or gives back the slot that it has just got.
func (l *lane) withdraw(w waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.mu.waiting, w); i >= 0 {
		l.mu.waiting = slices.Delete(l.mu.waiting, i, i+1)
	} else {
		l.leaveLocked(w.table)
	}
}

func (l *lane) leave(table string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.leaveLocked(table)
}

func (l *lane) leaveLocked(table string) {
	// Choosing while the leaver still counts makes tables take turns at a single slot.
	next := l.nextLocked()
	l.mu.taken--
	if l.mu.byTable[table]--; l.mu.byTable[table] == 0 {
		delete(l.mu.byTable, table)
	}
	l.admitLocked(next)
	for l.admitLocked(l.nextLocked()) {
	}
}

// resize changes the number of slots. Those taken stay so.
func (l *lane) resize(slots int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.slots = slots; l.admitLocked(l.nextLocked()); {
	}
}

// nextLocked returns the place in the queue of whoever is first in line, or -1.
func (l *lane) nextLocked() int {
	next := -1
	for i, w := range l.mu.waiting {
		if next < 0 || l.mu.byTable[w.table] < l.mu.byTable[l.mu.waiting[next].table] {
			next = i
		}
	}
	return next
}

// admitLocked gives a slot to the waiter at a place, if there is room for it.
func (l *lane) admitLocked(place int) bool {
	if place < 0 || !l.hasRoomLocked(l.mu.waiting[place].table) {
		return false
	}
	w := l.mu.waiting[place]
	l.mu.waiting = slices.Delete(l.mu.waiting, place, place+1)
	l.takeLocked(w.table)
	close(w.admitted)
	return true
}

func (l *lane) takeLocked(table string) {
	if l.mu.byTable == nil {
		l.mu.byTable = map[string]int{}
	}
	l.mu.taken++
	l.mu.byTable[table]++
}

func (l *lane) load() (taken, waiting int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.mu.taken, len(l.mu.waiting)
}
