package remotewrite

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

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
func (h *Handler) decompress(ctx context.Context, body []byte) (*ingest.Buffer, error) {
	switch {
	case len(body) == 0:
		return nil, errors.New("the body is empty")
	case bytes.HasPrefix(body, zstdMagic):
		return h.decompressZstd(ctx, body)
	case bytes.HasPrefix(body, framedSnappyMagic):
		return nil, errors.New("the body is in snappy's framed format: remote write uses the block format")
	}
	return h.decompressSnappy(ctx, body)
}

// decompressSnappy uses the decoder of S2, a superset of snappy, which is the faster on these messages.
func (h *Handler) decompressSnappy(ctx context.Context, body []byte) (*ingest.Buffer, error) {
	size, err := s2.DecodedLen(body)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the body is not snappy: %w", err)
	case size > ingest.MaxBodyBytes:
		return nil, ingest.ErrTooLarge
	case size > maxSnappyRatio*len(body):
		return nil, fmt.Errorf("the body is truncated or not snappy: its %d bytes cannot hold the %d that they declare", len(body), size)
	}
	message, err := h.sink.Budget.Decoding(ctx, size)
	if err != nil {
		return nil, err
	}
	if _, err := s2.Decode(message.Bytes, body); err != nil {
		message.Release()
		return nil, fmt.Errorf("the body is truncated or not snappy: %w", err)
	}
	return message, nil
}

func newZstdDecoder() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
}

// decompressZstd starts from the declared size. A frame need not declare one,
// and more frames may follow, so it tries larger buffers up to the limit.
func (h *Handler) decompressZstd(ctx context.Context, body []byte) (*ingest.Buffer, error) {
	var header zstd.Header
	if err := header.Decode(body); err != nil {
		return nil, fmt.Errorf("the body is truncated or not zstd: %w", err)
	}
	size := min(16*len(body), ingest.MaxBodyBytes)
	if header.HasFCS {
		size = int(min(header.FrameContentSize, ingest.MaxBodyBytes+1))
	}
	for {
		message, err := h.sink.Budget.Decoding(ctx, size)
		if err != nil {
			return nil, err
		}
		message.Bytes, err = h.zstd.DecodeAll(body, message.Bytes[:0:min(cap(message.Bytes), ingest.MaxBodyBytes)])
		if err == nil {
			return message, nil
		}
		message.Release()
		switch {
		case !errors.Is(err, zstd.ErrDecoderSizeExceeded):
			return nil, fmt.Errorf("the body is truncated or not zstd: %w", err)
		case size == ingest.MaxBodyBytes:
			return nil, ingest.ErrTooLarge
		}
		size = min(4*max(size, len(body)), ingest.MaxBodyBytes)
	}
}
