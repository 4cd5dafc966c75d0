package ingest

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

const (
	maxDeflateRatio = 1032 // the best that the format can do
	usualRatio      = 16   // the first guess for a body that does not declare its size
)

var (
	errOutgrown = errors.New("the message does not fit its buffer")

	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
	})
)

// Gunzip decompresses a body into a buffer from Decoding.
func (b *Budget) Gunzip(ctx context.Context, body []byte) (*Buffer, error) {
	size := 0
	if n := len(body); n >= 4 { // a member ends with its size
		size = int(min(int64(binary.LittleEndian.Uint32(body[n-4:])), maxDeflateRatio*int64(n), MaxBodyBytes))
	}
	r := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(r)
	source := bytes.NewReader(nil)
	defer source.Reset(nil)
	return b.expand(ctx, "gzip", size, func(dst []byte) ([]byte, error) {
		source.Reset(body)
		if err := r.Reset(source); err != nil {
			return nil, err
		}
		return appendAll(dst, r)
	})
}

// inflate is Gunzip for zlib's framing, which HTTP calls deflate.
func (b *Budget) inflate(ctx context.Context, body []byte) (*Buffer, error) {
	return b.expand(ctx, "zlib", min(usualRatio*len(body), MaxBodyBytes), func(dst []byte) ([]byte, error) {
		r, err := zlib.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		return appendAll(dst, r)
	})
}

// appendAll reads r to its end, within the capacity of dst.
func appendAll(dst []byte, r io.Reader) (_ []byte, err error) {
	for err == nil && len(dst) < cap(dst) {
		var n int
		n, err = r.Read(dst[len(dst):cap(dst)])
		dst = dst[:len(dst)+n]
	}
	if err == nil {
		if _, err = io.ReadFull(r, make([]byte, 1)); err == nil {
			return nil, errOutgrown
		}
	}
	if errors.Is(err, io.EOF) {
		return dst, nil
	}
	return nil, err
}

// Unzstd decompresses a body into a buffer from Decoding.
func (b *Budget) Unzstd(ctx context.Context, body []byte) (*Buffer, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	var header zstd.Header
	if err := header.Decode(body); err != nil {
		return nil, fmt.Errorf("the body is truncated or not zstd: %w", err)
	}
	size := min(usualRatio*len(body), MaxBodyBytes)
	if header.HasFCS {
		size = int(min(header.FrameContentSize, MaxBodyBytes+1))
	}
	return b.expand(ctx, "zstd", size, func(dst []byte) ([]byte, error) {
		dst, err := decoder.DecodeAll(body, dst)
		if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			return nil, errOutgrown
		}
		return dst, err
	})
}

// expand has a message appended to a buffer of the expected size. A body may be
// several streams, or not declare its size, so it tries larger ones up to the limit.
func (b *Budget) expand(ctx context.Context, format string, size int, appendMessage func(dst []byte) ([]byte, error)) (*Buffer, error) {
	for {
		message, err := b.Decoding(ctx, size)
		if err != nil {
			return nil, err
		}
		room := min(cap(message.Bytes), MaxBodyBytes)
		if message.Bytes, err = appendMessage(message.Bytes[:0:room]); err == nil {
			return message, nil
		}
		message.Release()
		switch {
		case !errors.Is(err, errOutgrown):
			return nil, fmt.Errorf("the body is truncated or not %s: %w", format, err)
		case room == MaxBodyBytes:
			return nil, ErrTooLarge
		}
		size = min(4*room, MaxBodyBytes)
	}
}
