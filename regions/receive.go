package regions

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/field"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/stream"
)

func init() { defineProcedure(writeProcedure, answerWrite) }

// A receipt is the state of one parcel at its destination.
type receipt struct {
	samples sample.Column
	entries []awayEntry
	salts   []rowkey.Salt
	sets    []labelset.Set // empty where the id was sent
	writes  []tsdb.Write

	application application
	outcome
}

var receipts = sync.Pool{New: func() any { return new(receipt) }}

func (r *receipt) release() {
	const mostPooled = 1 << 16
	if clear(r.sets); r.samples.Len() <= mostPooled {
		r.samples.Reset()
		r.application, r.outcome = application{}, outcome{}
		receipts.Put(r)
	}
}

// LabelSet implements tsdb.Labeler.
func (r *receipt) LabelSet(entry int32) (labelset.Set, error) {
	if len(r.sets[entry]) == 0 {
		return nil, errNeedLabels
	}
	return r.sets[entry], nil
}

func (r *receipt) decode(parcel []byte) error {
	in := field.Reader{Rest: parcel}
	r.samples.Reset()
	r.entries, r.salts, r.sets = r.entries[:0], r.salts[:0], r.sets[:0]
	if err := stream.Decode(&r.samples, in.Sized(), 0); err != nil {
		return err
	}
	var from uint64
	for in.More() {
		sized, salt, id := in.Uvarint(), rowkey.Salt(in.Uvarint()), in.Uvarint()
		var set labelset.Set
		if id == 0 {
			set = in.Sized()
		}
		to := from + sized/sample.NumFamilies
		if to <= from || to > uint64(min(r.samples.Len(), math.MaxInt32)) || id == 0 && set.Salt() != salt {
			return errMalformedCall
		}
		entry := memstore.Entry{ID: uint32(id - 1), From: int32(from), To: int32(to), Tag: int32(len(r.entries))}
		r.entries, r.salts, r.sets = append(r.entries, awayEntry{entry, sample.Family(sized % sample.NumFamilies)}), append(r.salts, salt), append(r.sets, set)
		from = to
	}
	if in.Failed || from != uint64(r.samples.Len()) {
		return errMalformedCall
	}
	return nil
}

func answerWrite(ctx context.Context, s Share, question []byte, reply *bufio.Writer) error {
	outcomes, err := s.table.receive(ctx, question)
	if err != nil {
		return err
	}
	var answer []byte
	for _, o := range outcomes {
		var failure bytes.Buffer
		if o.err != nil {
			if err := gob.NewEncoder(&failure).Encode(newFarError(o.err)); err != nil {
				return err
			}
		}
		answer = field.AppendSized(field.AppendSized(answer, o.verdicts), failure.Bytes())
	}
	_, err = reply.Write(append(binary.LittleEndian.AppendUint32([]byte{answerFrame}, uint32(len(answer))), answer...))
	return err
}

// receive stores parcels, whose sender has checked their labels and times. If it fails,
// it has stored none. Otherwise each has its own outcome: a parcel that was sent again
// for another's failure could undo a write that came between.
func (t *Table) receive(ctx context.Context, parcels []byte) (outcomes []outcome, _ error) {
	t.store.throttle.noteRequest()
	if err := errors.Join(t.store.serving(), t.admit(ctx)); err != nil {
		return nil, err
	}
	var taken []*receipt
	for in := (field.Reader{Rest: parcels}); in.More(); {
		r := receipts.Get().(*receipt)
		if r.err = r.decode(in.Sized()); r.err == nil && len(r.entries) > 0 {
			t.take(r)
		}
		taken = append(taken, r)
	}
	var syncErr error
	for _, r := range taken {
		if syncErr == nil {
			syncErr = t.commit(&r.application)
		} else { // each would wait for the bucket to fail again
			t.unsynced.remove(&r.application, syncErr)
		}
		outcomes = append(outcomes, outcome{r.verdicts, unavailable(errors.Join(r.err, syncErr))})
		r.release()
	}
	return outcomes, nil
}

// take applies a parcel, which must then be committed.
func (t *Table) take(r *receipt) {
	var verdicts []byte
	a := &r.application
	*a = application{samples: &r.samples, labels: r, oldest: slices.Min(r.samples.Times), now: t.store.clock.read().now}
	r.err = t.apply(a, func(l *layout) ([]tsdb.Write, error) {
		r.writes = resetWrites(r.writes, len(l.regions))
		for i, e := range r.entries {
			region := l.regionOf(r.salts[i])
			if region < 0 {
				return nil, errMoved
			}
			entries := &r.writes[region].Entries[e.family]
			*entries = append(*entries, e.Entry)
		}
		return r.writes, nil
	}, func(write *tsdb.Write) {
		for _, e := range write.Resolved {
			verdicts = binary.AppendUvarint(binary.AppendUvarint(verdicts, uint64(e.Tag)), uint64(e.ID)+1)
		}
		for i, e := range write.Rejected {
			var why string
			if i == 0 { // only the first is shown
				why = a.gate.refusal(r.sets[e.Tag]).Error()
			}
			verdicts = field.AppendSized(append(binary.AppendUvarint(verdicts, uint64(e.Tag)), 0), why)
		}
	})
	r.verdicts = append(binary.AppendUvarint(nil, uint64(a.pause.Milliseconds())), verdicts...)
}
