package wal

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halitedb/halite/bucket"
)

const (
	// Every foldWidth'th object of a level repeats the others, and is of the next
	// level, if it stays under foldBytes. That leaves about foldWidth objects for
	// each foldBytes of log, however slowly it was written.
	foldWidth = 16
	foldBytes = 4 << 20
)

// ErrSealed says that a log's incarnation has ended, so that it takes no more records.
var ErrSealed = errors.New("the server's write-ahead log has been sealed")

// Remote is a Log in a bucket.
type Remote struct {
	queue
	bucket bucket.Bucket
	keyOf  func(record []byte) Key
	// current is replaced only with the role of writer, and truncating.
	current atomic.Pointer[incarnation]

	truncating sync.Mutex
	nextSlot   atomic.Pointer[time.Time] // the start of the one after the last upload's
	lagging    atomic.Bool               // the last upload took longer than a slot
}

var _ Log = (*Remote)(nil)

// An incarnation is the part of a Remote that has one name.
type incarnation struct {
	name  string
	lasts context.Context
	end   func(cause error)
	base  Position // what is before it belongs to earlier incarnations

	// These belong to the writer.
	unsettled *upload
	foldable  []foldable // the newest objects

	// These are guarded by queue.mu.
	next     uint64   // the number of the next object
	numbers  []uint64 // of the segments
	obsolete []string // objects to delete
	start    Position // the latest that Truncate was given
}

type foldable struct {
	after   Position
	payload []byte
	level   int
}

// An upload is an object on its way.
type upload struct {
	foldable
	start, last Position
	replaces    int // of the foldable objects
	object      []byte
}

// NewRemote returns a log that must be given an incarnation before any other call.
func NewRemote(b bucket.Bucket, keyOf func(record []byte) Key, opts Options) *Remote {
	l := &Remote{bucket: b, keyOf: keyOf}
	l.init(l, opts)
	l.nextSlot.Store(new(time.Time))
	return l
}

// Begin starts an incarnation, under a name that was never used. It lasts until ctx
// ends, and calls end, which must bring that about, when it finds itself sealed.
// The one before must have ended. Its records are dropped, and never count as durable.
func (l *Remote) Begin(ctx context.Context, end func(cause error), name string) {
	l.truncating.Lock()
	defer l.truncating.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.awaitWriter()
	base := l.mu.last + 1
	l.mu.last, l.mu.durable, l.mu.logged, l.mu.segments = base, base, base, nil
	l.mu.pending, l.mu.failure = newFrame(), nil
	l.current.Store(&incarnation{name: name, lasts: ctx, end: end, base: base, start: base})
}

// Append implements Log.
func (l *Remote) Append(record []byte) (Position, error) {
	if l.current.Load().lasts.Err() != nil {
		return 0, ErrSealed
	}
	return l.queue.Append(record)
}

// Sync implements Log.
func (l *Remote) Sync(p Position) error {
	err := l.queue.Sync(p)
	if in := l.current.Load(); p > 0 && (p < in.base || in.lasts.Err() != nil) {
		return ErrSealed
	}
	return err
}

// NextUpload returns a time before which no upload starts. It is in the past if the
// log is idle, or if the bucket is too slow for it to keep to its slots.
//
// Slots are counted from the Unix epoch, so busy servers upload together, and a write
// that needs several of them waits no longer than for one. Only speed depends on that.
func (l *Remote) NextUpload() time.Time {
	if l.lagging.Load() {
		return time.Time{}
	}
	return *l.nextSlot.Load()
}

func (l *Remote) awaitTurn() { time.Sleep(time.Until(*l.nextSlot.Load())) }

// upload stores the unsettled object, in a slot of its own.
func (l *Remote) upload(in *incarnation) error {
	l.awaitTurn()
	began, slot := time.Now(), l.opts.UploadInterval
	if slot > 0 {
		l.nextSlot.Store(new(began.Add(slot - time.Duration(began.UnixNano())%slot)))
	}
	_, err := bucket.Swap(in.lasts, l.bucket, objectName(in.name, in.next), in.unsettled.object, bucket.Absent)
	l.lagging.Store(time.Since(began) > slot)
	return err
}

func (l *Remote) store(f frame, first, last Position) error {
	in := l.current.Load()
	for l.mu.logged < last { // which only the writer changes
		if in.lasts.Err() != nil {
			return ErrSealed
		}
		if in.unsettled == nil {
			payload := f.payload()
			for range l.mu.logged + 1 - first {
				_, payload, _ = cutRecord(payload)
			}
			in.unsettled = l.prepare(in, payload, last)
		}
		if err := l.upload(in); errors.Is(err, bucket.ErrConflict) {
			in.end(ErrSealed)
			return ErrSealed
		} else if err != nil {
			return err
		}
		l.settle(in)
	}
	return nil
}

