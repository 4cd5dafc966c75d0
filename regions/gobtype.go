package regions

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"hash/maphash"
	"io"
	"sync"
)

// A gobType carries values of T between servers.
//
// A gob stream starts by describing its types, and compiling that takes longer than a
// small query does. So the description travels apart from the values, and the encoders
// and decoders that have been through it are used again.
//
//	description: | length (4) | a gob stream of one empty value |
//	value:       | what that stream could go on with |
type gobType[T any] struct {
	encoders sync.Pool
	// decoders are spread by description, since each process numbers its types in order of use.
	decoders [32]sync.Pool
}

// boxed has an empty value, whatever T is.
type boxed[T any] struct{ Value *T }

type gobEncoder struct {
	*gob.Encoder
	description []byte
	output      bytes.Buffer
}

// write writes a head, the description if asked to, and a value; or nothing, if that cannot be encoded.
func (g *gobType[T]) write(w io.Writer, head []byte, describe bool, value *T) error {
	e, _ := g.encoders.Get().(*gobEncoder)
	if e == nil {
		e = new(gobEncoder)
		e.Encoder = gob.NewEncoder(&e.output)
		if err := e.Encode(boxed[T]{}); err != nil {
			return err
		}
		e.description = append(binary.LittleEndian.AppendUint32(nil, uint32(e.output.Len())), e.output.Bytes()...)
	}
	defer g.encoders.Put(e)
	e.output.Reset()
	if e.output.Write(head); describe {
		e.output.Write(e.description)
	}
	if err := e.Encode(boxed[T]{value}); err != nil {
		return err
	}
	_, err := e.output.WriteTo(w)
	return err
}

// A gobInput is read by gob as it is, so no further than the end of a value.
type gobInput interface {
	io.Reader
	io.ByteReader
}

type gobDecoder struct {
	*gob.Decoder
	description []byte
	input       struct{ gobInput }
}

var descriptionSeed = maphash.MakeSeed()

// read decodes a value. It first reads the description, if that is still nil.
func (g *gobType[T]) read(r gobInput, description *[]byte, into *T) (err error) {
	if *description == nil {
		if *description, err = readSized(r); err != nil {
			return err
		}
	}
	pool := &g.decoders[maphash.Bytes(descriptionSeed, *description)%uint64(len(g.decoders))]
	d, _ := pool.Get().(*gobDecoder)
	if d == nil || !bytes.Equal(d.description, *description) {
		d = &gobDecoder{description: *description}
		d.input.gobInput, d.Decoder = bytes.NewReader(d.description), gob.NewDecoder(&d.input)
		if err := d.Decode(new(boxed[T])); err != nil {
			return err
		}
	}
	d.input.gobInput = r
	if err := d.Decode(&boxed[T]{into}); err != nil {
		return err
	}
	d.input.gobInput = nil
	pool.Put(d)
	return nil
}
