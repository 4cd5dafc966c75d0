package bulk

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/halitedb/halite/regions/metadata"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/parcel"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	defaultMemory = 1 << 30 // enough for the labels of two million series

	// A parcel ends with the entry that reaches either limit.
	parcelBytes   = 512 << 10
	parcelSamples = 1 << 16

	// What gathering takes, in bytes.
	floatBytes  = 16
	sampleBytes = 64
	runBytes    = 12
)

// Options configure a Loader. Zero values are the defaults.
type Options struct {
	// Send delivers a parcel, which it must not keep, and returns once that is durable.
	Send   func(ctx context.Context, parcel []byte) (Receipt, error)
	Lanes  int              // parcels in flight at once
	Memory int              // about the most bytes that the Loader takes
	Labels []labelset.Label // set on every series; an empty value removes the label
}

// A Loader takes samples in any order. It is for one goroutine, which must call Wait in the end.
type Loader struct {
	directory
	opts Options

	samples   sample.Column // in order of arrival
	runs      []run         // the first is unused, so that 0 ends a chain
	active    []Series      // those that have runs
	blobBytes int
	notes     sample.Column
	gathered  sample.Column

	lanes   []lane
	sending *errgroup.Group // nil if nothing is in flight
	stored  func(Receipt) error
	buffers sync.Pool
}

// A run is consecutive samples of one series.
type run struct{ from, to, next int32 }

type chain struct{ first, last int32 }

type lane struct {
	parcels []*[]byte
	samples int // in the last of those
	receipt Receipt
}

// NewLoader returns an empty Loader.
func NewLoader(opts Options) *Loader {
	opts.Lanes, opts.Memory = max(opts.Lanes, 1), cmp.Or(opts.Memory, defaultMemory)
	l := &Loader{directory: newDirectory(opts.Labels), opts: opts, runs: []run{{}}}
	l.buffers.New = func() any { return new([]byte) }
	return l
}

// AddFloat adds a float without a start time.
func (l *Loader) AddFloat(to Series, t int64, v float64) {
	l.samples.AppendFloat(t, v)
	l.link(to, sample.Samples, 1)
}

// Add adds a sample or an exemplar, and keeps its Blob.
func (l *Loader) Add(to Series, s sample.Sample) {
	l.samples.Append(s)
	l.blobBytes += len(s.Blob)
	l.link(to, familyOf(s.Kind), 1)
}

// AddColumn adds either samples or exemplars, and keeps their Blobs.
func (l *Loader) AddColumn(to Series, c *sample.Column) {
	if c.Len() == 0 {
		return
	}
	l.samples.AppendColumn(c)
	for _, blob := range c.Blobs {
		l.blobBytes += len(blob)
	}
	l.link(to, familyOf(c.At(0).Kind), c.Len())
}

func familyOf(kind sample.Kind) sample.Family {
	if kind == sample.Bytes {
		return sample.Exemplars
	}
	return sample.Samples
}

// Describe adds a metric's type, help and unit.
func (l *Loader) Describe(e metadata.Entry) {
	text, _ := json.Marshal(e) // strings always can be
	l.notes.Append(sample.Sample{Kind: sample.Bytes, Blob: text})
	l.blobBytes += sampleBytes + len(text)
}

// link gives the last n samples to a series.
func (l *Loader) link(to Series, family sample.Family, n int) {
	s, end, next := &l.series[to], int32(l.samples.Len()), int32(len(l.runs))
	c := &s.chains[family]
	switch c.last {
	case 0:
		if s.chains == [2]chain{} {
			l.active = append(l.active, to)
		}
		c.first = next
	case next - 1:
		l.runs[c.last].to = end
		return
	default:
		l.runs[c.last].next = next
	}
	c.last, l.runs = next, append(l.runs, run{from: end - int32(n), to: end})
}

