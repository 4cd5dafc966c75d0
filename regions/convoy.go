package regions

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"slices"
	"sync"
	"time"

	"github.com/halitedb/halite/tsdb/field"
)

// A call costs two servers as much as forwarding a thousand samples does, and each write
// has a parcel for every server. So the parcels of concurrent writes travel together. They
// lose no time by waiting for each other, as long as they arrive before the next upload
// of the WAL, which busy servers all start at the same instant.
//
// The part for a server's own regions waits too. Once it is applied, any read that sees
// it must wait for that upload, so the later the better.
const (
	// convoyLead is how long before that a convoy leaves: the time to travel and be
	// applied, and room for clocks that differ.
	convoyLead = 15 * time.Millisecond
	// convoyBytes is the size at which it leaves at once, for more would save little.
	convoyBytes = 60_000
)

// nextDeparture returns until when parcels may wait, or zero if they should leave at once.
func (s *Store) nextDeparture() time.Time {
	if s.peers != nil && s.tenancy != nil {
		if departure := s.tenancy.log.NextUpload().Add(-convoyLead); time.Until(departure) > 0 {
			return departure
		}
	}
	return time.Time{}
}

// A convoy is one call with the parcels of several writes.
type convoy struct {
	leg
	hurry  chan struct{}
	cancel context.CancelFunc

	// These are guarded by convoys.mu, and the first two are fixed once it has left.
	request *[]byte
	parcels int
	awaited int // by how many writes

	arrived  chan struct{} // closed once the rest is set
	outcomes []outcome
	err      error
}

// An outcome is what has become of a parcel.
type outcome struct {
	verdicts []byte
	err      error
}

// convoys are those of a table that still take parcels.
type convoys struct {
	mu        sync.Mutex
	byAddress map[string]*convoy
}

var convoyRequests = sync.Pool{New: func() any { return new([]byte) }}

// board has a copy of a parcel leave by a time, and returns the function that awaits its verdicts.
func (t *Table) board(ctx context.Context, l leg, parcel []byte, departure time.Time) (await func() ([]byte, error)) {
	all := &t.convoys
	all.mu.Lock()
	defer all.mu.Unlock()
	c := all.byAddress[l.address]
	if c == nil || c.local != l.local || !slices.Equal(c.spans, l.spans) {
		c = t.newConvoy(l, departure)
	}
	seat := c.parcels
	*c.request, c.parcels, c.awaited = field.AppendSized(*c.request, parcel), c.parcels+1, c.awaited+1
	if len(*c.request) >= convoyBytes || time.Until(departure) <= 0 {
		all.remove(c)
		close(c.hurry)
	}
	stay := context.AfterFunc(ctx, func() { all.abandon(c) })
	return func() ([]byte, error) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-c.arrived:
		}
		if stay(); c.err != nil {
			return nil, c.err
		}
		return c.outcomes[seat].verdicts, c.outcomes[seat].err
	}
}

// newConvoy needs t.convoys.mu. The convoy ends with its call, or once no write awaits it.
func (t *Table) newConvoy(l leg, departure time.Time) *convoy {
	ctx, cancel := context.WithCancel(context.Background())
	c := &convoy{leg: l, hurry: make(chan struct{}), cancel: cancel, request: convoyRequests.Get().(*[]byte), arrived: make(chan struct{})}
	*c.request = t.appendCall((*c.request)[:0], writeProcedure, l.spans)
	all, header := &t.convoys, len(*c.request)
	if all.byAddress == nil {
		all.byAddress = map[string]*convoy{}
	}
	all.byAddress[l.address] = c
	go func() {
		defer cancel()
		defer close(c.arrived)
		select {
		case <-time.After(time.Until(departure)):
		case <-c.hurry:
		case <-ctx.Done():
		}
		all.mu.Lock()
		all.remove(c)
		all.mu.Unlock()
		switch {
		case ctx.Err() != nil:
			c.err = ctx.Err()
		case l.local:
			c.outcomes, c.err = t.receive(ctx, (*c.request)[header:])
		default:
			c.outcomes, c.err = t.send(ctx, l, *c.request).outcomes(c.parcels)
		}
		if cap(*c.request) <= 4*convoyBytes {
			convoyRequests.Put(c.request)
		}
	}()
	return c
}

// remove needs all.mu.
func (all *convoys) remove(c *convoy) {
	if all.byAddress[c.address] == c {
		delete(all.byAddress, c.address)
	}
}

// abandon notes that a write has given up on a convoy.
func (all *convoys) abandon(c *convoy) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if c.awaited--; c.awaited == 0 {
		all.remove(c)
		c.cancel()
	}
}

// outcomes reads the reply to a convoy.
func (c *farCall) outcomes(parcels int) ([]outcome, error) {
	var answer []byte
	err := c.each(func(reply *bufio.Reader) (err error) {
		if answer, err = readSized(reply); err != nil {
			return c.broken(err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	outcomes, r := make([]outcome, parcels), field.Reader{Rest: answer}
	for i := range outcomes {
		outcomes[i].verdicts = r.Sized()
		if failure := r.Sized(); len(failure) > 0 {
			var far farError
			if gob.NewDecoder(bytes.NewReader(failure)).Decode(&far) != nil {
				return nil, errMalformedCall
			}
			outcomes[i].err = far
		}
	}
	if r.Failed {
		return nil, errMalformedCall
	}
	return outcomes, nil
}
