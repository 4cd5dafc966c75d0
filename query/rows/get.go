package rows

import (
	"context"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	// MaxGetCells bounds a Get, whose reply is not streamed.
	MaxGetCells = 1_000_000
	// decodedCellBytes is the memory of a cell and of one copy.
	decodedCellBytes = 32
)

type getQuestion struct {
	Request  tsdb.Request
	Metric   rowkey.Metric
	Versions int
}

type getAnswer struct {
	Rows []Row
	// isLocal is lost if the answer travels.
	isLocal bool
}

var getSeries = regions.NewCoprocessor("rows.get", getFromShare)

// Get returns rows of one series, oldest first, and whether another server had them.
func (r Reader) Get(ctx context.Context, req *rowsv1.GetRequest) (rows []Row, forwarded bool, err error) {
	q := &getQuestion{Metric: rowkey.MetricOf(req.Labels[model.MetricNameLabel]), Versions: parseVersions(req.Versions)}
	q.Request.Latest, q.Request.Versions = !req.All, q.Versions > 1
	set, family, err := AppendSeries(nil, LabelList(req.Labels), req.Family)
	if err != nil {
		return nil, false, err
	}
	q.Request.Sets, q.Request.Family = []labelset.Set{set}, family
	if q.Request.Range, err = ParseRange(req.MinTime, req.MaxTime); err != nil {
		return nil, false, err
	}
	listed := control.Request{Kind: "rows_get", Text: req.Labels[model.MetricNameLabel], Start: listedTime(req.MinTime), End: listedTime(req.MaxTime)}
	err = r.asQuery(ctx, listed, func(ctx context.Context, _ *control.Query) error {
		answers, err := getSeries.Call(ctx, r.Table, set.Salt().Span(), q)
		for _, a := range answers {
			rows, forwarded = a.Rows, !a.isLocal
		}
		return err
	})
	return rows, forwarded, err
}

func getFromShare(ctx context.Context, share regions.Share, q *getQuestion, emit func(getAnswer) error) error {
	rows, err := q.read(ctx, share, q.Request)
	// Only a read of a range finds versions. If the cell is deleted before that, there is a new latest.
	for exact := q.Request; err == nil && q.Request.Latest && q.Request.Versions && len(rows) > 0; {
		t := rows[0].Cells.Times[0]
		exact.Latest, exact.Range = false, sample.Range{Min: t, Max: t}
		if rows, err = q.read(ctx, share, exact); err != nil || len(rows) > 0 {
			break
		}
		rows, err = q.read(ctx, share, q.Request)
	}
	if err != nil {
		return err
	}
	return emit(getAnswer{rows, true})
}

func (q *getQuestion) read(ctx context.Context, share regions.Share, req tsdb.Request) ([]Row, error) {
	selections, err := share.Select(ctx, req)
	if err != nil {
		return nil, err
	}
	s := selections[0] // a salt is in one region
	defer s.Close()
	if s.Parts() == 0 {
		return nil, nil
	}
	if err := control.FromContext(ctx).Reserve(decodedCellBytes * s.Cost()); err != nil {
		return nil, err
	}
	var rows []Row
	err = s.Scan(ctx, 0, func(series *tsdb.Series) error {
		if series.Len() > MaxGetCells {
			return invalidf("the series has %d cells in the range, over the limit of %d for a Get: use Scan, or a shorter range", series.Len(), MaxGetCells)
		}
		var kept sample.Column
		kept.AppendColumn(&series.Column)
		overwritten := (&sieve{versions: q.Versions}).versionsOf(kept, series.Overwritten)
		for day, cells := range byDay(kept) {
			rows = append(rows, Row{
				Position: Position{rowkey.Key{Salt: req.Sets[0].Salt(), Metric: q.Metric, Day: day}, series.ID, req.Family},
				Region:   s.Region().ID(), Labels: req.Sets[0],
				Size: cells.Len(), Cells: cells, Overwritten: overwritten.Between(timesOf(day, day)),
			})
		}
		return nil
	})
	return rows, err
}
