package replica

import (
	"math"
	"slices"

	"github.com/halitedb/halite/tsdb/sample"
)

// maxTerms is how far back a group's late samples can be told apart.
const maxTerms = 16

// holeTimeouts is how many timeouts make a hole in a leader's samples worth waiting for its standby.
const holeTimeouts = 10

// An election is what is settled about a group. It is never modified.
type election struct {
	Terms []term `json:"terms"` // the last is the leader's
	Next  int64  `json:"next"`  // the earliest start of another
	// Standby is about the time of the newest sample that another than the leader has sent.
	Standby int64 `json:"standby,omitempty"`
}

type term struct {
	Replica string `json:"replica"`
	From    int64  `json:"from"`
	Until   int64  `json:"until"`
}

func (e election) leader() term { return e.Terms[len(e.Terms)-1] }

// settles reports whether e decides all of a replica's samples up to a time.
func (e election) settles(replica string, newest int64) bool {
	switch {
	case len(e.Terms) == 0:
		return false
	case e.leader().Replica == replica:
		return newest <= e.leader().Until
	}
	return newest < e.Next
}

func (e election) isStandby(replica string) bool {
	return len(e.Terms) > 0 && e.leader().Replica != replica
}

// knowsOf reports whether e is recent enough to show that a claim's replica is there.
func (e election) knowsOf(c Claim, timeoutMillis int64) bool {
	return !e.isStandby(c.Replica) || c.Newest <= e.Standby+holeTimeouts*timeoutMillis/2
}

// leavesHole reports whether a claim of the leader passes over samples that a standby may have.
func (e election) leavesHole(c Claim, timeoutMillis int64) bool {
	hole := holeTimeouts * timeoutMillis
	return len(e.Terms) > 0 && c.Oldest > e.Next+hole && e.Standby >= e.Next-hole
}

// granting returns e with a term for a replica that has samples up to newest.
func (e election) granting(replica string, newest, timeoutMillis int64) election {
	granted := term{replica, e.Next, newest + timeoutMillis/3}
	terms := e.Terms[max(0, len(e.Terms)-maxTerms+1):]
	switch {
	case len(terms) == 0:
		granted.From = math.MinInt64
	case e.leader().Replica == replica:
		granted.From, terms = e.leader().From, e.Terms[:len(e.Terms)-1]
	}
	return election{append(slices.Clone(terms), granted), max(granted.Until+timeoutMillis/3+1, e.Next), e.Standby}
}

// A Tenure is the times at which a replica's samples are kept.
type Tenure []sample.Range

// Contains reports whether a sample at t is kept.
func (tenure Tenure) Contains(t int64) bool {
	for _, r := range tenure {
		if r.Contains(t) {
			return true
		}
	}
	return false
}

func (e election) tenureOf(replica string) (tenure Tenure) {
	for i, t := range slices.Backward(e.Terms) {
		if i == len(e.Terms)-1 {
			t.Until = math.MaxInt64 // samples from the future win no term, but are the leader's
		}
		if t.Replica == replica {
			tenure = append(tenure, sample.Range{Min: t.From, Max: t.Until})
		}
	}
	return tenure
}
