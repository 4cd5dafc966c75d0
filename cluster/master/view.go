package master

import (
	"cmp"
	"fmt"

	"github.com/halitedb/halite/rowkey"
)

// A ServerID names one incarnation of a server. Once its lease has ended, it never returns.
type ServerID string

// A Mode says whether a server wants regions.
type Mode string

// The modes of a server.
const (
	Active   Mode = "active"
	Draining Mode = "draining" // takes regions only if no other server can
	Leaving  Mode = "leaving"  // takes none
)

// A Server is a member of the cluster, as it describes itself.
type Server struct {
	ID      ServerID `json:"id"`
	Address string   `json:"address"`
	Mode    Mode     `json:"mode"`
	// CutOff is set while it cannot reach the bucket.
	CutOff bool `json:"cutOff,omitzero"`
}

// Willing reports whether s should be given regions.
func (s Server) Willing() bool { return s.Mode == Active && !s.CutOff }

// A Range is some of a table's salts.
type Range struct {
	Table uint64      `json:"table"`
	Span  rowkey.Span `json:"span"`
}

// Compare orders ranges by table and salt. Those that overlap compare as equal.
func (r Range) Compare(o Range) int {
	switch {
	case r.Table != o.Table:
		return cmp.Compare(r.Table, o.Table)
	case r.Span.Last < o.Span.First:
		return -1
	case r.Span.First > o.Span.Last:
		return 1
	}
	return 0
}

// Covers reports whether all of o lies in r.
func (r Range) Covers(o Range) bool { return r.Table == o.Table && r.Span.Covers(o.Span) }

func (r Range) String() string { return fmt.Sprintf("%d/%s", r.Table, r.Span) }

// A State is how far the owner of a range has got with it.
type State string

// The states of an assignment.
const (
	Opening State = "opening"
	Open    State = "open"
	Closing State = "closing"
)

// A Cause is why a range came to its owner.
type Cause string

// The causes of an assignment.
const (
	Creation Cause = "creation"
	Failover Cause = "failover"
	Drain    Cause = "drain"
	Balance  Cause = "balance"
	Operator Cause = "operator" // which the balancer leaves alone
)

// An Assignment gives a range to a server.
type Assignment struct {
	Range
	Owner ServerID `json:"owner"`
	State State    `json:"state"`
	Next  ServerID `json:"next,omitempty"` // while closing
	Cause Cause    `json:"cause"`
	// Revision changes whenever the assignment is stored. It is 0 before that.
	Revision int64 `json:"-"`
}

// MovedTo returns what asks the owner of an open range to hand it to another.
func (a Assignment) MovedTo(next ServerID, cause Cause) Assignment {
	a.State, a.Next, a.Cause = Closing, next, cause
	return a
}

// Done returns what the owner stores once it has done as a's state asks.
func (a Assignment) Done() Assignment {
	if a.State == Closing {
		a.Owner, a.Next, a.State = a.Next, "", Opening
	} else {
		a.State = Open
	}
	return a
}

// A View is the cluster at one moment. Step does not change it.
type View struct {
	Servers     []Server     // those with a lease, oldest first
	Assignments []Assignment // in order
	// Regions are the catalog's, in order, as read after the election or later.
	Regions []Range
}

// A Change replaces one assignment, atomically.
type Change struct {
	Old Assignment   // only a range, if it had none
	New []Assignment // none, one, or its two halves
}

// A Plan is the work that a Step asks for.
type Plan struct {
	Changes []Change
	// Splits are regions that their owners should halve, if their series would divide.
	Splits []Assignment
	// Collect asks for the bucket's unused objects to be deleted.
	Collect bool
}
