package run

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"
)

// ErrMismatch says that a file's bytes are not those that its File describes.
var ErrMismatch = errors.New("the file is damaged")

// IsNewer reports whether a read has failed on a run whose version this release
// does not know. Pebble gives that error no type.
func IsNewer(err error) bool { return strings.Contains(err.Error(), "unknown comparer halite.") }

// Verified returns a reader of contents that ends with ErrMismatch, in place of
// io.EOF, unless they have f's size and checksum.
func (f File) Verified(contents io.Reader) io.Reader { return &verifier{contents: contents, want: f} }

type verifier struct {
	contents  io.Reader
	want, got File
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.contents.Read(p)
	v.got.Size += int64(n)
	v.got.CRC = crc32.Update(v.got.CRC, castagnoli, p[:n])
	switch {
	case v.got.Size > v.want.Size:
		err = fmt.Errorf("%w: it is longer than the %d bytes that were written", ErrMismatch, v.want.Size)
	case !errors.Is(err, io.EOF):
	case v.got.Size < v.want.Size:
		err = fmt.Errorf("%w: it has %d of its %d bytes", ErrMismatch, v.got.Size, v.want.Size)
	case v.got.CRC != v.want.CRC:
		err = fmt.Errorf("%w: it fails its checksum", ErrMismatch)
	}
	return n, err
}

// CheckFile reads a run's file and compares its size and checksum.
func (s *Store) CheckFile(ctx context.Context, f File) error {
	file, err := s.OpenFile(ctx, f.ID)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, f.Verified(file))
	return errors.Join(err, file.Close())
}

// SalvageDictionary is Dictionary for a damaged file: it passes over the blocks
// that cannot be read, and calls failed for each.
func (r *Reader) SalvageDictionary(id ID, visit func(block []byte), failed func(error)) {
	// When the file's own index is damaged, every seek fails and none finds the end.
	const mostFailuresInARow = 64
	for number, failures := uint32(0), 0; failures < mostFailuresInARow; number++ {
		r.key = numberedKey(r.key, id, sectionDictionary, number)
		switch _, block, found, err := r.seek(); {
		case err != nil:
			failures++
			failed(err)
		case !found:
			return
		default:
			failures = 0
			visit(block)
		}
	}
}
