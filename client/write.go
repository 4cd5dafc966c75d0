package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/halitedb/halite/client/rowsv1"
)

// putBytes is the size at which Put starts another request.
const putBytes = 1 << 20

// A Series is some cells of one series and family, in any order of time.
type Series struct {
	Labels Labels
	Cells  []Cell
}

// A Refusal says why a series can never be stored as it is.
type Refusal struct {
	Labels Labels
	Reason string
}

// A RefusedError says that some series were refused, and all others stored.
type RefusedError struct {
	// Refusals has up to 100 for each request, so more series may have been refused.
	Refusals []Refusal
}

func (e *RefusedError) Error() string {
	first := e.Refusals[0]
	text := fmt.Sprintf("halite: refused %.300s: %s", first.Labels, first.Reason)
	if len(e.Refusals) > 1 {
		text += fmt.Sprintf(" (and at least %d more)", len(e.Refusals)-1)
	}
	return text
}

// GRPCStatus gives the error the code InvalidArgument.
func (e *RefusedError) GRPCStatus() *status.Status {
	return status.New(codes.InvalidArgument, e.Error())
}

// A shipment is the series for one server, in order.
type shipment struct {
	series   []*rowsv1.Series
	refusals []Refusal
}

// Put stores cells, and returns once they are durable and readable. Each Series
// is stored whole or not at all, and so must fit in a request: about 250,000 floats.
//
// After a *RefusedError all other series are stored. After another error any may
// be, and it is safe to send all again.
func (c *Client) Put(ctx context.Context, series ...Series) error {
	byOwner := map[string]*shipment{}
	owners := c.router.routes.Load() // one view, so that a series given twice stays in order
	for _, s := range series {
		if len(s.Cells) == 0 {
			continue
		}
		owner := owners.owner(s.Labels)
		if byOwner[owner] == nil {
			byOwner[owner] = new(shipment)
		}
		byOwner[owner].add(s)
	}
	var group errgroup.Group
	for owner, s := range byOwner {
		group.Go(func() error { return c.ship(ctx, owner, s) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var refusals []Refusal
	for _, s := range byOwner {
		refusals = append(refusals, s.refusals...)
	}
	if len(refusals) > 0 {
		return &RefusedError{refusals}
	}
	return nil
}

// add refuses what could not be encoded, which would fail its whole request.
func (s *shipment) add(series Series) {
	hasBadText := func(c Cell) bool { return !utf8.ValidString(c.Text) || !c.Exemplar.areValid() }
	if !series.Labels.areValid() || slices.ContainsFunc(series.Cells, hasBadText) {
		s.refusals = append(s.refusals, Refusal{series.Labels, "a label or a note is not valid UTF-8"})
		return
	}
	s.series = append(s.series, &rowsv1.Series{Labels: series.Labels, Family: series.Cells[0].Kind.Family(), Cells: encodeCells(series.Cells)})
}

func (l Labels) areValid() bool {
	for name, value := range l {
		if !utf8.ValidString(name) || !utf8.ValidString(value) {
			return false
		}
	}
	return true
}

// sizeOf returns at least the bytes that a series takes in a request.
func sizeOf(s *rowsv1.Series) int {
	const framing = 16
	size := 2*framing + proto.Size(s.Cells)
	for name, value := range s.Labels {
		size += framing + len(name) + len(value)
	}
	return size
}

func (c *Client) ship(ctx context.Context, owner string, s *shipment) error {
	for rest := s.series; len(rest) > 0; {
		n, size := 1, sizeOf(rest[0])
		for ; n < len(rest); n++ {
			if size += sizeOf(rest[n]); size > putBytes {
				break
			}
		}
		req := &rowsv1.PutRequest{Series: rest[:n]}
		rest = rest[n:]
		if n == 1 && proto.Size(req) > rowsv1.MaxRequestBytes {
			s.refusals = append(s.refusals, Refusal{req.Series[0].Labels, "its cells do not fit in one request: give them as several Series"})
			continue
		}
		var reply *rowsv1.PutResponse
		err := c.call(ctx, owner, func(server rowsv1.RowsClient) (err error) {
			reply, err = server.Put(ctx, req)
			return err
		})
		if err != nil {
			if reply = s.noteRefusals(req, err); reply == nil {
				return err
			}
		}
		if reply.Forwarded {
			c.router.refresh()
		}
	}
	return nil
}

// noteRefusals returns the reply that an error carries, if the rest of the request was stored.
func (s *shipment) noteRefusals(req *rowsv1.PutRequest, err error) *rowsv1.PutResponse {
	failure := status.Convert(err)
	for _, detail := range failure.Details() {
		reply, ok := detail.(*rowsv1.PutResponse)
		if !ok {
			continue
		}
		for _, r := range reply.Refusals {
			reason := cmp.Or(r.Reason, "the reply had room only for the reasons of earlier series")
			s.refusals = append(s.refusals, Refusal{req.Series[min(int(r.Series), len(req.Series)-1)].Labels, reason})
		}
		if len(reply.Refusals) == 0 {
			s.refusals = append(s.refusals, Refusal{Reason: failure.Message()})
		}
		return reply
	}
	return nil
}

// Delete hides what has been written so far to the series that match a selector,
// in every family, from one time to another. A zero time leaves that end open.
// After an error it may have reached only some regions, and should be repeated.
func (c *Client) Delete(ctx context.Context, selector string, from, to time.Time) error {
	return c.trySeeds(func(server rowsv1.RowsClient) error {
		_, err := server.Delete(ctx, &rowsv1.DeleteRequest{Selector: selector, MinTime: bound(from), MaxTime: bound(to)})
		return err
	})
}
