package wal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/halitedb/halite/bucket"
)

const (
	// headBytes holds the index of a few hundred parts, and the whole of a small object.
	headBytes = 16 << 10
	// fetchers is how many requests a reader has in flight.
	fetchers = 32
	// fetchAheadBytes bounds the objects whose parts are fetched at a time.
	fetchAheadBytes = 32 << 20
)

// A Kind says what an object of a listing is.
type Kind int

// The kinds of object.
const (
	IsForeign Kind = iota
	IsSeal
	IsEmpty // it only says what may be deleted
	HasRecords
)

// Describe returns the log that an object of a listing belongs to, and its kind.
func Describe(o bucket.Object) (log string, kind Kind) {
	switch log, _, ok := parseObjectName(o.Name); {
	case !ok:
		return "", IsForeign
	case o.Size == objectHeaderLen:
		return log, IsSeal
	case o.Size == int64(indexLen(1)):
		return log, IsEmpty
	default:
		return log, HasRecords
	}
}

func listLog(ctx context.Context, b bucket.Bucket, log string) ([]bucket.Object, error) {
	objects, err := b.List(ctx, Folder+log+"/")
	return slices.DeleteFunc(objects, func(o bucket.Object) bool {
		_, kind := Describe(o)
		return kind == IsForeign
	}), err
}

// Seal stops the writer of a Remote log for good, whether it is dead or only
// paused. All that it has acknowledged lies before the seal.
func Seal(ctx context.Context, b bucket.Bucket, log string) error {
	_, err := fence(ctx, b, log)
	return err
}

// noticeName names the object that says that another server has begun to seal a log.
func noticeName(log string) string { return "fenced/" + log }