// Full reports that it is time to Flush.
func (l *Loader) Full() bool {
	each := floatBytes
	if !l.samples.IsPlain() {
		each = sampleBytes
	}
	// Many series need many samples, or each would travel with more labels than values.
	room := min(l.opts.Memory/8, 8*parcelBytes+8*l.bytes())
	return each*l.samples.Len()+runBytes*len(l.runs)+l.blobBytes >= room || l.directoryIsFull()
}

func (l *Loader) directoryIsFull() bool { return l.bytes() >= l.opts.Memory/2 }

// Flush starts to send what has been added, once the flush before it has ended.
// A later Flush or Wait calls stored when all of it is durable.
func (l *Loader) Flush(ctx context.Context, stored func(Receipt) error) error {
	lanes := l.pack()
	if err := l.Wait(); err != nil {
		return err
	}
	l.lanes, l.stored = lanes, stored
	l.sending, ctx = errgroup.WithContext(ctx)
	for i := range lanes {
		l.sending.Go(func() error { return l.send(ctx, &lanes[i]) })
	}
	return nil
}

// Wait returns once the last Flush has ended.
func (l *Loader) Wait() error {
	sending := l.sending
	if l.sending = nil; sending == nil {
		return nil
	}
	if err := sending.Wait(); err != nil {
		return err
	}
	var total Receipt
	for _, lane := range l.lanes {
		total.Add(lane.receipt)
	}
	return l.stored(total)
}

func (l *Loader) send(ctx context.Context, lane *lane) error {
	for _, p := range lane.parcels {
		receipt, err := l.opts.Send(ctx, *p)
		if err != nil {
			return err
		}
		lane.receipt.Add(receipt)
		*p = (*p)[:0]
		l.buffers.Put(p)
	}
	return nil
}

// pack moves all samples into parcels.
func (l *Loader) pack() []lane {
	lanes := make([]lane, l.opts.Lanes)
	for _, id := range l.active {
		s := &l.series[id]
		for family, c := range s.chains {
			if c.first != 0 {
				l.put(&lanes[s.hash%uint32(len(lanes))], sample.Family(family), l.sets[s.from:s.to], l.gather(c))
			}
		}
	}
	l.put(&lanes[0], sample.Notes, nil, l.notes)
	l.Discard()
	return lanes
}

// Discard drops what has been added since the last Flush. Like that, it ends the life of every Series.
func (l *Loader) Discard() {
	for _, id := range l.active {
		l.series[id].chains = [2]chain{}
	}
	l.samples.Reset()
	l.notes.Reset()
	l.runs, l.active, l.blobBytes = l.runs[:1], l.active[:0], 0
	if l.directoryIsFull() {
		l.reset()
	}
}

// gather returns the samples of a chain, which are valid until the next call.
func (l *Loader) gather(c chain) sample.Column {
	if only := l.runs[c.first]; c.first == c.last {
		return l.samples.Slice(int(only.from), int(only.to))
	}
	l.gathered.Reset()
	plain := l.samples.IsPlain()
	for n := c.first; n != 0; n = l.runs[n].next {
		for i, to := l.runs[n].from, l.runs[n].to; i < to; i++ {
			if plain {
				l.gathered.AppendFloat(l.samples.Times[i], l.samples.Values[i])
			} else {
				l.gathered.Append(l.samples.At(int(i)))
			}
		}
	}
	return l.gathered
}

func (l *Loader) put(to *lane, family sample.Family, set labelset.Set, c sample.Column) {
	for piece := range parcel.Pieces(&c) {
		if n := len(to.parcels); n == 0 || len(*to.parcels[n-1]) >= parcelBytes || to.samples >= parcelSamples {
			to.parcels, to.samples = append(to.parcels, l.buffers.Get().(*[]byte)), 0
		}
		to.samples += piece.Len()
		last := to.parcels[len(to.parcels)-1]
		*last = parcel.Append(*last, family, set, &piece)
	}
}
