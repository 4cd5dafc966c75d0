package remotewrite

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/klauspost/compress/s2"

	"github.com/halitedb/halite/ingest"
)

// maxSnappyRatio is above the best that the format can do: 64 bytes from 3.
const maxSnappyRatio = 22

var (
	zstdMagic         = []byte{0x28, 0xb5, 0x2f, 0xfd}
	framedSnappyMagic = []byte("\xff\x06\x00\x00sNaPpY")
)

// decompress goes by the body's first bytes, because vmagent can mislabel the
// blocks that it replays from disk. No snappy block starts like a zstd frame.
func decompress(ctx context.Context, budget *ingest.Budget, body []byte) (*ingest.Buffer, error) {
	switch {
	case len(body) == 0:
		return nil, errors.New("the body is empty")
	case bytes.HasPrefix(body, zstdMagic):
		return budget.Unzstd(ctx, body)
	case bytes.HasPrefix(body, framedSnappyMagic):
		return nil, errors.New("the body is in snappy's framed format: remote write uses the block format")
	}
	return decompressSnappy(ctx, budget, body)
}

// decompressSnappy uses the decoder of S2, a superset of snappy, which is the faster on these messages.
func decompressSnappy(ctx context.Context, budget *ingest.Budget, body []byte) (*ingest.Buffer, error) {
	size, err := s2.DecodedLen(body)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the body is not snappy: %w", err)
	case size > ingest.MaxBodyBytes:
		return nil, ingest.ErrTooLarge
	case size > maxSnappyRatio*len(body):
		return nil, fmt.Errorf("the body is truncated or not snappy: its %d bytes cannot hold the %d that they declare", len(body), size)
	}
	message, err := budget.Decoding(ctx, size)
	if err != nil {
		return nil, err
	}
	if _, err := s2.Decode(message.Bytes, body); err != nil {
		message.Release()
		return nil, fmt.Errorf("the body is truncated or not snappy: %w", err)
	}
	return message, nil
}