// fence gives notice before it seals, since a busy writer takes the next number
// faster than a sealer can, until it learns that it should stop.
func fence(ctx context.Context, b bucket.Bucket, log string) ([]bucket.Object, error) {
	for race := new(race); ; {
		won, err := race.enter(ctx, func(ctx context.Context) error { return b.Put(ctx, noticeName(log), strings.NewReader(objectMagic)) })
		if err == nil && !won {
			_, _, err = b.Get(ctx, noticeName(log))
		}
		switch {
		case err == nil:
			return seal(ctx, b, log)
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
}

// A race is the tries of a write that all heirs of a dead server make at once. Some
// stores keep the losers waiting for seconds, so it is quicker to give up and look.
type race struct{ patience time.Duration }

func (r *race) enter(ctx context.Context, put func(context.Context) error) (won bool, _ error) {
	const firstPatience = 250 * time.Millisecond
	r.patience = max(r.patience, firstPatience)
	try, cancel := context.WithTimeout(ctx, r.patience)
	defer cancel()
	err := put(try)
	if try.Err() != nil {
		r.patience *= 2
	}
	if err != nil && (errors.Is(err, bucket.ErrConflict) || try.Err() != nil) {
		return false, ctx.Err()
	}
	return err == nil, err
}

func seal(ctx context.Context, b bucket.Bucket, log string) ([]bucket.Object, error) {
	// Only a listing shows success: a seal may have filled a place that the writer
	// has passed and emptied since the last one.
	for race := new(race); ; {
		objects, err := listLog(ctx, b, log)
		if err != nil {
			return nil, err
		}
		var number uint64
		var end objectIndex
		if len(objects) > 0 {
			newest := objects[len(objects)-1]
			if newest.Size == objectHeaderLen {
				return objects, nil
			}
			_, number, _ = parseObjectName(newest.Name)
			before, err := readIndex(ctx, b, newest)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return nil, err
			}
			number, end = number+1, objectIndex{start: before.start, after: before.last, last: before.last}
		}
		_, err = race.enter(ctx, func(ctx context.Context) error {
			_, err := b.PutIf(ctx, objectName(log, number), end.appendTo(nil), bucket.Absent)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
}

// A storedObject is what a Reader knows of an object before it fetches parts.
type storedObject struct {
	bucket.Object
	objectIndex
	head []byte
}

func readIndex(ctx context.Context, b bucket.Bucket, o bucket.Object) (*storedObject, error) {
	head, err := b.GetRange(ctx, o.Name, 0, headBytes)
	if needed := int64(claimedIndexLen(head)); err == nil && needed > headBytes {
		head, err = b.GetRange(ctx, o.Name, 0, min(needed, o.Size))
	}
	if err != nil {
		return nil, err
	}
	x, flaw := parseIndex(head)
	if flaw != "" {
		return nil, &CorruptionError{fmt.Sprintf("%s/%s", b, o.Name), 0, flaw}
	}
	return &storedObject{o, x, head}, nil
}

// A Reader reads a Remote log. It is safe for concurrent use.
type Reader struct {
	bucket bucket.Bucket
	log    string
	// objects hold the records from from+1 to the end, each once and in order. Those
	// before are missing, or no longer needed if from is not above start.
	objects     []*storedObject
	start, from Position
}

// SealAndRead seals a log, and reads the index of each of its objects.
func SealAndRead(ctx context.Context, b bucket.Bucket, log string) (*Reader, error) {
	objects, err := fence(ctx, b, log)
	if err != nil {
		return nil, err
	}
	return newReader(ctx, b, log, objects)
}

// Read is SealAndRead for a log that is left as it is, and may be growing.
func Read(ctx context.Context, b bucket.Bucket, log string) (*Reader, error) {
	objects, err := listLog(ctx, b, log)
	if err != nil {
		return nil, err
	}
	return newReader(ctx, b, log, objects)
}

func newReader(ctx context.Context, b bucket.Bucket, log string, objects []bucket.Object) (*Reader, error) {
	stored := make([]*storedObject, len(objects))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(fetchers)
	for i, o := range objects {
		group.Go(func() (err error) {
			// The writer may still be deleting what is not needed.
			if stored[i], err = readIndex(ctx, b, o); errors.Is(err, fs.ErrNotExist) && i < len(objects)-1 {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	r := &Reader{bucket: b, log: log}
	for i, o := range slices.Backward(stored) {
		if i == len(stored)-1 {
			r.start, r.from = o.start, o.last
		}
		if o != nil && o.last == r.from && o.after < o.last {
			r.objects, r.from = append(r.objects, o), o.after
		}
	}
	slices.Reverse(r.objects)
	return r, nil
}

// Replay calls replay, in order, for each record after floor whose key is wanted.
// A record is valid only during the call.
func (r *Reader) Replay(ctx context.Context, floor Position, wanted func(Key) bool, replay func(Position, []byte) error) error {
	if floor = max(floor, r.start); r.from > floor {
		return &CorruptionError{fmt.Sprintf("%s/%s%s", r.bucket, Folder, r.log), 0, missing(floor, r.from)}
	}
	objects := slices.DeleteFunc(slices.Clone(r.objects), func(o *storedObject) bool { return o.last <= floor })
	for len(objects) > 0 {
		n := 0
		for size := int64(0); n < len(objects) && size < fetchAheadBytes; n++ {
			size += objects[n].Size
		}
		records, err := r.fetch(ctx, objects[:n], wanted)
		for i := 0; i < len(records) && err == nil; i++ {
			if records[i].position > floor {
				err = replay(records[i].position, records[i].record)
			}
		}
		if err != nil {
			return err
		}
		objects = objects[n:]
	}
	return nil
}

func (r *Reader) fetch(ctx context.Context, objects []*storedObject, wanted func(Key) bool) ([]positioned, error) {
	fetched := make([][]positioned, len(objects))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(fetchers)
	for i, o := range objects {
		group.Go(func() (err error) {
			for _, p := range o.parts {
				if p.length > 0 && err == nil && wanted(p.key) {
					fetched[i], err = r.appendPart(ctx, fetched[i], o, p)
				}
			}
			slices.SortFunc(fetched[i], func(a, b positioned) int { return cmp.Compare(a.position, b.position) })
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(fetched...), err
}

func (r *Reader) appendPart(ctx context.Context, dst []positioned, o *storedObject, p part) (_ []positioned, err error) {
	var contents []byte
	if end := p.offset + p.length; p.offset >= 0 && p.offset < end && end <= int64(len(o.head)) {
		contents = o.head[p.offset:end]
	} else if p.offset >= 0 && p.offset < end {
		if contents, err = r.bucket.GetRange(ctx, o.Name, p.offset, p.length); err != nil {
			return nil, err
		}
	}
	dst, flaw := o.appendRecords(dst, p, contents)
	if flaw != "" {
		return nil, &CorruptionError{fmt.Sprintf("%s/%s", r.bucket, o.Name), p.offset, flaw}
	}
	return dst, nil
}
