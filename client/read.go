package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"math"
	"time"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/rowkey"
)

// ErrNotFound says that a series has no cell.
var ErrNotFound = errors.New("halite: no such cell")

// Latest returns the newest sample of a series, or ErrNotFound. It is of
// KindStale if the series' source has marked it as ended.
func (c *Client) Latest(ctx context.Context, labels Labels) (Cell, error) {
	rows, err := c.Get(ctx, Get{Labels: labels})
	if err != nil {
		return Cell{}, err
	}
	if len(rows) == 0 || rows[0].Cells.Len() == 0 {
		return Cell{}, ErrNotFound
	}
	return rows[0].Cells.At(0), nil
}

// A Get asks for the newest cell of one series in a time range, or for all.
type Get struct {
	Labels   Labels // all that the series has
	Family   Family
	From, To time.Time // both included; the zero time leaves that end open
	All      bool
	Versions int // the most of each cell, the current one included
}

// Get returns a row for each day that has such cells, oldest first.
func (c *Client) Get(ctx context.Context, g Get) ([]Row, error) {
	req := &rowsv1.GetRequest{Labels: g.Labels, Family: g.Family, MinTime: bound(g.From), MaxTime: bound(g.To), All: g.All, Versions: atMost(g.Versions)}
	var reply *rowsv1.GetResponse
	err := c.call(ctx, c.router.routes.Load().owner(g.Labels), func(server rowsv1.RowsClient) (err error) {
		reply, err = server.Get(ctx, req)
		return err
	})
	if err != nil {
		return nil, err
	}
	if reply.Forwarded {
		c.router.refresh()
	}
	return new(expander).rowsOf(reply.Rows)
}

func bound(t time.Time) *int64 {
	if t.IsZero() {
		return nil
	}
	return new(t.UnixMilli())
}

func atMost(n int) uint32 { return uint32(min(max(int64(n), 0), math.MaxUint32)) }

// A Filter chooses cells, inside the regions. All of its parts must hold; the zero value chooses all samples.
type Filter struct {
	Selector string    // as in PromQL, such as up{job=~"api|web"}
	From, To time.Time // both included; the zero time leaves that end open
	// StartKey is the first row key to read, and StopKey the first not to. They
	// apply to every salt, so their own are ignored.
	StartKey, StopKey *rowkey.Key
	// Salts are those of one Region, to read that alone. They stay valid when it splits.
	Salts    *rowkey.Span
	Families []Family // Samples if empty
	Values   []Comparison
}

// A Comparison passes the floats, integers and exemplars whose value stands so to Value.
// An integer is compared exactly, but Value cannot be every integer past 2^53.
type Comparison struct {
	Op    string // one of < <= == != >= >
	Value float64
}

func (f Filter) encode() *rowsv1.Filter {
	wire := &rowsv1.Filter{Selector: f.Selector, MinTime: bound(f.From), MaxTime: bound(f.To), Families: f.Families}
	if f.StartKey != nil {
		wire.StartKey = f.StartKey.String()
	}
	if f.StopKey != nil {
		wire.StopKey = f.StopKey.String()
	}
	if f.Salts != nil {
		wire.Salts = f.Salts.String()
	}
	for _, c := range f.Values {
		wire.Values = append(wire.Values, &rowsv1.Comparison{Op: c.Op, Value: c.Value})
	}
	return wire
}

// A Scan asks for rows. They come metric by metric, and day by day within each.
type Scan struct {
	Filter
	OldestFirst bool // of days, and of the cells in a row
	Versions    int  // the most of each cell, the current one included
	KeysOnly    bool
	Limit       int    // the most rows, if above 0
	PageKey     string // go on after an earlier Page
}

// A Page is some rows of a scan.
type Page struct {
	Rows []Row
	// Next is the PageKey for the rows after these. It is empty if there are none.
	// It stays valid on any server, whatever becomes of the table's regions.
	Next string
}

// Scan yields rows as they arrive, and an error as its last element. The caller may keep them.
func (c *Client) Scan(ctx context.Context, s Scan) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for page, err := range c.Pages(ctx, s) {
			if err != nil {
				yield(Row{}, err)
				return
			}
			for _, row := range page.Rows {
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}

// Page returns all rows of a scan at once, which suits one with a Limit.
func (c *Client) Page(ctx context.Context, s Scan) (all Page, _ error) {
	for page, err := range c.Pages(ctx, s) {
		if err != nil {
			return Page{}, err
		}
		all = Page{append(all.Rows, page.Rows...), page.Next}
	}
	return all, nil
}

// Pages is Scan in pieces as the server sends them, for a job that notes how far it has come.
func (c *Client) Pages(ctx context.Context, s Scan) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		scan := &scanner{req: &rowsv1.ScanRequest{
			Filter: s.encode(), OldestFirst: s.OldestFirst, Versions: atMost(s.Versions), KeysOnly: s.KeysOnly,
			Limit: atMost(s.Limit), PageKey: s.PageKey, Compact: true,
		}}
		for !scan.ended {
			page, err := scan.next(ctx, c)
			if !yield(page, err) || err != nil {
				return
			}
		}
	}
}

// A scanner keeps its request up to date with what has arrived, so that it can be sent again.
type scanner struct {
	expander
	req    *rowsv1.ScanRequest
	stream rowsv1.Rows_ScanClient
	ended  bool
}

func (s *scanner) next(ctx context.Context, c *Client) (Page, error) {
	var reply *rowsv1.ScanResponse
	var err error
	if s.stream != nil {
		reply, err = s.stream.Recv()
	}
	if s.stream == nil || isPassing(err) {
		err = c.call(ctx, "", func(server rowsv1.RowsClient) (err error) {
			if s.stream, err = server.Scan(ctx, s.req); err == nil {
				reply, err = s.stream.Recv()
			}
			return err
		})
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return Page{}, err
	}
	s.req.PageKey, s.ended = reply.NextPageKey, reply.NextPageKey == ""
	if s.req.Limit > 0 {
		s.req.Limit -= min(s.req.Limit, uint32(len(reply.Rows)))
		s.ended = s.ended || s.req.Limit == 0
	}
	if s.ended {
		_, _ = s.stream.Recv() // lets the call end well, and not as cancelled
	}
	rows, err := s.rowsOf(reply.Rows)
	return Page{rows, reply.NextPageKey}, err
}

// Counts are the size of what a Filter chooses. A series counts once in each family.
type Counts struct{ Series, Rows, Cells uint64 }

// Count counts what a Scan with the same filter would return.
func (c *Client) Count(ctx context.Context, f Filter) (Counts, error) {
	var reply *rowsv1.CountResponse
	err := c.call(ctx, "", func(server rowsv1.RowsClient) (err error) {
		reply, err = server.Count(ctx, &rowsv1.CountRequest{Filter: f.encode()})
		return err
	})
	return Counts{reply.GetSeries(), reply.GetRows(), reply.GetCells()}, err
}
