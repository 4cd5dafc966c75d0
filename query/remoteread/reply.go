package remoteread

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
)

// The Content-Types of the two replies. The sampled one also has the Content-Encoding snappy.
const (
	StreamedType = "application/x-streamed-protobuf; proto=prometheus.ChunkedReadResponse"
	SampledType  = "application/x-protobuf"
)

const (
	// MaxSampledBytes limits a sampled reply, which the client must hold whole. It is about 60 million samples.
	MaxSampledBytes = 1 << 30
	// pieceBytes is how much is written or compressed at a time.
	pieceBytes = 256 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// buffers holds room for a piece and the usual series that passes its end. What outgrows one leaves it as it was.
var buffers = sync.Pool{New: func() any { return new([2 * pieceBytes]byte) }}

func getBuffer() (empty []byte, release func()) {
	b := buffers.Get().(*[2 * pieceBytes]byte)
	return b[:0], func() { buffers.Put(b) }
}

// Stream writes a streamed reply. After an error, w may have had a part of it.
func Stream(ctx context.Context, table *regions.Table, reads []tsdb.Request, w io.Writer) (err error) {
	var index []byte
	out, release := getBuffer()
	defer release()
	for i := 0; i < len(reads) && err == nil; i++ {
		index = appendVarintField(index[:0], 2, int64(i))
		err = eachMessage(ctx, table, &question{reads[i], true}, func(series []byte) (err error) {
			size := 1 + protowire.SizeBytes(len(series)) + len(index)
			out = append(binary.AppendUvarint(out, uint64(size)), 0, 0, 0, 0)
			from := len(out)
			out = append(appendBytesField(out, 1, series), index...)
			binary.BigEndian.PutUint32(out[from-4:], crc32.Checksum(out[from:], castagnoli))
			if len(out) >= pieceBytes {
				_, err = w.Write(out)
				out = out[:0]
			}
			return err
		})
	}
	if err == nil {
		_, err = w.Write(out)
	}
	return err
}

var errTooLarge = fmt.Errorf("the reply is over the limit of %d MiB for sampled remote read: accept STREAMED_XOR_CHUNKS, or ask for less", MaxSampledBytes>>20)

// Sample returns a sampled reply, in pieces that are charged to the query.
//
// A snappy block is its length and then elements that refer only to earlier bytes.
// So pieces can be compressed alone, and lengths put before them afterwards.
func Sample(ctx context.Context, table *regions.Table, reads []tsdb.Request) ([][]byte, error) {
	account := control.FromContext(ctx)
	plain, releasePlain := getBuffer()
	defer releasePlain()
	scratch, releaseScratch := getBuffer()
	defer releaseScratch()
	total := 0
	compress := func(b []byte) []byte {
		total += len(b)
		scratch = s2.EncodeSnappy(scratch[:cap(scratch)], b)
		return slices.Clone(scratch[protowire.SizeVarint(uint64(len(b))):])
	}
	pieces := [][]byte{nil}
	flush := func() error {
		piece := compress(plain)
		if plain, pieces = plain[:0], append(pieces, piece); total > MaxSampledBytes {
			return errTooLarge
		}
		return account.Reserve(int64(len(piece)))
	}
	for _, read := range reads {
		header, before := len(pieces), total
		pieces = append(pieces, nil)
		err := eachMessage(ctx, table, &question{read, false}, func(series []byte) error {
			if plain = appendBytesField(plain, 1, series); len(plain) < pieceBytes {
				return nil
			}
			return flush()
		})
		if err == nil {
			err = flush()
		}
		if err != nil {
			return nil, err
		}
		pieces[header] = compress(appendFieldHeader(nil, 1, total-before))
	}
	pieces[0] = binary.AppendUvarint(nil, uint64(total))
	return pieces, nil
}
