package export

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// FramesType is the media type of Frames.
const FramesType = "application/x-halite-frames"

// An export on its way to the halite command is a header, parcels, and then the end or a failure:
//
//	frame: | kind (1) | length (4, little-endian) | payload |
const (
	headerFrame  = 'H' // a Header in JSON
	parcelFrame  = 'P'
	endFrame     = 'E'
	failureFrame = 'F' // its cause

	frameHeadBytes = 5
)

// Frames is a Destination that passes an export on to ReadFrames.
type Frames struct {
	w     io.Writer
	frame []byte
}

// NewFrames returns Frames that go to w.
func NewFrames(w io.Writer) *Frames { return &Frames{w: w} }

// add gathers small frames, as each write costs system calls at both ends.
func (f *Frames) add(kind byte, payload []byte) (err error) {
	f.frame = append(binary.LittleEndian.AppendUint32(append(f.frame, kind), uint32(len(payload))), payload...)
	if kind != parcelFrame || len(f.frame) >= parcelBytes {
		_, err = f.w.Write(f.frame)
		f.frame = f.frame[:0]
	}
	return err
}

// Begin implements Destination.
func (f *Frames) Begin(h Header) error {
	text, _ := json.Marshal(h) // strings always can be
	return f.add(headerFrame, text)
}

// Write implements Destination.
func (f *Frames) Write(parcel []byte) error { return f.add(parcelFrame, parcel) }

// End implements Destination. It returns no error if it could pass the cause on.
func (f *Frames) End(cause error) error {
	if cause == nil {
		return f.add(endFrame, nil)
	}
	if f.add(failureFrame, []byte(cause.Error())) != nil {
		return cause
	}
	return nil
}

// ReadFrames sends an export from r to dst, and fails unless it was complete. The caller ends dst.
func ReadFrames(r io.Reader, dst Destination) (err error) {
	r = bufio.NewReader(r)
	var payload []byte
	for began := false; err == nil; began = true {
		var kind byte
		switch kind, payload, err = readFrame(r, payload); {
		case err != nil:
			return fmt.Errorf("reading the server's reply: %w", err)
		case kind == failureFrame:
			return errors.New(string(payload))
		case began == (kind == headerFrame):
			return errNotFrames
		case kind == endFrame:
			return nil
		case kind == parcelFrame:
			err = dst.Write(payload)
		default:
			var h Header
			if err = json.Unmarshal(payload, &h); err == nil {
				err = dst.Begin(h)
			}
		}
	}
	return err
}

var errNotFrames = errors.New("it is not an export from this release of Halite")

func readFrame(r io.Reader, buffer []byte) (kind byte, payload []byte, _ error) {
	var head [frameHeadBytes]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return 0, nil, err
	}
	if !slices.Contains([]byte{headerFrame, parcelFrame, endFrame, failureFrame}, head[0]) {
		return 0, nil, errNotFrames
	}
	read := bytes.NewBuffer(buffer[:0]) // it grows as the bytes come, whatever the length says
	_, err := io.CopyN(read, r, int64(binary.LittleEndian.Uint32(head[1:])))
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return head[0], read.Bytes(), err
}
