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
	stepSeries  = 1 << 14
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

// recall returns what is known of each series. Of a new one, that is zero.
func (w *Writer) recall(series []regions.Series) []knownSeries {
	known := make([]knownSeries, len(series))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.series.age(w.maxBytes)
	for i := range series {
		if k := w.series.guess(series[i].Key); k != nil {
			known[i] = *k
		}
	}
	for i := range series {
		if known[i].set == nil {
			known[i] = *w.series.at(series[i].Key)
		}
	}
	return known
}

func (w *Writer) learn(b *regions.Batch, meter *regions.LabelMeter, series int) (knownSeries, error) {
	set, err := meter.AppendSet(b.Labels, make([]byte, 0, 512), series)
	if err != nil {
		return knownSeries{}, err
	}
	known := knownSeries{slices.Clone(set), set.Salt()}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.series.age(w.maxBytes)
	w.series.set(w.series.at(b.Series[series].Key), known)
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
		step := w.recall(b.Series[next:min(len(b.Series), next+stepSeries)])
		for size := 0; len(step) > 0 && size < stepBytes; next, step = next+1, step[1:] {
			s, known := b.Series[next], step[0]
			var err error
			if known.set == nil {
				known, err = w.learn(b, &meter, next)
			}
			if err != nil {
				written.Add(regions.Written{Refused: int(s.To - s.From), Cause: err})
				b.NoteRefused(next)
				continue
			}
			span, expected := rowkey.AllSalts(), len(step)
			if !allHere {
				span, expected = regionAround(known.salt, locations), len(step)/len(locations)
			}
			q := questions[span]
			if q == nil {
				q = newQuestion(expected)
				questions[span] = q
			}
			size += q.add(known, &b.Samples, s, next)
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

func newQuestion(entries int) *question {
	return &question{make([]entry, 0, entries), sample.Column{
		Times: make([]int64, 0, entries), Values: make([]float64, 0, entries), Starts: make([]int64, 0, entries),
	}}
}

func (q *question) add(known knownSeries, deltas *sample.Column, s regions.Series, place int) (bytes int) {
	from := q.Deltas.Len()
	for i := s.From; i < s.To; i++ {
		delta := deltas.At(int(i))
		q.Deltas.Append(delta)
		bytes += sampleBytes + len(delta.Blob)
	}
	q.Entries = append(q.Entries, entry{known.set, known.salt, int32(from), int32(q.Deltas.Len()), int32(place)})
	return bytes + len(known.set)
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
