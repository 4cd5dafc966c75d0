package codec

import (
	"encoding/binary"

	"github.com/halitedb/halite/tsdb/codec/bitstream"
)

// A codeReader reads the header of a code and then numbers written in it.
type codeReader struct {
	code
	widest  uint // the most bits that one number takes
	table   [1 << maxCodeBits]tableEntry
	symbols [maxSymbols]symbolRange
	codes   [maxSymbols]uint16
}

// A tableEntry says what the next bits begin with.
type tableEntry struct {
	totalBits, codeBits, symbol, _ uint8
}

type symbolRange struct {
	lowest  int64 // with centre and step applied
	rawMask uint64
}

// readHeader prepares c. Unless r has failed afterwards, c is safe to use on any bits.
func (c *codeReader) readHeader(r *bitstream.Reader) {
	c.centre, c.step = r.Int(), 1
	if c.binned = r.Bit(); c.binned {
		c.binning.lowBits, c.binning.fineBits = r.Count(maxLowBits), r.Small(maxFineBits)
		c.firstBin = int(bitstream.Unzigzag(uint64(r.Count(2 * binsPerSign))))
		c.prefix.read(r)
	} else if c.width = uint(r.Small(64)); c.width == 0 {
		return
	}
	if r.Bit() {
		zeros := r.Small(63)
		c.step = int64((r.Uint()<<1 | 1) << zeros)
	}
	if c.binned && !r.Failed() {
		c.fillTable(r)
	}
}

func (c *codeReader) fillTable(r *bitstream.Reader) {
	c.prefix.assign(&c.codes)
	var entries [maxSymbols]tableEntry
	// The symbols of each length form a list; its links are symbols plus one.
	var first [maxCodeBits + 1]uint16
	var next [maxSymbols]uint16
	c.widest = 0
	for symbol, length := range c.prefix.lengths[:c.prefix.symbols] {
		if length == 0 {
			continue
		}
		lowest, rawBits := c.binning.bounds(c.firstBin + symbol)
		if rawBits > maxLowBits {
			r.Fail()
			return
		}
		c.symbols[symbol] = symbolRange{c.centre + lowest*c.step, 1<<rawBits - 1}
		entries[symbol] = tableEntry{totalBits: length + uint8(rawBits), codeBits: length, symbol: uint8(symbol)}
		c.widest = max(c.widest, uint(length)+uint(rawBits))
		next[symbol], first[length] = first[length], uint16(symbol+1)
	}
	// A code is the low bits of an index, so the table for one more bit starts as two copies.
	for length := 1; length <= c.prefix.longest; length++ {
		half := 1 << (length - 1)
		copy(c.table[half:2*half], c.table[:half])
		for link := first[length]; link != 0; link = next[link-1] {
			c.table[c.codes[link-1]] = entries[link-1]
		}
	}
}

// read fills dst.
func (c *codeReader) read(r *bitstream.Reader, dst []int64) {
	switch {
	case c.binned && c.widest <= bitstream.MaxFieldBits-maxCodeBits:
		dst = dst[c.readBinned(r, dst):]
	case c.binned:
		dst = dst[c.readWide(r, dst):]
	case c.width == 0:
		fill(dst, c.centre)
		return
	case c.width <= bitstream.MaxFieldBits:
		dst = dst[c.readFixed(r, dst):]
	}
	c.readPlainly(r, dst)
}

// readPlainly serves the widest fixed widths and the last bytes of a buffer.
func (c *codeReader) readPlainly(r *bitstream.Reader, dst []int64) {
	for i := range dst {
		lowest, width := c.centre, c.width
		if c.binned {
			entry := c.table[r.Peek()&(1<<c.prefix.longest-1)]
			r.Skip(uint64(entry.codeBits))
			lowest, width = c.symbols[entry.symbol].lowest, uint(entry.totalBits-entry.codeBits)
		}
		dst[i] = lowest + int64(r.Bits(width))*c.step
	}
}

// readFixed reads as far as whole words can be loaded and returns how many numbers that was.
func (c *codeReader) readFixed(r *bitstream.Reader, dst []int64) int {
	src, start := r.Buffer()
	pos, width, mask := start, uint64(c.width), uint64(1)<<c.width-1
	centre, step := c.centre, c.step
	i := 0
	for ; i < len(dst) && pos/8+8 <= uint64(len(src)); i++ {
		word := binary.LittleEndian.Uint64(src[pos/8 : pos/8+8])
		dst[i] = centre + int64(word>>(pos&7)&mask)*step
		pos += width
	}
	r.Skip(pos - start)
	return i
}

// readBinned is readFixed for bins. Each code is looked up in the bits left
// over from the number before, so the refill is not on the critical path.
func (c *codeReader) readBinned(r *bitstream.Reader, dst []int64) int {
	src, start := r.Buffer()
	at := start/8 + 7
	if at+8 > uint64(len(src)) {
		return 0
	}
	window, held := r.Peek(), 56-start&7
	mask := (uint64(1)<<c.prefix.longest - 1) & (1<<maxCodeBits - 1)
	i := 0
	for ; i < len(dst) && at+8 <= uint64(len(src)); i++ {
		entry := &c.table[window&mask]
		window |= binary.LittleEndian.Uint64(src[at:at+8:len(src)]) << (held & 63)
		at += (held ^ 63) / 8
		symbol := &c.symbols[entry.symbol]
		dst[i] = symbol.lowest + int64(window>>(entry.codeBits&63)&symbol.rawMask)*c.step
		window >>= entry.totalBits & 63
		held = (held | 56) - uint64(entry.totalBits)
	}
	r.Skip(at*8 - held - start)
	return i
}

// readWide is readBinned for numbers that may not fit in one load with their code.
func (c *codeReader) readWide(r *bitstream.Reader, dst []int64) int {
	src, start := r.Buffer()
	pos, mask := start, (uint64(1)<<c.prefix.longest-1)&(1<<maxCodeBits-1)
	i := 0
	for ; i < len(dst) && pos/8+16 <= uint64(len(src)); i++ {
		words := src[pos/8 : pos/8+16 : len(src)]
		low, high := binary.LittleEndian.Uint64(words), binary.LittleEndian.Uint64(words[8:])
		entry := &c.table[low>>(pos&7)&mask]
		symbol, skip := &c.symbols[entry.symbol], pos&7+uint64(entry.codeBits)
		dst[i] = symbol.lowest + int64((low>>(skip&63)|high<<(-skip&63))&symbol.rawMask)*c.step
		pos += uint64(entry.totalBits)
	}
	r.Skip(pos - start)
	return i
}
