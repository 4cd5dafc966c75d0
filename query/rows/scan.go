package rows

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/query/control"
)

// pageAge is how long rows wait for others, when few pass the filter.
const pageAge = time.Second

// Scan passes pages to send, at least one, and one at a time. A page is valid only during that call.
//
// A scan may last for hours, at its reader's pace. So it runs as one query after
// another, each of which resumes where the last ended, as a caller would by page
// key. None keeps runs or memory past the server's time limit, even if send blocks.
func (r Reader) Scan(ctx context.Context, req *rowsv1.ScanRequest, send func(Page) error) error {
	s := &scan{Reader: r, send: send, page: newPager(req.Compact)}
	defer s.page.release()
	s.question = scanQuestion{
		Order: order{req.OldestFirst}, Versions: parseVersions(req.Versions), KeysOnly: req.KeysOnly,
		Limit: cmp.Or(int(req.Limit), math.MaxInt),
	}
	after, err := s.question.Order.parsePageKey(r.Table.ID(), req.PageKey)
	if err != nil {
		return err
	}
	if after != nil {
		s.question.After = []Position{*after}
	}
	for {
		s.advanced = false
		err := r.asQuery(ctx, describe("rows_scan", req.Filter), func(ctx context.Context, account *control.Query) (err error) {
			if s.question.Filter, err = parseFilter(account, req.Filter); err != nil {
				return err
			}
			return s.advance(ctx)
		})
		if sendErr := s.awaitSend(); sendErr != nil {
			return sendErr
		}
		_, timedOut := errors.AsType[control.TimeoutError](err)
		switch {
		case s.ended:
			return nil
		case err != nil && (!timedOut || !s.advanced):
			return err
		}
	}
}

func describe(kind string, f *rowsv1.Filter) control.Request {
	f = cmp.Or(f, new(rowsv1.Filter))
	return control.Request{Kind: kind, Text: f.Selector, Start: listedTime(f.MinTime), End: listedTime(f.MaxTime)}
}

type scan struct {
	Reader
	question scanQuestion // for what has not been sent yet
	send     func(Page) error
	page     *pager

	sent     chan struct{} // closed once send has given the page back
	sendErr  error
	advanced bool // the current query has sent a page
	ended    bool // the last page has been handed to send
}

// advance sends pages until the scan ends, or a good part of the query's time is spent.
func (s *scan) advance(ctx context.Context) error {
	question := s.question // the regions' own, as the scan's changes
	streams, err := scanRegions.Streams(ctx, s.Table, question.Filter.Salts, &question)
	if err != nil {
		return err
	}
	s.page.turn()
	s.page.forget() // the last query may have numbered rows that it never sent
	sent, reserved := time.Now(), 0
	enough := sent.Add(s.Control.Options().Timeout / 4)
	for row, err := range merged(streams, question.Order) {
		if err != nil {
			return err
		}
		s.page.append(*row)
		if err := reserve(ctx, &reserved, s.page.remembered+2*s.page.bytes); err != nil { // the page and its encoding
			return err
		}
		if len(s.page.rows) < s.question.Limit && s.page.bytes < pageBytes && time.Since(sent) < pageAge {
			continue
		}
		s.question.After, s.question.Limit = []Position{row.Position}, s.question.Limit-len(s.page.rows)
		s.advanced, s.ended = true, s.question.Limit == 0
		err := s.sendPage(ctx, question.Order.pageKey(s.Table.ID(), row.Position))
		if sent = time.Now(); err != nil || s.ended || sent.After(enough) {
			return err
		}
	}
	s.ended = true
	return s.sendPage(ctx, "")
}

// sendPage waits for send only until ctx ends, and lets other queries have
// its turn meanwhile. A failure of send stays for awaitSend.
func (s *scan) sendPage(ctx context.Context, next string) error {
	sent := make(chan struct{})
	s.sent = sent
	go func() {
		defer close(sent)
		s.sendErr = s.send(s.page.page(next))
	}()
	if err := control.FromContext(ctx).Await(sent); err != nil {
		return err
	}
	s.page.turn()
	return s.sendErr
}

func (s *scan) awaitSend() error {
	if s.sent != nil {
		<-s.sent
	}
	return s.sendErr
}
