package wal

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Open opens the log in dir, which it creates if need be. It calls replay, in
// order, for each record after floor that was not truncated; a record is valid
// only during the call. When Open returns, those records are durable, and new
// ones will follow them, floor and opts.After. Open needs no free space.
//
// A torn last frame is dropped. Any other damage is a *CorruptionError.
func Open(fs vfs.FS, dir string, floor Position, replay func(p Position, record []byte) error, opts Options) (*Local, error) {
	l := &Local{dir: directory{fs, dir}}
	l.init(l, opts)
	if err := l.load(floor, replay); err != nil {
		return nil, fmt.Errorf("open the write-ahead log: %w", err)
	}
	l.mu.last = max(l.mu.logged, floor, opts.After)
	l.mu.durable = l.mu.last
	return l, nil
}

func (l *Local) load(floor Position, replay func(Position, []byte) error) error {
	if err := l.dir.create(); err != nil {
		return err
	}
	names, markers, err := l.dir.list()
	if err != nil {
		return err
	}
	// The last process may have died before it made these names durable.
	if err := l.dir.sync(); err != nil {
		return err
	}
	var start Position
	switch {
	case len(markers) > 0:
		start = markers[len(markers)-1]
	case len(names) > 0:
		start = names[0]
	}
	r := replayer{dir: l.dir, floor: max(floor, start), replay: replay, frame: newFrame()}
	if len(names) > 0 && names[0] > r.floor {
		return &CorruptionError{l.dir.file(segmentFormat, names[0]), 0, missing(r.floor, names[0])}
	}
	l.mu.logged = start
	for i, after := range names {
		end := unknownEnd
		if i+1 < len(names) {
			end = names[i+1]
		}
		s, err := r.segment(after, end)
		if err != nil {
			return err
		}
		l.mu.segments, l.mu.logged = append(l.mu.segments, s), max(l.mu.logged, s.last)
	}
	if len(markers) == 0 {
		return l.dir.moveMarker(start)
	}
	return nil
}

func missing(after, through Position) string {
	return fmt.Sprintf("records %d to %d are missing", after+1, through)
}

// unknownEnd is the end of the newest segment, which no successor gives.
const unknownEnd Position = math.MaxUint64

type replayer struct {
	dir    directory
	floor  Position
	replay func(Position, []byte) error
	frame  frame // the one being read

	// The segment being read.
	path       string
	file       vfs.File
	size       int64
	offset     int64    // of the first byte that is not part of a whole frame
	lastOffset int64    // of the last whole frame
	last       Position // of the last record read
}

// segment replays the segment that holds the records from after+1 through end.
func (r *replayer) segment(after, end Position) (s segment, err error) {
	r.path, r.offset, r.last = r.dir.file(segmentFormat, after), 0, after
	info, err := r.dir.fs.Stat(r.path)
	if err != nil {
		return s, err
	}
	if r.size = info.Size(); end <= r.floor {
		return segment{after, end, r.size}, nil
	}
	if r.file, err = r.dir.fs.OpenReadWrite(r.path, writeCategory, vfs.SequentialReadsOption); err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, r.file.Close()) }()

	for in := bufio.NewReaderSize(r.file, 64<<10); r.last < end && r.offset < r.size; {
		flaw, err := r.readFrame(in)
		switch {
		case err != nil:
			return s, err
		case flaw == "":
			err = r.replayFrame()
		case end != unknownEnd:
			err = r.damage(flaw)
		default:
			if err = r.checkTorn(flaw); err == nil {
				return segment{after, r.last, r.size}, r.secure()
			}
		}
		if err != nil {
			return s, err
		}
	}
	switch {
	case end == unknownEnd:
		err = r.secure()
	case r.last < end:
		err = r.damage(missing(r.last, end))
	case r.last > end:
		err = r.damage("its records overlap those of the next segment")
	}
	return segment{after, r.last, r.size}, err
}

func (r *replayer) damage(reason string) error { return &CorruptionError{r.path, r.offset, reason} }

// readFrame reads the frame at r.offset, or says what is wrong with it.
func (r *replayer) readFrame(in io.Reader) (flaw string, err error) {
	room := r.size - r.offset - headerLen
	if room < 0 {
		return "the file ends inside a frame header", nil
	}
	r.frame = r.frame[:headerLen]
	if _, err := io.ReadFull(in, r.frame); err != nil {
		return "", err
	}
	n := r.frame.payloadLen()
	switch {
	case !r.frame.hasValidHeader(r.offset):
		return "a frame header fails its checksum", nil
	case n > uint64(room):
		return "the file ends inside a frame", nil
	}
	r.frame = slices.Grow(r.frame, int(n))[:headerLen+n]
	if _, err := io.ReadFull(in, r.frame.payload()); err != nil {
		return "", err
	}
	if r.frame.hasValidPayload() {
		return "", nil
	}
	switch rest, err := r.read(r.offset+int64(len(r.frame)), r.size); {
	case err != nil:
		return "", err
	case slices.ContainsFunc(rest, func(b byte) bool { return b != 0 }):
		return "", r.damage("a frame fails its checksum")
	}
	return "the last frame fails its checksum", nil
}

func (r *replayer) replayFrame() error {
	// Only a segment's first frame may skip positions, as Options.After demands.
	if first := r.frame.first(); first <= r.last || r.offset > 0 && first != r.last+1 {
		return r.damage(fmt.Sprintf("record %d follows record %d", first, r.last))
	}
	for p, payload := r.frame.first(), r.frame.payload(); len(payload) > 0; p++ {
		record, rest, ok := cutRecord(payload)
		if !ok || p == unknownEnd {
			return r.damage("a frame holds a malformed record")
		}
		if p > r.floor {
			if err := r.replay(p, record); err != nil {
				return fmt.Errorf("record %d, in the frame at offset %d of %s: %w", p, r.offset, r.path, err)
			}
		}
		r.last, payload = p, rest
	}
	r.lastOffset, r.offset = r.offset, r.offset+int64(len(r.frame))
	return nil
}

// checkTorn fails if another frame follows the flawed one, which must then have been durable.
func (r *replayer) checkTorn(flaw string) error {
	tail, err := r.read(r.offset, r.size)
	if err != nil {
		return err
	}
	for i := headerLen; i+headerLen <= len(tail); i++ {
		if f := frame(tail[i:]); f.hasValidHeader(r.offset+int64(i)) && f.first() > r.last && f.first()-r.last <= r.reach(i) {
			return r.damage(flaw)
		}
	}
	return nil
}

// reach returns how many positions the n bytes at r.offset can advance by, plus one.
func (r *replayer) reach(n int) Position {
	if r.offset == 0 {
		return unknownEnd
	}
	return Position(n)
}

// secure makes the last whole frame durable; all before it were. A sync alone is
// not enough, because after a failed one the kernel may show bytes that it has
// given up writing. Where overwriting needs space that is not there, it must do.
func (r *replayer) secure() error {
	if r.offset == 0 {
		return nil
	}
	f, err := r.read(r.lastOffset, r.offset)
	if err != nil {
		return err
	}
	if _, err := r.file.WriteAt(f, r.lastOffset); err != nil && !vfs.IsNoSpaceError(err) {
		return err
	}
	return r.file.SyncData()
}

func (r *replayer) read(from, to int64) ([]byte, error) {
	b := make([]byte, to-from)
	_, err := io.ReadFull(io.NewSectionReader(r.file, from, to-from), b)
	return b, err
}
