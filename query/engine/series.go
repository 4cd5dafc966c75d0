package engine

import (
	"context"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/index"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/stream"
)

// EachSeries visits all series of a request, on this goroutine. It waits its
// turn as a query that makes this many passes over the samples.
func EachSeries(ctx context.Context, table *regions.Table, req tsdb.Request, passes int64, visit func(labels.Labels, *tsdb.Series) error) error {
	if req.Range.IsEmpty() {
		return nil
	}
	account := control.FromContext(ctx)
	question := &seriesScan{Request: req, passes: passes, visit: func(x *index.Index, s *tsdb.Series) error { return visit(x.Labels(s.ID), s) }}
	var series tsdb.Series
	return seriesScanner.Each(ctx, table, rowkey.AllSalts(), question, func(batch *seriesBatch) error {
		batch.Tally.report(account)
		for i := range batch.Series {
			ls, err := batch.Series[i].unpack(&series)
			if err == nil {
				err = expect(account, float64(series.Len())*float64(passes))
			}
			if err == nil {
				err = visit(ls, &series)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

type seriesScan struct {
	Request tsdb.Request
	// On the query's own server, series are visited as they are read.
	passes int64
	visit  func(*index.Index, *tsdb.Series) error
}

// A seriesBatch is some series from another server. The last one has the tally.
type seriesBatch struct {
	Series []packedSeries
	Tally  tally

	bytes []byte // that the series point into
}

type packedSeries struct {
	ID                          uint32
	Labels                      labelset.Set
	Samples, Overwritten        []byte // streams
	SameTimes, Constant, Rising bool
}

const batchBytes = 128 << 10

var seriesScanner = regions.NewCoprocessor("series", func(ctx context.Context, s regions.Share, q *seriesScan, emit func(*seriesBatch) error) (err error) {
	batch, visit := new(seriesBatch), q.visit
	if visit == nil {
		visit = func(x *index.Index, series *tsdb.Series) error {
			if batch.add(x, series); len(batch.bytes) < batchBytes {
				return nil
			}
			defer func() { batch.Series, batch.bytes = batch.Series[:0], batch.bytes[:0] }()
			return emit(batch)
		}
	}
	if batch.Tally, err = scanSeries(ctx, s, q, visit); err != nil {
		return err
	}
	return emit(batch)
})

func scanSeries(ctx context.Context, s regions.Share, q *seriesScan, visit func(*index.Index, *tsdb.Series) error) (done tally, _ error) {
	r, err := openRead(ctx, s, q.Request)
	if err != nil {
		return done, err
	}
	defer func() { done = r.close() }()
	account := control.FromContext(ctx)
	err = expect(account, float64(r.samples())*float64(q.passes))
	arena, buffer := kernel.NewArena(account), kernel.Scratch{}
	defer arena.Free()
	for _, selection := range r {
		if err == nil {
			err = buffer.Fit(arena, pointBytes*selection.UsualSamples())
		}
		for part := 0; part < selection.Parts() && err == nil; part++ {
			err = fragment.Scan(ctx, selection, part, func(series *tsdb.Series) error { return visit(selection.Index(), series) })
		}
	}
	return done, err
}

func (b *seriesBatch) add(x *index.Index, s *tsdb.Series) {
	keep := func(grown []byte) (added []byte) {
		added, b.bytes = grown[len(b.bytes):], grown
		return added
	}
	encode := func(c *sample.Column) []byte {
		encoder := stream.NewEncoder(0)
		return keep(encoder.Flush(encoder.Append(b.bytes, c, 0, c.Len())))
	}
	b.Series = append(b.Series, packedSeries{s.ID, keep(x.AppendSet(b.bytes, s.ID)), encode(&s.Column), encode(&s.Overwritten), s.SameTimes, s.Constant, s.Rising})
}

func (p *packedSeries) unpack(into *tsdb.Series) (labels.Labels, error) {
	ls := p.Labels.Labels()
	into.ID, into.Metric, into.SameTimes, into.Constant, into.Rising = p.ID, ls.Get("__name__"), p.SameTimes, p.Constant, p.Rising
	into.Reset()
	into.Overwritten.Reset()
	if err := stream.Decode(&into.Column, p.Samples, 0); err != nil {
		return ls, err
	}
	return ls, stream.Decode(&into.Overwritten, p.Overwritten, 0)
}

// thinning finds the longest downsampling interval in the data of a request.
var thinning = regions.NewCoprocessor("thinning", func(ctx context.Context, s regions.Share, req *tsdb.Request, emit func(time.Duration) error) error {
	r, err := openRead(ctx, s, *req)
	if err != nil {
		return err
	}
	return emit(r.close().Thinned)
})
