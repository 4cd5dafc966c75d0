package memstore

import "encoding/binary"

const (
	pageBits = 15
	pageSize = 1 << pageBits

	linkSize     = 4
	minChunkSize = 16
	maxLevel     = 4
)

// An address is a position in an arena.
type address uint32

// An arena hands out chunks and never takes them back.
type arena struct {
	pages []*[pageSize]byte
	free  int // bytes left in the last page
}

// A chain is a growing list of bytes in an arena. The zero value is empty.
type chain struct {
	first, end address
	room       uint8 // bytes from end to the last chunk's link
	chunks     uint8 // counted until chunks stop growing

	// These describe the stream in the chain, and fit here without making a head larger.
	unordered bool // some write was not later than the one before
	hasBlobs  bool
}

// payloadSize returns how many bytes chunk n of a chain holds.
func payloadSize(n uint8) int { return minChunkSize<<min(n, maxLevel) - linkSize }

func (a *arena) at(p address) []byte { return a.pages[p>>pageBits][p%pageSize:] }

func (a *arena) size() int64 { return int64(len(a.pages)) * pageSize }

func (a *arena) append(c *chain, b []byte) {
	for len(b) > 0 {
		if c.room == 0 {
			a.extend(c)
		}
		n := copy(a.at(c.end)[:c.room], b)
		c.end, c.room, b = c.end+address(n), c.room-uint8(n), b[n:]
	}
}

func (a *arena) extend(c *chain) {
	payload := payloadSize(c.chunks)
	if a.free < payload+linkSize {
		a.pages, a.free = append(a.pages, new([pageSize]byte)), pageSize
	}
	chunk := address(len(a.pages)*pageSize - a.free)
	a.free -= payload + linkSize
	if c.chunks == 0 {
		c.first = chunk
	} else {
		binary.LittleEndian.PutUint32(a.at(c.end), uint32(chunk))
	}
	c.end, c.room, c.chunks = chunk, uint8(payload), min(c.chunks+1, maxLevel)
}

// gather appends the bytes of c to dst.
func (a *arena) gather(dst []byte, c chain) []byte {
	if c.chunks == 0 {
		return dst
	}
	for chunk, n := c.first, uint8(0); ; n = min(n+1, maxLevel) {
		b, payload := a.at(chunk), payloadSize(n)
		if used := c.end - chunk; used <= address(payload) {
			return append(dst, b[:used]...)
		}
		dst = append(dst, b[:payload]...)
		chunk = address(binary.LittleEndian.Uint32(b[payload:]))
	}
}
