package regions

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/field"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/stream"
)

// A write is forwarded by series id, which the series cache learns from the
// owner. Labels travel once. An id that has been acknowledged is durable, and so
// means the same to every later owner.
//
//	question: | parcel ... |, each with its length
//	parcel:   | samples (a stream from time 0) | entry ... |
//	entry:    | count × NumFamilies + family | salt | id + 1, or 0 and then labels |
//	answer:   | length (4) | outcome ... |, one for each parcel
//	outcome:  | verdicts | a farError, or nothing |, each with its length
//	verdicts: | milliseconds that senders should pause | verdict ... |
//	verdict:  | entry's number | id + 1, or 0 and then why it was refused |
const writeProcedure = "write"

// errNeedLabels refuses a write that names a series which the region has pruned.
var errNeedLabels = errors.New("a forwarded series id is no longer known")

// An awayEntry goes to its region in a parcel.
type awayEntry struct {
	memstore.Entry
	family sample.Family
}

// A parcel is the entries of one leg.
type parcel struct {
	entries          []awayEntry
	encoded, samples []byte
}

// forward delivers w.away, which may wait until a departure. While the other servers work it calls meanwhile, once.
func (t *Table) forward(ctx context.Context, w *writeScratch, departure time.Time, meanwhile func() error) error {
	var localErr error
	once := sync.OnceFunc(func() { localErr = meanwhile() })
	err := t.dispatch(ctx, []rowkey.Span{rowkey.AllSalts()}, func(ctx context.Context, legs []leg) (finish []func() error) {
		w.pack(legs)
		if here := slices.IndexFunc(legs, func(l leg) bool { return l.local }); here < 0 || len(w.parcels[here].entries) == 0 {
			departure = time.Time{} // the write does not wait for this server's upload, and the others may be idle
		}
		for i, l := range legs {
			finish = append(finish, t.startParcel(ctx, w, &w.parcels[i], l, departure, false))
		}
		once()
		return finish
	})
	return errors.Join(localErr, err)
}

// pack puts each entry of w.away that a leg is for into the leg's parcel.
func (w *writeScratch) pack(legs []leg) {
	type stretch struct {
		rowkey.Span
		leg int
	}
	var stretches []stretch
	w.parcels = slices.Grow(w.parcels[:0], len(legs))[:len(legs)]
	for i, l := range legs {
		w.parcels[i].entries = w.parcels[i].entries[:0]
		for _, span := range l.spans {
			stretches = append(stretches, stretch{span, i})
		}
	}
	slices.SortFunc(stretches, func(a, b stretch) int { return int(a.First) - int(b.First) })
	// Salts are random, so a binary search would mispredict most of its branches.
	var firstFrom [256]int32
	for top, i := 0, 0; top < len(firstFrom); top++ {
		for i < len(stretches) && int(stretches[i].Last) < top<<8 {
			i++
		}
		firstFrom[top] = int32(i)
	}
	for _, e := range w.away {
		salt := w.places[e.Tag].salt
		i := int(firstFrom[salt>>8])
		for i < len(stretches) && stretches[i].Last < salt {
			i++
		}
		if i < len(stretches) && stretches[i].First <= salt {
			p := &w.parcels[stretches[i].leg]
			p.entries = append(p.entries, e)
		}
	}
}

// startParcel sends a parcel, and returns the function that awaits its verdicts.
func (t *Table) startParcel(ctx context.Context, w *writeScratch, p *parcel, l leg, departure time.Time, withLabels bool) (finish func() error) {
	if len(p.entries) == 0 {
		return func() error { return nil }
	}
	p.encoded = p.appendTo(p.encoded[:0], w, withLabels)
	await := t.board(ctx, l, p.encoded, departure)
	return func() error {
		verdicts, err := await()
		if errors.Is(err, errNeedLabels) && !withLabels {
			return t.startParcel(ctx, w, p, l, departure, true)()
		} else if err != nil {
			return err
		}
		return t.settle(w, p.entries, verdicts)
	}
}

func (p *parcel) appendTo(dst []byte, w *writeScratch, withLabels bool) []byte {
	encoder := stream.NewEncoder(0)
	p.samples = p.samples[:0]
	for _, e := range p.entries {
		p.samples = encoder.Append(p.samples, &w.batch.Samples, int(e.From), int(e.To))
	}
	p.samples = encoder.Flush(p.samples)
	dst = field.AppendSized(dst, p.samples)
	for _, e := range p.entries {
		dst = binary.AppendUvarint(dst, uint64(e.To-e.From)*sample.NumFamilies+uint64(e.family))
		dst = binary.AppendUvarint(dst, uint64(w.places[e.Tag].salt))
		if e.ID == tsdb.UnknownID || withLabels {
			dst = field.AppendSized(append(dst, 0), w.labelsOf(e.Entry))
		} else {
			dst = binary.AppendUvarint(dst, uint64(e.ID)+1)
		}
	}
	return dst
}

// settle counts the entries that another server has made durable, and learns their ids.
func (t *Table) settle(w *writeScratch, entries []awayEntry, verdicts []byte) error {
	var resolved []memstore.Entry
	r := field.Reader{Rest: verdicts}
	if pause := r.Uvarint(); pause > 0 {
		t.pause(time.Duration(pause) * time.Millisecond)
	}
	for r.More() {
		n, id := r.Uvarint(), r.Uvarint()
		if r.Failed || n >= uint64(len(entries)) {
			return errMalformedCall
		}
		if e := &entries[n]; id > 0 {
			resolved = append(resolved, memstore.Entry{ID: uint32(id - 1), Tag: e.Tag})
		} else {
			why := r.Sized()
			w.unadmitted++
			w.refuse(e.Tag, e.To-e.From, func() error { return errors.New(string(why)) })
			e.To = e.From
		}
	}
	t.cache.learn(w.series, w.places, resolved)
	w.created += len(resolved) // or new to this server, which costs it about as much
	for _, e := range entries {
		w.count(e.family, e.Entry)
	}
	return nil
}
