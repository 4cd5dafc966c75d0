package regions

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/stream"
)

// A write is forwarded by series id, which the series cache learns from the
// owner. Labels travel once. An id that has been acknowledged is durable, and so
// means the same to every later owner.
//
//	question: | samples (a stream from time 0) | entry ... |
//	entry:    | count × NumFamilies + family | salt | id + 1, or 0 and then labels |
//	answer:   | length (4) | milliseconds that senders should pause | verdict ... |
//	verdict:  | entry's number | id + 1, or 0 and then why it was refused |
const writeProcedure = "write"

func init() { defineProcedure(writeProcedure, receiveWrite) }

// errNeedLabels refuses a write that names a series which the region has pruned.
var errNeedLabels = errors.New("a forwarded series id is no longer known")

// An awayEntry is bound for a region on another server.
type awayEntry struct {
	memstore.Entry
	family sample.Family
}

// A parcel is the entries of one leg.
type parcel struct {
	entries          []awayEntry
	request, samples []byte
}

// forward delivers w.away. While the other servers work it calls meanwhile, once.
func (t *Table) forward(ctx context.Context, w *writeScratch, meanwhile func() error) error {
	var localErr error
	once := sync.OnceFunc(func() { localErr = meanwhile() })
	err := t.dispatch(ctx, []rowkey.Span{rowkey.AllSalts()}, func(ctx context.Context, legs []leg) (finish []func() error) {
		w.pack(legs)
		for i, l := range legs {
			finish = append(finish, t.startParcel(ctx, w, &w.parcels[i], l, false))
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
func (t *Table) startParcel(ctx context.Context, w *writeScratch, p *parcel, l leg, withLabels bool) (finish func() error) {
	if len(p.entries) == 0 {
		return func() error { return nil }
	}
	header := t.appendCall(p.request[:0], writeProcedure, l.spans)
	p.request = p.appendQuestion(header, w, withLabels)
	exchange := func() ([]byte, error) { return t.receive(ctx, p.request[len(header):]) } // the region has just arrived
	if !l.local {
		exchange = t.send(ctx, l, p.request).verdicts
	}
	return func() error {
		verdicts, err := exchange()
		if errors.Is(err, errNeedLabels) && !withLabels {
			return t.startParcel(ctx, w, p, l, true)()
		} else if err != nil {
			return err
		}
		return t.settle(w, p.entries, verdicts)
	}
}

func (p *parcel) appendQuestion(dst []byte, w *writeScratch, withLabels bool) []byte {
	encoder := stream.NewEncoder(0)
	p.samples = p.samples[:0]
	for _, e := range p.entries {
		p.samples = encoder.Append(p.samples, &w.batch.Samples, int(e.From), int(e.To))
	}
	p.samples = encoder.Flush(p.samples)
	dst = protowire.AppendBytes(dst, p.samples)
	for _, e := range p.entries {
		dst = binary.AppendUvarint(dst, uint64(e.To-e.From)*sample.NumFamilies+uint64(e.family))
		dst = binary.AppendUvarint(dst, uint64(w.places[e.Tag].salt))
		if e.ID == tsdb.UnknownID || withLabels {
			dst = protowire.AppendBytes(append(dst, 0), w.labelsOf(e.Entry))
		} else {
			dst = binary.AppendUvarint(dst, uint64(e.ID)+1)
		}
	}
	return dst
}

func (c *farCall) verdicts() (verdicts []byte, err error) {
	err = c.each(func(reply *bufio.Reader) error {
		var length uint32
		var buffer bytes.Buffer
		err := binary.Read(reply, binary.LittleEndian, &length)
		if err == nil {
			_, err = io.CopyN(&buffer, reply, int64(length))
		}
		if verdicts = buffer.Bytes(); err != nil {
			return c.broken(err)
		}
		return nil
	})
	return verdicts, err
}

// settle counts the entries that another server has made durable, and learns their ids.
func (t *Table) settle(w *writeScratch, entries []awayEntry, verdicts []byte) error {
	var resolved []memstore.Entry
	r := callReader{rest: verdicts}
	if pause := r.number(); pause > 0 {
		t.pause(time.Duration(pause) * time.Millisecond)
	}
	for len(r.rest) > 0 {
		n, id := r.number(), r.number()
		if r.failed || n >= uint64(len(entries)) {
			return errMalformedCall
		}
		if e := &entries[n]; id > 0 {
			resolved = append(resolved, memstore.Entry{ID: uint32(id - 1), Tag: e.Tag})
		} else {
			why := r.bytes()
			w.unadmitted++
			w.refuse(e.Tag, e.To-e.From, func() error { return errors.New(string(why)) })
			e.To = e.From
		}
	}
	t.cache.learn(w.series, w.places, resolved)
	for _, e := range entries {
		w.count(e.family, e.Entry)
	}
	return nil
}

// A receipt is the state of one forwarded write at its destination.
type receipt struct {
	samples sample.Column
	entries []awayEntry
	salts   []rowkey.Salt
	sets    []labelset.Set // empty where the id was sent
	writes  []tsdb.Write
}

var receipts = sync.Pool{New: func() any { return new(receipt) }}

// LabelSet implements tsdb.Labeler.
func (r *receipt) LabelSet(entry int32) (labelset.Set, error) {
	if len(r.sets[entry]) == 0 {
		return nil, errNeedLabels
	}
	return r.sets[entry], nil
}

func (r *receipt) decode(question []byte) error {
	in := callReader{rest: question}
	r.samples.Reset()
	r.entries, r.salts, r.sets = r.entries[:0], r.salts[:0], r.sets[:0]
	if err := stream.Decode(&r.samples, in.bytes(), 0); err != nil {
		return err
	}
	var from uint64
	for len(in.rest) > 0 {
		sized, salt, id := in.number(), rowkey.Salt(in.number()), in.number()
		var set labelset.Set
		if id == 0 {
			set = in.bytes()
		}
		to := from + sized/sample.NumFamilies
		if to <= from || to > uint64(min(r.samples.Len(), math.MaxInt32)) || id == 0 && set.Salt() != salt {
			return errMalformedCall
		}
		entry := memstore.Entry{ID: uint32(id - 1), From: int32(from), To: int32(to), Tag: int32(len(r.entries))}
		r.entries, r.salts, r.sets = append(r.entries, awayEntry{entry, sample.Family(sized % sample.NumFamilies)}), append(r.salts, salt), append(r.sets, set)
		from = to
	}
	if in.failed || from != uint64(r.samples.Len()) {
		return errMalformedCall
	}
	return nil
}

func receiveWrite(ctx context.Context, s Share, question []byte, reply *bufio.Writer) error {
	verdicts, err := s.table.receive(ctx, question)
	if err != nil {
		return err
	}
	_, err = reply.Write(append(binary.LittleEndian.AppendUint32([]byte{answerFrame}, uint32(len(verdicts))), verdicts...))
	return err
}

// receive stores a forwarded write, whose sender has checked its labels and times.
func (t *Table) receive(ctx context.Context, question []byte) (verdicts []byte, _ error) {
	t.store.throttle.noteRequest()
	r := receipts.Get().(*receipt)
	defer func() {
		const mostPooled = 1 << 16
		if clear(r.sets); r.samples.Len() <= mostPooled {
			r.samples.Reset()
			receipts.Put(r)
		}
	}()
	if err := r.decode(question); err != nil || len(r.entries) == 0 {
		return nil, err
	}
	if err := errors.Join(t.store.serving(), t.admit(ctx)); err != nil {
		return nil, err
	}
	a := application{samples: &r.samples, labels: r, oldest: slices.Min(r.samples.Times), now: t.store.clock.read().now}
	err := t.apply(&a, func(l *layout) ([]tsdb.Write, error) {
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
			verdicts = protowire.AppendString(append(binary.AppendUvarint(verdicts, uint64(e.Tag)), 0), why)
		}
	})
	verdicts = append(binary.AppendUvarint(nil, uint64(a.pause.Milliseconds())), verdicts...)
	return verdicts, unavailable(errors.Join(err, t.commit(&a)))
}
