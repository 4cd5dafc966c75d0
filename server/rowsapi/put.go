package rowsapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/ingest/wire"
	"github.com/halitedb/halite/query/rows"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	maxRefusals = 100
	// trailerReasonBytes keeps a status within the 8 KiB of trailers that most gRPC clients take.
	trailerReasonBytes = 2 << 10
)

// A putter is the memory of one Put.
type putter struct {
	batch   regions.Batch
	series  wireSeries
	sets    []byte // of all entries of the batch
	samples []sample.Sample
	salts   []rowkey.Salt // of each entry of the batch
	places  []uint32      // of each entry, in the request
	limited []int         // entries that the write has refused
}

var putters = sync.Pool{New: func() any { return new(putter) }}

// put makes each series one entry of a batch, which its region logs and applies at once.
// It takes an encoded PutRequest, as decoding the labels into maps would cost ten times the write.
func (c call) put(ctx context.Context, request []byte) (*rowsv1.PutResponse, error) {
	p := putters.Get().(*putter)
	defer putters.Put(p)
	p.batch.Reset()
	p.sets, p.salts, p.places, p.limited = p.sets[:0], p.salts[:0], p.places[:0], p.limited[:0]
	p.batch.OnRefused = func(entry int) { p.limited = append(p.limited, entry) }

	reply, check, refused := new(rowsv1.PutResponse), c.Table.SeriesCheck(), 0
	refuse := func(place uint32, err error) {
		if refused++; refused <= maxRefusals {
			reply.Refusals = append(reply.Refusals, &rowsv1.PutResponse_Refusal{Series: place, Reason: err.Error()})
		}
	}
	f, count := wire.Fields{Rest: request}, uint32(0)
	for f.Next() {
		if f.Tag != putSeriesTag {
			f.Skip(1)
			continue
		}
		if f.Check(p.series.read(f.Bytes)); f.Err != nil {
			break
		}
		switch err := p.add(check); {
		case err == nil:
			p.places = append(p.places, count)
		case errors.Is(err, regions.ErrUnavailable):
			return nil, err
		default:
			refuse(count, err)
		}
		count++
	}
	if f.Err != nil {
		return nil, invalidf("the request: %w", f.Err)
	}
	written, err := c.sink.Write(ctx, c.Table, &p.batch)
	if err != nil {
		return nil, err
	}
	reply.Written, reply.Forwarded = uint32(p.batch.Samples.Len()-written.Refused), isAnyElsewhere(c.Table.Locations(), p.salts)
	if written.Refused > 0 {
		slices.Sort(p.limited)
		limited, cause := slices.Compact(p.limited), written.Cause
		if len(limited) > 1 { // a write gives only one cause
			cause = fmt.Errorf("the table refused %d series, one of them because: %w", len(limited), cause)
		}
		for _, entry := range limited {
			refuse(p.places[entry], cause)
		}
	}
	if refused == 0 && written.Refused == 0 {
		return reply, nil
	}
	message := fmt.Sprintf("%d cells were refused, and %d stored: %v", written.Refused, reply.Written, written.Cause)
	if refused > 0 {
		first := reply.Refusals[0]
		message = fmt.Sprintf("%d of %d series were refused, and %d cells stored; series %d: %s", refused, count, reply.Written, first.Series, first.Reason)
	}
	return nil, &putError{message, reply}
}

// A putError says that some series were refused, and the others stored.
type putError struct {
	message string
	reply   *rowsv1.PutResponse
}

func (e *putError) Error() string { return e.message }

// GRPCStatus has the reply as its detail, with as many reasons as fit.
func (e *putError) GRPCStatus() *status.Status {
	reply, room := proto.CloneOf(e.reply), trailerReasonBytes
	for _, r := range reply.Refusals {
		if room -= len(r.Reason); room < 0 {
			r.Reason = ""
		}
	}
	refusal, err := status.New(codes.InvalidArgument, e.message).WithDetails(reply)
	if err != nil {
		return status.Convert(err)
	}
	return refusal
}

// add puts the series that was last read into the batch.
func (p *putter) add(check *regions.SeriesCheck) error {
	s := &p.series
	if len(s.labels) > labelset.MaxLabels {
		return fmt.Errorf("the labels are over the limit of %d", labelset.MaxLabels)
	}
	sets, family, err := rows.AppendSeries(p.sets, s.labels, s.family)
	if err != nil {
		return err
	}
	set := sets[len(p.sets):]
	if p.samples, err = decodeCells(p.samples[:0], &s.cells, s.family); err != nil {
		return err
	}
	if err := check.Refusal(family, set, s.cells.Times); err != nil {
		return err
	}
	p.sets = sets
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
