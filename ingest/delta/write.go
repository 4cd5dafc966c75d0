package delta

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	// stepBytes is about how much is sent or written at a time.
	stepBytes   = 4 << 20
	sampleBytes = 64 // without its blob

	parallelRegions = 16
)

// A question is the deltas for some span of salts.
type question struct {
	Entries []entry
	Deltas  sample.Column
}

type entry struct {
	Set      labelset.Set
	Salt     rowkey.Salt
	From, To int32 // its part of Deltas
	Series   int32 // its place in the batch
}

// An answer is a regions.Written that can travel.
type answer struct {
	Samples, Histograms, Refused int

	Cause  string
	Series []int32 // of the entries that were refused
}

// A Writer sends deltas to the servers of their series. It is safe for concurrent use.
type Writer struct {
	maxBytes int64

	mu     sync.Mutex
	series recent[knownSeries] // by their keys in batches
}

type knownSeries struct {
	set  labelset.Set
	salt rowkey.Salt
}

func (k knownSeries) extraBytes() int { return cap(k.set) }

// NewWriter returns a Writer that remembers labels in up to cacheBytes of memory.
func NewWriter(cacheBytes int64) *Writer { return &Writer{maxBytes: cacheBytes} }

func (w *Writer) identify(b *regions.Batch, meter *regions.LabelMeter, series int) (knownSeries, error) {
	key := b.Series[series].Key
	w.mu.Lock()
	known, isYoung := w.series.get(key)
	w.mu.Unlock()
	if isYoung {
		return known, nil
	}
	if known.set == nil {
		set, err := meter.AppendSet(b.Labels, make([]byte, 0, 512), series)
		if err != nil {
			return known, err
		}
		known = knownSeries{slices.Clone(set), set.Salt()}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.series.put(key, known, w.maxBytes)
	return known, nil
}

// Write is Table.Write for a batch of deltas: finite numbers and integer
// histograms, each for the time from its Start, if that is known.
func (w *Writer) Write(ctx context.Context, table *regions.Table, b *regions.Batch) (written regions.Written, _ error) {
	table.SetAside("labels of deltas", w.maxBytes)
	var meter regions.LabelMeter
	for next := 0; next < len(b.Series); {
		questions, locations := map[rowkey.Span]*question{}, table.Locations()
		allHere := !slices.ContainsFunc(locations, func(l regions.Location) bool { return !l.Local })
		for size := 0; next < len(b.Series) && size < stepBytes; next++ {
			s := b.Series[next]
			known, err := w.identify(b, &meter, next)
			if err != nil {
				written.Add(regions.Written{Refused: int(s.To - s.From), Cause: err})
				b.NoteRefused(next)
				continue
			}
			span := rowkey.AllSalts()
			if !allHere {
				span = regionAround(known.salt, locations)
			}
			if questions[span] == nil {
				questions[span] = new(question)
			}
			size += questions[span].add(known, b.Samples.Slice(int(s.From), int(s.To)), next)
		}
		if err := ask(ctx, table, questions, b, &written); err != nil {
			return regions.Written{}, err
		}
	}
	return written, nil
}

func regionAround(salt rowkey.Salt, locations []regions.Location) rowkey.Span {
	for _, l := range locations {
		if l.Span.Contains(salt) {
			return l.Span
		}
	}
	return rowkey.AllSalts()
}

func (q *question) add(known knownSeries, deltas sample.Column, series int) (bytes int) {
	from := q.Deltas.Len()
	q.Deltas.AppendColumn(&deltas)
	q.Entries = append(q.Entries, entry{known.set, known.salt, int32(from), int32(q.Deltas.Len()), int32(series)})
	for _, blob := range deltas.Blobs {
		bytes += len(blob)
	}
	return bytes + len(known.set) + sampleBytes*deltas.Len()
}

func ask(ctx context.Context, table *regions.Table, questions map[rowkey.Span]*question, b *regions.Batch, written *regions.Written) error {
	var mu sync.Mutex
	note := func(a *answer) error {
		mu.Lock()
		defer mu.Unlock()
		part := regions.Written{Samples: a.Samples, Histograms: a.Histograms, Refused: a.Refused}
		if a.Refused > 0 {
			part.Cause = errors.New(a.Cause)
		}
		written.Add(part)
		for _, series := range a.Series {
			b.NoteRefused(int(series))
		}
		return nil
	}
	var group errgroup.Group
	group.SetLimit(parallelRegions)
	for span, q := range questions {
		if len(questions) == 1 {
			return adder.Each(ctx, table, span, q, note)
		}
		group.Go(func() error { return adder.Each(ctx, table, span, q, note) })
	}
	return group.Wait()
}
