package index

import (
	"sync/atomic"
	"unsafe"
)

const pageLen = 1 << 10

// An array is a sparse array whose elements never move. One goroutine may extend
// it while others read.
type array[T any] struct {
	directory atomic.Pointer[[]atomic.Pointer[[pageLen]T]]
	size      int64 // bytes held; only for the writer
}

// at returns element i, or nil if its page was never touched.
func (a *array[T]) at(i uint32) *T {
	if directory := a.directory.Load(); directory != nil && int(i/pageLen) < len(*directory) {
		if page := (*directory)[i/pageLen].Load(); page != nil {
			return &page[i%pageLen]
		}
	}
	return nil
}

// touch returns element i, making room for it if need be.
func (a *array[T]) touch(i uint32) *T {
	if element := a.at(i); element != nil {
		return element
	}
	var directory []atomic.Pointer[[pageLen]T]
	if current := a.directory.Load(); current != nil {
		directory = *current
	}
	if n := int(i / pageLen); n >= len(directory) {
		grown := make([]atomic.Pointer[[pageLen]T], n+1+n/4)
		for j := range directory {
			grown[j].Store(directory[j].Load())
		}
		a.size += 8 * int64(len(grown)-len(directory))
		a.directory.Store(&grown)
		directory = grown
	}
	page := new([pageLen]T)
	a.size += int64(unsafe.Sizeof(*page))
	directory[i/pageLen].Store(page)
	return &page[i%pageLen]
}

// An extent locates bytes in an arena. It is never 0, and leaves its top bit free.
//
//	| free (1) | chunk (23) | offset (16) | length (24) |
type extent uint64

const (
	minChunkBytes = 1 << 10
	maxChunkBytes = 1 << 16 // a longer string gets a chunk to itself
)

// An arena holds immutable byte strings of under 16 MiB. One goroutine may add to
// it while others read.
type arena struct {
	chunks atomic.Pointer[[][]byte] // chunk 0 stays empty
	used   int                      // bytes of the last chunk
	size   int64
}

func (a *arena) add(b []byte) extent {
	if a.chunks.Load() == nil {
		a.chunks.Store(&[][]byte{nil})
	}
	chunks := *a.chunks.Load()
	if a.used+len(b) >= len(chunks[len(chunks)-1]) {
		n := max(len(b), minChunkBytes, int(min(a.size, maxChunkBytes)))
		grown := append(chunks, make([]byte, n)) // Readers never look past their own length.
		a.chunks.Store(&grown)
		chunks, a.used = grown, 0
		a.size += int64(n)
	}
	last, offset := len(chunks)-1, a.used
	a.used += copy(chunks[last][offset:], b)
	return extent(last)<<40 | extent(offset)<<24 | extent(len(b))
}

// bytes returns the string at e, which the caller must not modify.
func (a *arena) bytes(e extent) []byte {
	return (*a.chunks.Load())[e>>40&(1<<23-1)][uint16(e>>24):][:e&(1<<24-1)]
}

// view returns b, which must never change, as a string.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) } //nolint:gosec // See above.
