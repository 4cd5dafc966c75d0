package rows

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/regions"
)

// A Reader reads one table for one caller, under the server's limits on queries.
type Reader struct {
	Control *control.Controller
	Table   *regions.Table
	Client  string // the caller's address, for the list of queries
}

// asQuery runs read as one query.
func (r Reader) asQuery(ctx context.Context, req control.Request, read func(context.Context, *control.Query) error) (err error) {
	req.Table, req.Client = r.Table.Name(), r.Client
	ctx, account, err := r.Control.Start(ctx, req)
	if err != nil {
		return err
	}
	defer func() { // also after a panic
		err = account.Cause(err)
		account.Finish(err)
	}()
	return read(ctx, account)
}

// reserve raises what has been reserved for something to at least the given bytes.
func reserve(ctx context.Context, reserved *int, bytes int) error {
	const step = 64 << 10
	if more := bytes - *reserved; more > 0 {
		if err := control.FromContext(ctx).Reserve(int64(more + step)); err != nil {
			return err
		}
		*reserved += more + step
	}
	return nil
}

// listedTime returns a bound as the list of queries takes it.
func listedTime(bound *int64) time.Time {
	if bound == nil || *bound == math.MinInt64 {
		return time.Time{}
	}
	return time.UnixMilli(*bound)
}

// invalid makes an error, if there is one, a regions.ErrInvalid.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return regions.Invalid(err)
}

func invalidf(format string, args ...any) error { return invalid(fmt.Errorf(format, args...)) }
