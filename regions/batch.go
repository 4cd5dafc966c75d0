package regions

import (
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A Batch is what every wire format becomes: the samples of some series, to be
// written together. It also holds the write path's scratch memory, so reuse it.
type Batch struct {
	Series  []Series
	Samples sample.Column // one series after another, in any time order
	Labels  LabelSource
	// OnRefused, if set, is told each entry of Series that has cells refused, at least once.
	OnRefused func(series int)

	staysHere bool // see Share.Write
	tenure    *tenure
	added     addedSets
	scratch   writeScratch
}

// A Series is one entry of a Batch. The same labels may appear in many entries.
type Series struct {
	// Key is a seeded hash of the labels as they were sent. Equal keys must mean
	// equal labels, but not the reverse: it is only a cache key.
	Key      xxh3.Uint128
	From, To int32 // the entry's part of Batch.Samples
	Family   sample.Family
}

// A LabelSource parses labels on demand, which is only for keys not seen before.
type LabelSource interface {
	// AppendSet appends the labels of Batch.Series[series] to dst. An error
	// refuses that entry alone.
	AppendSet(dst []byte, series int) (labelset.Set, error)
}

// Written counts what became of a batch.
type Written struct {
	Samples, Histograms, Exemplars int

	Refused int   // cells that can never be stored
	Cause   error // why the first of them was refused
}

// Add adds the counts of a later write.
func (w *Written) Add(o Written) {
	w.Samples += o.Samples
	w.Histograms += o.Histograms
	w.Exemplars += o.Exemplars
	w.Refused += o.Refused
	if w.Cause == nil {
		w.Cause = o.Cause
	}
}

// Reset empties b and keeps its capacity.
func (b *Batch) Reset() {
	b.Series, b.Labels, b.OnRefused = b.Series[:0], nil, nil
	b.Samples.Reset()
	clear(b.added)
	b.added = b.added[:0]
}

// NoteRefused calls OnRefused, if it is set.
func (b *Batch) NoteRefused(series int) {
	if b.OnRefused != nil {
		b.OnRefused(series)
	}
}

var addSeed = rand.Uint64()

// Add appends a series whose labels are already at hand. It keeps set until
// Reset. A batch is filled either by Add alone or without it.
func (b *Batch) Add(family sample.Family, set labelset.Set, samples ...sample.Sample) {
	from := int32(b.Samples.Len())
	for _, s := range samples {
		b.Samples.Append(s)
	}
	b.Series = append(b.Series, Series{xxh3.Hash128Seed(set, addSeed), from, int32(b.Samples.Len()), family})
	b.added = append(b.added, set)
	b.Labels = &b.added
}

type addedSets []labelset.Set

func (a *addedSets) AppendSet(dst []byte, series int) (labelset.Set, error) {
	return append(dst, (*a)[series]...), nil
}
