package export

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
)

// FramesType is the media type of Frames.
const FramesType = "application/x-halite-frames"

// A frame is one message of an export on its way to the halite command: the
// header, a parcel, and last of all the end or a failure.
type frame struct {
	Header  *Header
	Parcel  []byte
	End     bool
	Failure string
}

// Frames is a Destination that passes an export on to ReadFrames.
type Frames struct{ encoder *gob.Encoder }

// NewFrames returns Frames that go to w.
func NewFrames(w io.Writer) Frames { return Frames{gob.NewEncoder(w)} }

// Begin implements Destination.
func (f Frames) Begin(h Header) error { return f.encoder.Encode(frame{Header: &h}) }

// Write implements Destination.
func (f Frames) Write(parcel []byte) error { return f.encoder.Encode(frame{Parcel: parcel}) }

// End implements Destination. It returns no error if it could pass the cause on.
func (f Frames) End(cause error) error {
	if cause == nil {
		return f.encoder.Encode(frame{End: true})
	}
	if f.encoder.Encode(frame{Failure: cause.Error()}) != nil {
		return cause
	}
	return nil
}

// ReadFrames sends an export from r to dst, and fails unless it was complete. The caller ends dst.
func ReadFrames(r io.Reader, dst Destination) error {
	var f frame
	for decoder := gob.NewDecoder(r); ; f = (frame{Parcel: f.Parcel[:0]}) {
		err := decoder.Decode(&f)
		switch {
		case err != nil:
			return fmt.Errorf("the server's reply broke off: %w", err)
		case f.End:
			return nil
		case f.Failure != "":
			return errors.New(f.Failure)
		case f.Header != nil:
			err = dst.Begin(*f.Header)
		default:
			err = dst.Write(f.Parcel)
		}
		if err != nil {
			return err
		}
	}
}
