package bulk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/prometheus/prometheus/model/histogram"

	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/regions/metadata"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/parcel"
	"github.com/halitedb/halite/tsdb/sample"
)

// maxParcelSamples is far above what a Loader sends. It bounds the memory of a batch, which a parcel's size does not.
const maxParcelSamples = 4 * parcelSamples

// A Receipt says what became of some samples.
type Receipt struct {
	Samples   int64  `json:"samples"` // histograms included
	Exemplars int64  `json:"exemplars"`
	Refused   int64  `json:"refused"`
	Cause     string `json:"cause,omitempty"` // of the first refusal, which may be of metadata
}

// Add adds o to r.
func (r *Receipt) Add(o Receipt) {
	r.Samples += o.Samples
	r.Exemplars += o.Exemplars
	r.Refused += o.Refused
	r.Cause = cmp.Or(r.Cause, o.Cause)
}

var (
	keySeed   = rand.Uint64()
	unpackers = sync.Pool{New: func() any { return new(unpacker) }}
)

// An unpacker turns a parcel into a batch, for which it is also the source of labels.
type unpacker struct {
	batch    regions.Batch
	sets     []labelset.Set // of each of batch.Series, as sent
	metadata []metadata.Entry
	receipt  Receipt

	entry   parcel.Entry
	labels  []labelset.Label
	checker Checker
}

// Store writes a parcel to a table as it is: write rules are for live samples.
func Store(ctx context.Context, sink *ingest.Sink, table *regions.Table, packed []byte) (Receipt, error) {
	u := unpackers.Get().(*unpacker)
	defer u.release()
	if err := u.entry.Each(packed, u.add); err != nil {
		return Receipt{}, err
	}
	u.batch.Labels = u
	written, err := sink.Store(ctx, table, &u.batch)
	if err != nil {
		return Receipt{}, err
	}
	u.receipt.Samples, u.receipt.Exemplars = int64(written.Samples+written.Histograms), int64(written.Exemplars)
	u.refuse(written.Refused, written.Cause)
	if err := metadata.Write(ctx, table, u.metadata); errors.Is(err, metadata.ErrRefused) {
		u.refuse(0, err)
	} else if err != nil {
		return Receipt{}, fmt.Errorf("%w: %w", err, ingest.ErrRetry)
	}
	return u.receipt, nil
}

func (u *unpacker) release() {
	u.batch.Reset()
	u.entry.Reset()
	clear(u.sets)
	clear(u.labels[:cap(u.labels)])
	u.sets, u.metadata, u.receipt, u.entry.Set = u.sets[:0], nil, Receipt{}, nil
	unpackers.Put(u)
}

func (u *unpacker) refuse(samples int, cause error) {
	if cause != nil {
		u.receipt.Add(Receipt{Refused: int64(samples), Cause: cause.Error()})
	}
}

func (u *unpacker) add(e *parcel.Entry) error {
	if e.Family == sample.Notes {
		return u.describe(e.Blobs)
	}
	from := u.batch.Samples.Len()
	if max(from+e.Len(), len(u.sets)) > maxParcelSamples {
		return fmt.Errorf("the parcel has more samples than the limit of %d", maxParcelSamples)
	}
	if e.Family == sample.Samples && len(e.Kinds) == 0 {
		u.batch.Samples.AppendColumn(&e.Column)
	} else {
		u.addChecked(e)
	}
	u.batch.Series = append(u.batch.Series, regions.Series{Key: keyOf(e.Set), From: int32(from), To: int32(u.batch.Samples.Len()), Family: e.Family})
	u.sets = append(u.sets, e.Set)
	return nil
}

func (u *unpacker) addChecked(e *parcel.Entry) {
	for i := range e.Len() {
		s := e.At(i)
		err := u.checker.Check(s)
		if familyOf(s.Kind) != e.Family {
			err = fmt.Errorf("a value of the wrong kind for the family %s", e.Family)
		}
		if err == nil {
			u.batch.Samples.Append(s)
		} else if u.receipt.Refused++; u.receipt.Cause == "" {
			u.receipt.Cause = fmt.Sprintf("%v, in series %.300s", err, e.Set)
		}
	}
}

func (u *unpacker) describe(texts [][]byte) error {
	for _, text := range texts {
		var e metadata.Entry
		if err := json.Unmarshal(text, &e); err != nil {
			return fmt.Errorf("malformed metadata: %w", err)
		}
		u.metadata = append(u.metadata, e)
	}
	return nil
}

// AppendSet implements regions.LabelSource.
func (u *unpacker) AppendSet(dst []byte, series int) (labelset.Set, error) {
	u.labels = AppendLabels(u.labels[:0], u.sets[series])
	return appendSeries(dst, u.labels)
}

// AppendLabels appends the labels of a set, which point into it.
func AppendLabels(dst []labelset.Label, set labelset.Set) []labelset.Label {
	for name, value := range set.All() {
		dst = append(dst, labelset.Label{Name: name, Value: value})
	}
	return dst
}

// maxBlobBytes holds a histogram of tens of thousands of buckets.
const maxBlobBytes = 2 << 20

// A Checker validates samples. Its zero value is ready for use.
type Checker struct {
	ints   histogram.Histogram
	floats histogram.FloatHistogram
	labels []labelset.Label
	set    labelset.Set
}

// Check returns why a histogram or an exemplar cannot be stored, if so.
func (c *Checker) Check(s sample.Sample) (err error) {
	if len(s.Blob) > maxBlobBytes {
		return fmt.Errorf("a histogram or an exemplar is over the limit of %d MiB", maxBlobBytes>>20)
	}
	switch s.Kind {
	case sample.Histogram:
		if err = s.Histogram(&c.ints); err == nil {
			err = cmp.Or(checkHint(c.ints.CounterResetHint), c.ints.Validate())
		}
	case sample.FloatHistogram:
		if err = s.FloatHistogram(&c.floats); err == nil {
			err = cmp.Or(checkHint(c.floats.CounterResetHint), c.floats.Validate())
		}
	case sample.Bytes:
		c.labels = AppendLabels(c.labels[:0], s.Blob)
		if c.set, err = labelset.Append(c.set[:0], c.labels); err != nil || string(c.set) != string(s.Blob) {
			return errors.New("an exemplar has malformed labels")
		}
	}
	if err != nil {
		return fmt.Errorf("invalid histogram: %w", err)
	}
	return nil
}

func checkHint(hint histogram.CounterResetHint) error {
	if hint > histogram.GaugeType {
		return fmt.Errorf("its reset hint %d is unknown", hint)
	}
	return nil
}
