package notes

import (
	"context"
	"fmt"
	"sync"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/index"
	"github.com/halitedb/halite/tsdb/sample"
)

const version = 1

// locks are held from reading notes to writing what follows from them. They outlast
// a table's regions.Local, which may be replaced in between.
type locks [64]sync.Mutex

func lock(s regions.Share) (unlock func()) {
	all := regions.Resident[locks](s)
	mu := &all[s.Table().ID()%uint64(len(all))]
	mu.Lock()
	return mu.Unlock
}

// A procedure is a coprocessor of the lowest region that has one answer.
type procedure[Q, A any] struct{ coprocessor *regions.Coprocessor[Q, A] }

func newProcedure[Q, A any](name string, run func(context.Context, regions.Share, *Q) (A, error)) procedure[Q, A] {
	return procedure[Q, A]{regions.NewCoprocessor(name, func(ctx context.Context, s regions.Share, question *Q, emit func(A) error) error {
		answer, err := run(ctx, s, question)
		if err != nil {
			return err
		}
		return emit(answer)
	})}
}

func (p procedure[Q, A]) call(ctx context.Context, table *regions.Table, question Q) (answer A, _ error) {
	err := p.coprocessor.Each(ctx, table, rowkey.Salt(0).Span(), &question, func(a A) error {
		answer = a
		return nil
	})
	return answer, err
}

func noteOf(time int64, blob []byte) sample.Sample {
	return sample.Sample{Time: time, Value: version, Kind: sample.Bytes, Blob: blob}
}

// read visits the notes of some series, those of each in order of time.
func read(ctx context.Context, s regions.Share, matchers tsdb.Matchers, within sample.Range, visit func(sample.Sample) error) error {
	selections, err := s.Select(ctx, tsdb.Request{Family: sample.Notes, Matchers: matchers, Range: within})
	for _, selection := range selections {
		defer selection.Close()
		for part := 0; part < selection.Parts() && err == nil; part++ {
			err = selection.Scan(ctx, part, func(series *tsdb.Series) error { return visitAll(selection.Index(), series, visit) })
		}
	}
	return err
}

func visitAll(x *index.Index, series *tsdb.Series, visit func(sample.Sample) error) error {
	for i := range series.Len() {
		note := series.At(i)
		if note.Value != version {
			return fmt.Errorf("a note of %s has version %v, which this release cannot read", x.Labels(series.ID), note.Value)
		}
		if err := visit(note); err != nil {
			return err
		}
	}
	return nil
}

// write returns once all of a batch is durable.
func write(ctx context.Context, s regions.Share, b *regions.Batch) error {
	written, err := s.Write(ctx, b)
	if err == nil && written.Refused > 0 {
		return fmt.Errorf("%w: %w", regions.ErrInvalid, written.Cause)
	}
	return err
}