// prepare makes the next object, for the writer.
func (l *Remote) prepare(in *incarnation, payload []byte, last Position) *upload {
	l.mu.Lock()
	u := &upload{foldable: foldable{after: l.mu.logged}, start: in.start, last: last}
	l.mu.Unlock()
	// What is no longer needed, or would make the object too large, is never folded again.
	size, keep := len(payload), len(in.foldable)
	for ; keep > 0 && in.foldable[keep-1].after >= u.start && size+len(in.foldable[keep-1].payload) <= foldBytes; keep-- {
		size += len(in.foldable[keep-1].payload)
	}
	in.foldable = slices.Delete(in.foldable, 0, keep)

	payloads := [][]byte{payload}
	for rest := in.foldable; len(rest) >= foldWidth-1; u.level++ {
		peers := rest[len(rest)-(foldWidth-1):]
		if peers[0].level != u.level {
			break
		}
		for _, peer := range slices.Backward(peers) {
			payloads, u.after = slices.Insert(payloads, 0, peer.payload), peer.after
		}
		rest, u.replaces = rest[:len(rest)-len(peers)], u.replaces+len(peers)
	}
	u.object = encodeObject(u.start, u.after, payloads, l.keyOf)
	if size <= foldBytes {
		u.payload = bytes.Join(payloads, nil)
	}
	return u
}

// settle notes that the unsettled object is stored, for the writer.
func (l *Remote) settle(in *incarnation) {
	u := in.unsettled
	in.unsettled, in.foldable = nil, slices.Delete(in.foldable, len(in.foldable)-u.replaces, len(in.foldable))
	if u.payload != nil {
		in.foldable = append(in.foldable, u.foldable)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var segments []segment
	var numbers []uint64
	for i, s := range l.mu.segments {
		if s.last <= u.start || s.last > u.after {
			in.obsolete = append(in.obsolete, objectName(in.name, in.numbers[i]))
		} else {
			segments, numbers = append(segments, s), append(numbers, in.numbers[i])
		}
	}
	l.mu.segments = append(segments, segment{u.after, u.last, int64(len(u.object) - indexLen(1))})
	in.numbers, in.next = append(numbers, in.next), in.next+1
	l.mu.logged = u.last
}

// Truncate implements Log. Objects go only once a later one says that they may, so
// an idle log uploads one for the purpose.
func (l *Remote) Truncate(p Position) error {
	l.truncating.Lock()
	defer l.truncating.Unlock()
	in := l.current.Load()
	if in.lasts.Err() != nil {
		return nil // the log is its readers' now
	}
	l.mu.Lock()
	in.start = max(in.start, min(p, l.mu.durable))
	frees := slices.ContainsFunc(l.mu.segments, func(s segment) bool { return s.last <= in.start && s.size > 0 })
	l.mu.Unlock()
	if frees {
		position, err := l.Append(nil)
		if err == nil {
			err = l.Sync(position)
		}
		if err != nil {
			return err
		}
	}
	l.mu.Lock()
	obsolete := slices.Clone(in.obsolete)
	l.mu.Unlock()
	if err := l.bucket.Delete(in.lasts, obsolete...); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	in.obsolete = slices.Delete(in.obsolete, 0, len(obsolete))
	return nil
}

// Confirm returns nil only if no other server had begun to seal the log when it was
// called. If one has, it ends the incarnation, as otherwise only an upload would.
func (l *Remote) Confirm(ctx context.Context) error {
	in := l.current.Load()
	switch _, _, err := l.bucket.Get(ctx, noticeName(in.name)); {
	case err == nil:
		in.end(ErrSealed)
		return ErrSealed
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return nil
}

// Seal is for the writer itself, once it has appended its last record.
func (l *Remote) Seal(ctx context.Context) error {
	_, err := seal(ctx, l.bucket, l.current.Load().name)
	return err
}

// Close implements Log.
func (l *Remote) Close() error {
	err := l.Sync(l.Last())
	l.mu.Lock()
	defer l.mu.Unlock()
	l.awaitWriter()
	if l.mu.closed = true; errors.Is(err, ErrSealed) {
		return nil // nobody was told that the rest is durable
	}
	return err
}
