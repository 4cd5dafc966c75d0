package wal

import (
	"bufio"
	"errors"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A Gap is a stretch of the log that cannot be read: at most the records from
// After+1 through Through.
type Gap struct {
	*CorruptionError
	After, Through Position
}

// IsOpenEnded reports that nothing shows how many records the gap has swallowed.
func (g Gap) IsOpenEnded() bool { return g.Through == unknownEnd }

// Salvage reads the records that Open would replay, and changes nothing. Where
// Open would fail with a CorruptionError, it calls gap and goes on with the next
// frame that is whole.
func Salvage(files vfs.FS, dir string, floor Position, replay func(p Position, record []byte) error, gap func(Gap)) error {
	r := replayer{dir: directory{files, dir}, floor: floor, replay: replay, frame: newFrame()}
	names, markers, err := r.dir.list()
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(names) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	start := names[0]
	if len(markers) > 0 {
		start = markers[len(markers)-1]
	}
	if r.floor = max(floor, start); names[0] > r.floor {
		gap(Gap{&CorruptionError{r.dir.file(segmentFormat, names[0]), 0, missing(r.floor, names[0])}, r.floor, names[0]})
	}
	for i, after := range names {
		end := unknownEnd
		if i+1 < len(names) {
			end = names[i+1]
		}
		if end > r.floor {
			if err := r.salvageSegment(after, end, gap); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *replayer) salvageSegment(after, end Position, gap func(Gap)) (err error) {
	r.path, r.offset, r.last = r.dir.file(segmentFormat, after), 0, after
	if r.file, err = r.dir.fs.Open(r.path, vfs.SequentialReadsOption); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.file.Close()) }()
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	for r.size = info.Size(); ; {
		err := r.replayWholeFrames(end)
		damage, isDamage := errors.AsType[*CorruptionError](err)
		if !isDamage {
			return err
		}
		before := r.last
		found, err := r.skipToFrame(end)
		switch {
		case err != nil:
			return err
		case !found:
			gap(Gap{damage, before, end})
			return nil
		}
		gap(Gap{damage, before, r.last})
	}
}

// replayWholeFrames goes from r.offset to the segment's end, a torn frame or damage.
func (r *replayer) replayWholeFrames(end Position) error {
	in := bufio.NewReaderSize(io.NewSectionReader(r.file, r.offset, r.size-r.offset), 64<<10)
	for r.last < end && r.offset < r.size {
		flaw, err := r.readFrame(in)
		switch {
		case err != nil:
		case flaw == "":
			err = r.replayFrame()
		case end == unknownEnd:
			return r.checkTorn(flaw)
		default:
			err = r.damage(flaw)
		}
		if err != nil {
			return err
		}
	}
	switch {
	case end == unknownEnd || r.last == end:
		return nil
	case r.last < end:
		return r.damage(missing(r.last, end))
	}
	return r.damage("its records overlap those of the next segment")
}

// skipToFrame moves to the first valid header after r.offset, if its records belong to the segment.
func (r *replayer) skipToFrame(end Position) (found bool, err error) {
	tail, err := r.read(r.offset, r.size)
	for i := 1; i+headerLen <= len(tail) && err == nil; i++ {
		if f := frame(tail[i:]); f.hasValidHeader(r.offset+int64(i)) && f.first() > r.last && f.first() <= end {
			r.offset, r.last = r.offset+int64(i), f.first()-1
			return true, nil
		}
	}
	return false, err
}
