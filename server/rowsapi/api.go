package rowsapi

import (
	"context"

	"google.golang.org/grpc/status"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/failure"
	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/query/rows"
	"github.com/halitedb/halite/regions"
)

// An API is what the calls work with.
type API struct {
	Sink    *ingest.Sink
	Control *control.Controller
}

// A call is one request, whichever way it came.
type call struct {
	rows.Reader
	sink *ingest.Sink
}

func (a *API) call(table *regions.Table, client string) call {
	return call{rows.Reader{Control: a.Control, Table: table, Client: client}, a.Sink}
}

func (c call) get(ctx context.Context, req *rowsv1.GetRequest) (*rowsv1.GetResponse, error) {
	found, forwarded, err := c.Get(ctx, req)
	if err != nil {
		return nil, err
	}
	encoded, err := encodeRows(rows.Page{Rows: found}, false)
	return &rowsv1.GetResponse{Rows: encoded, Forwarded: forwarded}, err
}

func (c call) scan(ctx context.Context, req *rowsv1.ScanRequest, send func(*rowsv1.ScanResponse) error) error {
	return c.Scan(ctx, req, func(page rows.Page) error {
		encoded, err := encodeRows(page, req.Compact)
		if err != nil {
			return err
		}
		return send(&rowsv1.ScanResponse{Rows: encoded, NextPageKey: page.Next})
	})
}

func (c call) count(ctx context.Context, req *rowsv1.CountRequest) (*rowsv1.CountResponse, error) {
	n, err := c.Count(ctx, req)
	return &rowsv1.CountResponse{Series: n.Series, Rows: n.Rows, Cells: n.Cells}, err
}

func (c call) delete(ctx context.Context, req *rowsv1.DeleteRequest) (*rowsv1.DeleteResponse, error) {
	within, err := rows.ParseRange(req.MinTime, req.MaxTime)
	if err != nil {
		return nil, err
	}
	selectors, err := promapi.ParseSelectors([]string{req.Selector})
	if err != nil {
		return nil, invalidf("a delete needs a selector with a matcher that is not empty: %w", err)
	}
	return new(rowsv1.DeleteResponse), c.Table.Delete(ctx, selectors, within)
}

func (c call) regions(context.Context, *rowsv1.RegionsRequest) (*rowsv1.RegionsResponse, error) {
	reply := new(rowsv1.RegionsResponse)
	for _, l := range c.Table.Locations() {
		reply.Regions = append(reply.Regions, &rowsv1.Region{Id: l.Region, Salts: l.Span.String(), Address: l.Address})
	}
	return reply, nil
}

func invalidf(format string, args ...any) error { return failure.Invalid.Errorf(format, args...) }

// grpcError gives an error the code of its class, unless it has a code.
func grpcError(err error) error {
	if _, hasCode := status.FromError(err); hasCode {
		return err
	}
	return status.Error(failure.Of(err, failure.Internal).Code(), err.Error())
}

var errTooLarge = invalidf("the request is over the limit of %d MiB: send fewer cells in each", rowsv1.MaxRequestBytes>>20)
