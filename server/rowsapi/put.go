package rowsapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/query/rows"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/sample"
)

const maxRefusals = 100

// A putter is the memory of one Put.
type putter struct {
	batch   regions.Batch
	samples []sample.Sample
	salts   []rowkey.Salt
}

var putters = sync.Pool{New: func() any { return new(putter) }}

// put makes each series one entry of a batch, which its region logs and applies at once.
func (c call) put(ctx context.Context, req *rowsv1.PutRequest) (*rowsv1.PutResponse, error) {
	p := putters.Get().(*putter)
	defer putters.Put(p)
	p.batch.Reset()
	p.salts = p.salts[:0]

	reply, check, refused := new(rowsv1.PutResponse), c.Table.SeriesCheck(), 0
	for i, series := range req.Series {
		err := p.add(series, check)
		if errors.Is(err, regions.ErrUnavailable) {
			return nil, err
		}
		if err == nil {
			continue
		}
		if refused++; refused <= maxRefusals {
			reply.Refusals = append(reply.Refusals, &rowsv1.PutResponse_Refusal{Series: uint32(i), Reason: status.Convert(err).Message()})
		}
	}
	written, err := c.sink.Write(ctx, c.Table, &p.batch)
	if err != nil {
		return nil, err
	}
	reply.Written, reply.Forwarded = uint32(p.batch.Samples.Len()-written.Refused), isAnyElsewhere(c.Table.Locations(), p.salts)

	var message string
	switch {
	case refused > 0:
		first := reply.Refusals[0]
		message = fmt.Sprintf("%d of %d series were refused, and %d cells stored; series %d: %s", refused, len(req.Series), reply.Written, first.Series, first.Reason)
	case written.Refused > 0:
		message = fmt.Sprintf("%d cells were refused, and %d stored: %v", written.Refused, reply.Written, written.Cause)
	default:
		return reply, nil
	}
	refusal, err := status.New(codes.InvalidArgument, message).WithDetails(reply)
	if err != nil {
		return nil, err
	}
	return nil, refusal.Err()
}

func (p *putter) add(series *rowsv1.Series, check *regions.SeriesCheck) error {
	set, family, err := rows.ParseSeries(series.GetLabels(), series.GetFamily())
	if err != nil {
		return err
	}
	if p.samples, err = decodeCells(p.samples[:0], series.GetCells(), series.GetFamily()); err != nil {
		return err
	}
	if err := check.Refusal(family, set, series.GetCells().GetTimes()); err != nil {
		return err
	}
	p.batch.Add(family, set, p.samples...)
	p.salts = append(p.salts, set.Salt())
	return nil
}

func isAnyElsewhere(locations []regions.Location, salts []rowkey.Salt) bool {
	return slices.ContainsFunc(salts, func(salt rowkey.Salt) bool {
		i, _ := slices.BinarySearchFunc(locations, salt, func(l regions.Location, s rowkey.Salt) int { return int(l.Span.Last) - int(s) })
		return i == len(locations) || !locations[i].Local
	})
}
