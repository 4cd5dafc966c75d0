package regions

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/halitedb/halite/rowkey"
)

// Peers are the other servers of a cluster, as a Store needs them.
type Peers interface {
	// Locations returns where a table's regions were last heard to be, in order
	// of salt, and a channel that is closed when there is news.
	Locations(table uint64) ([]Location, <-chan struct{})
	// Serving returns an error unless this server is sure that its regions are still its own.
	Serving() error
	// Send hands a request to Store.Answer on another server, and does not wait
	// for the reply, which lasts until ctx ends. It does not keep the request.
	Send(ctx context.Context, address string, request []byte) (io.Reader, error)
}

// ErrNotSent marks a failure of Peers.Send after which the request cannot arrive.
var ErrNotSent = errors.New("the request was not sent")

// SetPeers lets the store's tables reach the regions on other servers. Call it before any table is used.
func (s *Store) SetPeers(p Peers) { s.peers = p }

// A Location says where a region is served.
type Location struct {
	Region uint64
	Span   rowkey.Span
	// Address is the host and port of its server; empty on a single node, and while the region has none.
	Address string
	Local   bool
}

// Locations returns where t's regions are, as far as this server knows, in order of salt.
func (t *Table) Locations() (locations []Location) {
	if peers := t.store.peers; peers != nil {
		locations, _ = peers.Locations(t.id)
		return locations
	}
	for _, r := range t.regionList() {
		locations = append(locations, Location{Region: r.ID(), Span: r.Span(), Local: true})
	}
	return locations
}

// errMoved says that a call was not carried out, and should go to another server or come later.
var errMoved = errorOf(ErrUnavailable, "it is between two servers")

// serving returns errMoved unless this server may answer for its regions.
func (s *Store) serving() error {
	if s.peers == nil {
		return nil
	}
	if err := s.peers.Serving(); err != nil {
		return errorOf(errMoved, "%w", err)
	}
	return nil
}

// A leg is the part of a call that goes to one server.
type leg struct {
	spans   []rowkey.Span
	address string // empty if they have no server
	local   bool
}

// legsOf divides spans, which do not overlap, among servers. Each salt is in exactly one leg.
func legsOf(spans []rowkey.Span, locations []Location) []leg {
	var legs []leg
	byAddress := map[string]int{}
	add := func(span rowkey.Span, at Location) {
		i, seen := byAddress[at.Address]
		if !seen {
			i, legs = len(legs), append(legs, leg{address: at.Address, local: at.Local})
			byAddress[at.Address] = i
		}
		legs[i].spans = append(legs[i].spans, span)
	}
	for _, span := range spans {
		found := overlapping(locations, span)
		if !areContiguous(found, span) {
			add(span, Location{})
			continue
		}
		for _, l := range found {
			add(rowkey.Span{First: max(span.First, l.Span.First), Last: min(span.Last, l.Span.Last)}, l)
		}
	}
	return legs
}

func overlapping(locations []Location, span rowkey.Span) []Location {
	from, _ := slices.BinarySearchFunc(locations, span.First, func(l Location, s rowkey.Salt) int { return int(l.Span.Last) - int(s) })
	to := from
	for to < len(locations) && locations[to].Span.First <= span.Last {
		to++
	}
	return locations[from:to]
}

// areContiguous reports whether locations cover span without a gap or an overlap.
func areContiguous(locations []Location, span rowkey.Span) bool {
	for i := 1; i < len(locations); i++ {
		if int(locations[i].Span.First) != int(locations[i-1].Span.Last)+1 {
			return false
		}
	}
	return len(locations) > 0 && locations[0].Span.First <= span.First && locations[len(locations)-1].Span.Last >= span.Last
}

// hasLeft reports whether the leg's server is no longer listed for any of its salts.
func (l leg) hasLeft(locations []Location) bool {
	return !slices.ContainsFunc(legsOf(l.spans, locations), func(now leg) bool { return now.address == l.address })
}

// patience is how long a call waits for a region to get a server. It outlasts a
// hand-over, and stays well under the time-outs of senders.
const patience = 5 * time.Second

// A starter sends a call on its legs, and returns the functions that await each.
type starter func(ctx context.Context, legs []leg) (finish []func() error)

// dispatch carries out a call for each of the spans exactly once, following regions that move.
func (t *Table) dispatch(ctx context.Context, spans []rowkey.Span, start starter) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var deadline time.Time
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		locations, news := t.store.peers.Locations(t.id)
		legs := legsOf(spans, locations)
		spans = nil
		var cause error
		for i, finish := range start(ctx, legs) {
			began := time.Now()
			err := finish()
			if err == nil {
				if !deadline.IsZero() { // work on one leg is no waiting for another
					deadline = deadline.Add(time.Since(began))
				}
				continue
			}
			if deadline.IsZero() {
				deadline = time.Now().Add(patience)
			}
			if err = t.judge(ctx, legs[i], err, deadline); !errors.Is(err, errMoved) {
				return err
			}
			spans, cause = append(spans, legs[i].spans...), err
		}
		if spans == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return t.errUnreachable(spans, cause)
		}
		select {
		case <-news:
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// A silence is the failure of a server to answer. The call may yet be carried out there.
type silence struct{ error }

// judge returns errMoved if a failed leg can be tried again. After a silence that
// is only once its server has lost all of it: else the first try could land after the second.
func (t *Table) judge(ctx context.Context, l leg, err error, deadline time.Time) error {
	if t.dropped.Load() {
		return errNoTable(t.name)
	}
	quiet, isSilence := errors.AsType[silence](err)
	if !isSilence {
		return err
	}
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	switch {
	case t.awaitMove(waiting, l):
		return errorOf(errMoved, "%w", quiet.error)
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return t.errUnreachable(l.spans, quiet.error)
}

// awaitMove reports whether all of a leg leaves its server before ctx ends.
func (t *Table) awaitMove(ctx context.Context, l leg) bool {
	for {
		locations, news := t.store.peers.Locations(t.id)
		if l.hasLeft(locations) {
			return true
		}
		select {
		case <-news:
		case <-ctx.Done():
			return false
		}
	}
}

// errUnreachable is final: it does not wrap its cause, which would be tried again.
func (t *Table) errUnreachable(spans []rowkey.Span, cause error) error {
	return errorOf(ErrUnavailable, "region %s of table %s cannot be reached: %s", spans[0], t.name, cause.Error())
}
