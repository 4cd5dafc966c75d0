package regions

import (
	"math"
	"sort"
	"sync"
)

// changes are those of this server's regions, and those of the whole table as far as it has heard.
type changes struct{ own, all changeLog }

// note records a change to this server's regions.
func (c *changes) note(oldest int64) {
	c.own.note(oldest)
	c.all.note(oldest)
}

// A changeLog tells caches of query results how far back a table has changed.
// Live writes touch only the present, so older results stay valid.
type changeLog struct {
	mu      sync.Mutex
	version uint64
	// marks ascend in both fields: a change makes all before it with later times moot.
	marks []changeMark
}

type changeMark struct {
	version uint64
	oldest  int64
}

// note records a change, already visible, to samples from a time on.
func (c *changeLog) note(oldest int64) {
	const mostMarks, markMillis = 4096, 1000
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version++
	n := len(c.marks)
	for n > 0 && c.marks[n-1].oldest >= oldest {
		n--
	}
	// Merging marks only overstates how far back a change reached. One for each
	// second of live writes keeps the last hour sharp, however many writes there are.
	if n > 0 && uint64(oldest-c.marks[n-1].oldest) < markMillis {
		n, oldest = n-1, c.marks[n-1].oldest
	}
	if n == mostMarks {
		for i := range mostMarks / 2 {
			c.marks[i] = changeMark{c.marks[2*i+1].version, c.marks[2*i].oldest}
		}
		n = mostMarks / 2
	}
	c.marks = append(c.marks[:n], changeMark{c.version, oldest})
}

func (c *changeLog) latest() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.version
}

func (c *changeLog) oldestSince(version uint64) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := sort.Search(len(c.marks), func(i int) bool { return c.marks[i].version > version }); i < len(c.marks) {
		return c.marks[i].oldest
	}
	return math.MaxInt64
}

// Version returns a number that grows with each change to the table. Read it
// before a query whose result is to be cached, and after Refresh.
func (t *Table) Version() uint64 { return t.changes.all.latest() }

// OldestChangeSince returns a time before which no write or delete has touched
// the table since a version; math.MaxInt64 if nothing has changed. It does not
// cover expiry and downsampling: see Horizon.
func (t *Table) OldestChangeSince(version uint64) int64 { return t.changes.all.oldestSince(version) }
